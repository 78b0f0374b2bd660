// Spends time, memory, exceptions and lock waits in known places. A comment marks each line that tests look for.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Kitchen;

static class Cook
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    static readonly object oven = new();
    static object plate;

    [MethodImpl(Kept)]
    static long Stir(int milliseconds)
    {
        long turns = 1;
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < milliseconds;)
        {
            for (int i = 0; i < 200_000; i++)
                turns = turns * 31 + i;
        }
        return turns;
    }

    [MethodImpl(Kept)]
    static void Rest() => Thread.Sleep(80);

    [MethodImpl(Kept)]
    static void Portion()
    {
        for (int i = 0; i < 3000; i++)
            plate = new byte[10_000]; // bytes
        for (int i = 0; i < 1000; i++)
            plate = new long[1_250]; // longs
    }

    [MethodImpl(Kept)]
    static void Burn(int number)
    {
        if (number % 4 == 0)
            throw new FormatException(); // format
        throw new TimeoutException(); // timeout
    }

    [MethodImpl(Kept)]
    static void Drop(Action action)
    {
        try { action(); } catch (Exception) { }
    }

    [MethodImpl(Kept)]
    static void Queue()
    {
        using var taken = new ManualResetEventSlim();
        var baker = new Thread(() =>
        {
            lock (oven)
            {
                taken.Set();
                Thread.Sleep(300);
            }
        });
        baker.Start();
        taken.Wait();
        lock (oven) // wait
            plate = null;
        baker.Join();
    }

    [MethodImpl(Kept)]
    static int Stack(int layers)
    {
        if (layers == 0)
            throw new OverflowException();
        return Stack(layers - 1) + 1;
    }

    static async Task SimmerAsync()
    {
        await Task.Yield();
        throw new ArithmeticException(); // async
    }

    static IEnumerable<int> Slices()
    {
        yield return 1;
        throw new RankException(); // iterator
    }

    static void Season()
    {
        [MethodImpl(Kept)]
        static void Salt() => throw new MissingFieldException(); // local
        Drop(Salt);
        Drop(() => throw new NotSupportedException()); // lambda
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Taste(int spoons)
    {
        plate = null;
        Spill(spoons); // inlined
        plate = oven;
    }

    [MethodImpl(Kept)]
    static void Spill(int spoons)
    {
        if (spoons > 0)
            throw new DataMisalignedException();
    }

    [MethodImpl(Kept | MethodImplOptions.AggressiveOptimization)]
    static void Serve(int guests) => Taste(guests); // inlining

    static void Main()
    {
        Stir(150);
        Rest();
        Portion();
        foreach (int number in Enumerable.Range(0, 40))
            Drop(() => Burn(number));
        Queue();
        Drop(() => Stack(150));
        Drop(() => SimmerAsync().Wait());
        Drop(() => Slices().Sum());
        Season();
        Drop(() => Serve(2));
    }
}
