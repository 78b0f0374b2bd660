// Compiles as many methods as its argument says. Then, for each line of input, it prints the longest pauses in
// seconds that two threads have had since the last: one that keeps the JIT busy, and one that runs compiled code.
using System;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

static class Program
{
    const int MethodsPerAssembly = 500;

    static void CompileMethods(int count)
    {
        for (int done = 0; done < count; done += MethodsPerAssembly)
        {
            var type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("many" + done), AssemblyBuilderAccess.Run)
                .DefineDynamicModule("many").DefineType("Many.Type" + done);
            for (int i = 0; i < MethodsPerAssembly; i++)
                type.DefineMethod("Method" + i, MethodAttributes.Public | MethodAttributes.Static)
                    .GetILGenerator().Emit(OpCodes.Ret);
            foreach (var method in type.CreateType().GetMethods(BindingFlags.Public | BindingFlags.Static))
                RuntimeHelpers.PrepareMethod(method.MethodHandle);
        }
    }

    static readonly Type[] enums = Array.FindAll(typeof(object).Assembly.GetTypes(),
        type => type.IsEnum && !type.ContainsGenericParameters);
    static int compiled;

    public static void Fresh<T, U>() { }

    // An ordinary method and a dynamic one take different locks.
    static void CompileTwo()
    {
        Type[] pair = { enums[compiled % enums.Length], enums[compiled++ / enums.Length] };
        typeof(Program).GetMethod(nameof(Fresh)).MakeGenericMethod(pair).Invoke(null, null);
        var method = new DynamicMethod("One", typeof(void), Type.EmptyTypes);
        method.GetILGenerator().Emit(OpCodes.Ret);
        method.CreateDelegate<Action>()();
    }

    static StrongBox<long> Watch(Action step)
    {
        var longest = new StrongBox<long>();
        new Thread(() =>
        {
            for (long last = Stopwatch.GetTimestamp(), now; ; last = now)
            {
                step();
                Thread.Sleep(1);
                now = Stopwatch.GetTimestamp();
                longest.Value = Math.Max(longest.Value, now - last);
            }
        }) { IsBackground = true }.Start();
        return longest;
    }

    static double Take(StrongBox<long> ticks) => (double)Interlocked.Exchange(ref ticks.Value, 0) / Stopwatch.Frequency;

    static void Main(string[] args)
    {
        CompileMethods(int.Parse(args[0]));
        StrongBox<long> compiling = Watch(CompileTwo), running = Watch(() => { });
        Thread.Sleep(300);
        while (Console.ReadLine() != null)
            Console.WriteLine($"{Take(compiling)} {Take(running)}");
    }
}
