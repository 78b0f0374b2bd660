// Compiles as many methods as asked, on CoreCLR and on Mono alike.
// Arguments: the number of methods, the number of calls in one more, huge method, and
// optionally the milliseconds to stay alive afterwards.
using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Emit
{
    public class Größe<T, U>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Länge(T first, U[] rest) => rest.Length + (first == null ? 0 : 1);

        public static class Inner
        {
            [MethodImpl(MethodImplOptions.NoInlining)]
            public static string Pair<V>(ref long count, string text) => typeof(V).Name + text + count;
        }
    }

    public static class Program
    {
        const int MethodsPerType = 100, TypesPerAssembly = 50;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static int Next(int value) => value + 1;

        static void WriteCalls(ILGenerator il, int calls)
        {
            MethodInfo next = typeof(Program).GetMethod("Next");
            for (int i = 0; i < calls; i++)
            {
                il.Emit(OpCodes.Ldarg_0);
                il.Emit(OpCodes.Call, next);
                il.Emit(OpCodes.Starg_S, (byte)0);
            }
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ret);
        }

        static ModuleBuilder NewModule(string name) =>
            AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), AssemblyBuilderAccess.Run)
                .DefineDynamicModule(name);

        static void RunType(ModuleBuilder module, string name, int methods, Func<int> calls)
        {
            TypeBuilder type = module.DefineType(name, TypeAttributes.Public);
            for (int i = 0; i < methods; i++)
            {
                MethodBuilder method = type.DefineMethod("Method" + i,
                    MethodAttributes.Public | MethodAttributes.Static, typeof(int), new[] { typeof(int) });
                WriteCalls(method.GetILGenerator(), calls());
            }
            foreach (MethodInfo method in type.CreateTypeInfo().DeclaredMethods)
                ((Func<int, int>)method.CreateDelegate(typeof(Func<int, int>)))(1);
        }

        public static void Main(string[] arguments)
        {
            int methods = int.Parse(arguments[0]), hugeCalls = int.Parse(arguments[1]);
            long count = new Größe<string, object>().Länge("", new object[0]);
            Größe<int, double>.Inner.Pair<byte>(ref count, "");

            var random = new Random(1);
            ModuleBuilder module = null;
            for (int type = 0; type * MethodsPerType < methods; type++)
            {
                if (type % TypesPerAssembly == 0)
                    module = NewModule("Generated" + type);
                RunType(module, "Generated.Type" + type, Math.Min(MethodsPerType, methods - type * MethodsPerType),
                    () => 1 + random.Next(36));
            }
            if (hugeCalls > 0)
                RunType(NewModule("Huge"), "Generated.Huge", 1, () => hugeCalls);
            if (arguments.Length > 2)
                System.Threading.Thread.Sleep(int.Parse(arguments[2]));
        }
    }
}
