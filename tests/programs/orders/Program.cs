using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Orders;

// Writes its own stack to stack.tsv and dies, below frames of every shape that an unwinder has to get through.
static class Program
{
    public static string Death;
    static int total;

    static void Main(string[] arguments)
    {
        Death = arguments.FirstOrDefault();
        Serve(50_000);
        total++;
    }

    // The runtime replaces this frame while it runs, by code that has no epilog.
    static void Serve(int requests)
    {
        for (int request = 0; ; request++)
        {
            if (request == requests)
                Batch.Close(request);
            total += request;
        }
    }
}

static class Batch
{
    static int closed;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Close(int order)
    {
        closed += new[] { $"order {order}" }.Select(Price).ToList().Count;
    }

    // A frame of several pages, with a stack pointer that moves.
    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static string Price(string item)
    {
        int order = item.Length;
        Page page = default;
        Span<int> parts = stackalloc int[order % 7 + 1];
        parts[0] = order;
        page[order % 4000] = Tax(parts[0]);
        return page[parts.Length] > 0 ? item : null;
    }

    // Optimised and small, so it has no frame pointer.
    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int Tax(int order)
    {
        return Ledger.Post(order) + 1;
    }

    [InlineArray(4000)]
    struct Page
    {
        int first;
    }
}

static class Ledger
{
    static int[] accounts = null;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Post(int order)
    {
        if (Program.Death == null)
            Environment.FailFast(Witness.Report("the ledger does not balance"));
        if (Program.Death == "fault")
            return Balance("compiled in time") + Balance(Witness.Report(null));
        if (Program.Death != "unhandled")
            return Mishaps.OnAnotherThread();
        try
        {
            return accounts[order];
        }
        catch (NullReferenceException)
        {
            throw new InvalidOperationException(Witness.Report("there are no accounts"));
        }
    }

    // Its very first instruction faults.
    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int Balance(string account) => account.Length;
}

// createdump does not put such a thread first in its core.
static class Mishaps
{
    static int depth;

    public static int OnAnotherThread()
    {
        Audit(new int[1]);
        Descend(0);
        var thread = new Thread(Work, 128 * 1024);
        thread.Start();
        thread.Join();
        return 0;
    }

    static void Work()
    {
        Witness.Report(null);
        depth = Program.Death == "overflow" ? Descend(-1) : Audit(null);
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int Descend(int levels) => levels == 0 ? 0 : Descend(levels - 1) + 1;

    // The instruction that faults is also the one to which the call returns.
    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int Audit(int[] entries)
    {
        Count();
        depth = entries.Length;
        return Count();
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static int Count() => ++depth;
}

static class Witness
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Report(string message)
    {
        string rows = "method\tfile\tline\til_offset\n";
        foreach (StackFrame frame in new StackTrace(1, true).GetFrames())
            rows += $"{frame.GetMethod().Name}\t{frame.GetFileName()}\t{frame.GetFileLineNumber()}\t{frame.GetILOffset()}\n";
        System.IO.File.WriteAllText("stack.tsv", rows);
        Thread.Sleep(300); // The runtime writes events out in the background.
        return message;
    }
}
