// Prints what a process knows of its own frames, a line each:
// return address, time on the monotonic clock, method name, and the IL offset of the call, read from the IL.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

public static class Frames
{
    const byte Call = 0x28;
    static List<int> dynamicCalls;

    // Gives the start of the method's code in the current domain.
    [DllImport("__Internal")]
    static extern IntPtr mono_compile_method(IntPtr method);

    static List<int> CallsOfReport(MethodBase method)
    {
        byte[] il = method.GetMethodBody().GetILAsByteArray();
        int token = typeof(Frames).GetMethod("Report").MetadataToken;
        var offsets = new List<int>();
        for (int i = 0; i + sizeof(int) < il.Length; i++)
        {
            if (il[i] == Call && BitConverter.ToInt32(il, i + 1) == token)
                offsets.Add(i);
        }
        return offsets;
    }

    // `site` counts the caller's calls of this method, in the order of its IL.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Report(int site)
    {
        StackFrame frame = new StackFrame(1);
        MethodBase method = frame.GetMethod();
        // Mono's offset is that of the call's last byte.
        long returnAddress = (long)mono_compile_method(method.MethodHandle.Value) + frame.GetNativeOffset() + 1;
        long nanoseconds = Stopwatch.GetTimestamp() * (1000000000 / Stopwatch.Frequency);
        Console.WriteLine("0x{0:x} {1} {2} {3}", returnAddress, nanoseconds, method.Name,
            (dynamicCalls ?? CallsOfReport(method))[site]);
        return site;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Branches(int value)
    {
        int sum = Report(0) + Report(1);
        if (value % 2 == 0)
            sum += Report(2);
        else
            sum -= Report(3);
        try
        {
            // Mono moves this block behind the epilog, which leaves the table unsorted.
            if (value == 1)
                throw new InvalidOperationException(Report(4).ToString());
        }
        catch (InvalidOperationException)
        {
            sum += Report(5);
        }
        finally
        {
            sum += Report(6);
        }
        return sum;
    }

    class Holder<T>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Generic(T value) => Report(0) + (value == null ? 0 : Report(1));
    }

    static void RunDynamic(int calls)
    {
        var method = new DynamicMethod("dynamic" + calls, null, null, typeof(Frames).Module);
        ILGenerator il = method.GetILGenerator();
        dynamicCalls = new List<int>();
        // Each has its calls at offsets of its own.
        for (int i = 0; i < calls; i++)
            il.Emit(OpCodes.Nop);
        for (int i = 0; i < 2 + calls % 2; i++)
        {
            il.Emit(OpCodes.Ldc_I4, i);
            dynamicCalls.Add(il.ILOffset);
            il.Emit(OpCodes.Call, typeof(Frames).GetMethod("Report"));
            il.Emit(OpCodes.Pop);
        }
        il.Emit(OpCodes.Ret);
        ((Action)method.CreateDelegate(typeof(Action)))();
    }

    static void InOtherDomain() => Report(0);

    public static void Main()
    {
        Branches(0);
        Branches(1);
        new Holder<string>().Generic("text");
        new Holder<int>().Generic(1);
        AppDomain domain = AppDomain.CreateDomain("other");
        domain.DoCallBack(InOtherDomain);
        AppDomain.Unload(domain);
        for (int calls = 1; calls <= 20; calls++)
        {
            // A thread of its own leaves no stale reference on a stack, so the method is really freed.
            var thread = new Thread(() => RunDynamic(calls));
            thread.Start();
            thread.Join();
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }
}
