// A process to record. It compiles Early, says "ready PID", and then obeys one line at a time, from its
// arguments and then from standard input, answering each with "done".
using System;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

[EventSource(Name = "Service")]
sealed class Log : EventSource
{
    [Event(1)]
    public void Tick(long number) => WriteEvent(1, number);
}

static class Service
{
    static readonly Log log = new Log();
    static long ticks;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Early(int n) => n % 3 == 0 ? n / 3 : n * 5;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Late(int n) => n % 7 == 0 ? n / 7 : n * 11;

    // Each throws once, and is named by its number.
    static void Churn(int count)
    {
        for (int i = 0; i < count; i++)
        {
            var method = new DynamicMethod("Churn" + ticks++, typeof(void), Type.EmptyTypes);
            method.GetILGenerator().ThrowException(typeof(FormatException));
            try { ((Action)method.CreateDelegate(typeof(Action)))(); } catch (FormatException) { }
            if (i % 20 == 0)
                Thread.Sleep(10);
        }
    }

    static void Obey(string line)
    {
        string[] words = line.Split(' ', 2);
        switch (words[0])
        {
            case "late": Late(line.Length); break;
            case "churn": Churn(int.Parse(words[1])); break;
            case "ticks": for (int i = int.Parse(words[1]); i > 0; i--) log.Tick(ticks++); break;
            case "echo": Console.WriteLine(words[1]); Console.Error.WriteLine(words[1]); break;
            case "exit": Environment.Exit(int.Parse(words[1])); break;
            case "sleep": Thread.Sleep(Timeout.Infinite); break;
        }
        Console.WriteLine("done");
    }

    static void Main(string[] args)
    {
        Early(args.Length);
        Console.WriteLine("ready " + Process.GetCurrentProcess().Id);
        args.ToList().ForEach(Obey);
        for (string line; (line = Console.ReadLine()) != null;)
            Obey(line);
    }
}
