using System;
using System.Diagnostics;
using System.Numerics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Prices;

// Spends its time in known places: on one line, in precompiled code, and in methods that share an address.
static class Program
{
    static void Main(string[] arguments)
    {
        Console.WriteLine(Quote(25_000_000));
        Console.WriteLine(BigInteger.Pow(3, 200_000).GetBitLength());
        if (arguments.Length > 0)
            RunPhases();
    }

    static void RunPhases()
    {
        // The runtime would give up a code heap that fell empty, and take other addresses.
        var anchor = Compile("Anchor");
        anchor(1);
        for (int phase = 0; phase < 4; phase++)
        {
            RunPhase(phase);
            for (int round = 0; round < 3; round++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        GC.KeepAlive(anchor);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static double Quote(int days)
    {
        return Interest(days, 1.0000001) + 1;
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static double Interest(int days, double rate)
    {
        double value = 1;
        for (int day = 0; day < days; day++)
        {
            value = Math.Sqrt(Math.Sqrt(value / rate + day) / rate) / rate + 1; // The hot line.
        }
        return value + Environment.TickCount % 1 + Environment.ProcessId % 1;
    }

    // Prints when the method ran, on CLOCK_MONOTONIC.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunPhase(int phase)
    {
        var spin = Compile($"Phase{phase}");
        long start = Stopwatch.GetTimestamp();
        spin(100_000_000);
        Console.WriteLine($"Phase{phase} {start} {Stopwatch.GetTimestamp()}");
    }

    static Action<long> Compile(string name)
    {
        var method = new DynamicMethod(name, null, new[] { typeof(long) });
        ILGenerator il = method.GetILGenerator();
        Label again = il.DefineLabel();
        il.MarkLabel(again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I8, 1L);
        il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Brtrue, again);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Action<long>>();
    }
}
