// Makes, calls and drops dynamic methods, so that the runtime uses their addresses and ids again and again.
using System;
using System.Reflection.Emit;

static class Program
{
    const int MethodsPerCollection = 2000;

    static void Main(string[] args)
    {
        int count = int.Parse(args[0]);
        long sum = 0;
        for (int i = 1; i <= count; i++)
        {
            sum += Multiplier(i)(3);
            if (i % MethodsPerCollection == 0)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        Console.WriteLine(sum);
    }

    static Func<int, int> Multiplier(int factor)
    {
        var method = new DynamicMethod($"Times{factor}", typeof(int), [typeof(int)]);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4, factor);
        il.Emit(OpCodes.Mul);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int, int>>();
    }
}
