using System;
using System.Runtime.CompilerServices;

struct Dot : IShape
{
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    void IShape.Draw()
    {
        Marks.Total++;
        Marks.Here();
    }
}

static class Program
{
    static Crate<int> kept;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Fill(Crate<int> crate)
    {
        crate.Put((Version)null);
        crate.Put((Uri)null);
        crate.Put(1);
        crate.Put((Uri)null);
        Marks.Total++;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static Crate<int> Make()
    {
        Marks.Total++;
        return new Crate<int>();
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Count()
    {
        Marks.Here();
        return Marks.Total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Run()
    {
        kept = Make();
        Fill(kept);
        Crate<int>.Show(new Dot());
        Marks.Total += Count() + Count();
        Marks.Total++;
    }

    static void Main(string[] args)
    {
        Marks.Addresses = args.Length > 0;
        Run();
    }
}
