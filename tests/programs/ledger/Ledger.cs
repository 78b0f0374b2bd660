// Throws through many shapes of method. By default it prints what the runtime knows of every frame, and with
// "log" it prints each exception as a logger would.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;
using Rules;

namespace Ledger;

public struct Entry
{
    public int Amount;
    public long Time;
}

public class Account : IComparable<Account>
{
    readonly int balance;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public Account(int amount)
    {
        balance = Limit.Check(amount) + 1;
    }

    public int Doubled
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        get => Limit.Check(balance * 2) + 1;
    }

    int IComparable<Account>.CompareTo(Account other)
    {
        return Limit.Check(balance + other.balance) + 1;
    }

    public class Page<TKey>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Post<TValue, TNote>(TKey key, TValue[] values, List<TNote> notes, ref int amount)
        {
            amount += values.Length;
            return Limit.Check(amount) + notes.Count;
        }
    }
}

public static class Rates
{
    public static readonly int Base;

    static Rates()
    {
        Base = Limit.Check(101);
    }
}

public static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Book(int amount)
    {
        int fee = Limit.Check(amount / 100);
        return Limit.Check(amount) + fee;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe int Book(string text, int[,] grid, byte* raw, int? limit, Entry entry, nint handle)
    {
        return Book(text.Length + entry.Amount) + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Überweise(int größe)
    {
        return Book(größe) + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int InHandlers(int amount, bool inFinally)
    {
        try
        {
            return int.Parse(inFinally ? "1" : "no number");
        }
        catch (FormatException) when (amount > 0)
        {
            return Book(amount) + 1;
        }
        finally
        {
            if (inFinally)
                amount = Book(amount + 1) + 1;
        }
    }

    static IEnumerable<int> Amounts(int last)
    {
        yield return 1;
        yield return Book(last) + 1;
    }

    static IEnumerable<T> Amounts<T>(T item, int last)
    {
        yield return item;
        Book(last);
        yield return item;
    }

    static async Task<int> Settle(int amount)
    {
        await Task.Yield();
        return Book(amount) + 1;
    }

    static async Task<int> Settle(string account, int amount)
    {
        int settled = await Settle(amount);
        return settled + account.Length;
    }

    static async IAsyncEnumerable<int> Stream(int amount)
    {
        await Task.Yield();
        yield return Book(amount) + 1;
    }

    static async Task<int> Drain(int amount)
    {
        int sum = 0;
        await foreach (int item in Stream(amount))
            sum += item;
        return sum;
    }

    static unsafe Func<int>[] Scenarios(int amount)
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static int Local(int value) => Book(value) + 1;

        return
        [
            () => Book(amount) + 1,
            () => Book("text", null, null, 1, new Entry { Amount = amount }, 0) + 1,
            () => Überweise(amount) + 1,
            () => Local(amount) + 1,
            () => new Account(amount).Doubled,
            () => new Account(60).Doubled + 1,
            () => ((IComparable<Account>)new Account(60)).CompareTo(new Account(60)) + 1,
            () => Rates.Base,
            () => new Account.Page<Entry>().Post(default, new long[1], new List<string>(), ref amount) + 1,
            () => new Account.Page<string>().Post("", new string[1], new List<Entry>(), ref amount) + 1,
            () => new Box<Entry>().Visit(entry => Book(amount + entry.Amount) + 1) + 1,
            () => new Box<string>().Visit(text => Book(amount) + 1) + 1,
            () => InHandlers(amount, false) + 1,
            () => InHandlers(amount, true) + 1,
            () => Amounts(amount).Sum() + 1,
            () => Amounts("item", amount).ToList().Count,
            () => SettleLater(amount),
            () => Drain(amount).GetAwaiter().GetResult() + 1,
        ];
    }

    static int SettleLater(int amount)
    {
        Func<Task<int>> later = async () => await Settle("account", amount) + 1;
        return later().GetAwaiter().GetResult() + 1;
    }

    // A live stack has both the body of an async method and the stub that started it.
    static async Task LogLiveStack()
    {
        Console.WriteLine(new StackTrace(true));
        await Task.Yield();
    }

    // An exception keeps {ip, sp, method, flags} for each frame, after a 16-byte header.
    static void PrintFrames(Exception error)
    {
        const BindingFlags Hidden = BindingFlags.NonPublic | BindingFlags.Instance;
        object kept = typeof(Exception).GetField("_stackTrace", Hidden).GetValue(error);
        byte[] raw = (byte[])(kept is object[] parts ? parts[0] : kept);
        StackFrame[] frames = new StackTrace(error, true).GetFrames();
        for (int i = 0; i < frames.Length; i++)
        {
            StackFrame frame = frames[i];
            MethodBase method = frame.GetMethod();
            Console.WriteLine(string.Join('\t', $"0x{BitConverter.ToInt64(raw, 16 + 32 * i):x}",
                method.Module.ScopeName, $"0x{method.MetadataToken:x8}", method.Name, frame.GetNativeOffset(),
                frame.GetILOffset(), frame.GetFileName(), frame.GetFileLineNumber()));
        }
    }

    static void Main(string[] arguments)
    {
        bool log = arguments.Contains("log");
        if (log)
            LogLiveStack().Wait();
        else
            Console.WriteLine("address\tmodule\ttoken\tname\tnative_offset\til_offset\tfile\tline");
        foreach (Func<int> scenario in Scenarios(200))
        {
            try
            {
                scenario();
            }
            catch (Exception error)
            {
                if (log)
                    Console.WriteLine(error);
                else
                    PrintFrames(error.InnerException ?? error);
            }
        }
    }
}
