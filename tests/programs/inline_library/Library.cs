using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;

public static class Marks
{
    public static bool Addresses;
    public static int Total;

    // Prints the caller's native offset, or else the stack up to Run as name|line.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Here()
    {
        var frames = new StackTrace(1, true).GetFrames().TakeWhile(frame => frame.GetMethod().Name != "Main");
        Console.WriteLine(Addresses ? frames.First().GetNativeOffset() :
            string.Join(' ', frames.Select(frame => $"{frame.GetMethod().Name}|{frame.GetFileLineNumber()}")));
    }
}

public interface IShape
{
    void Draw();
}

public class Crate<T>
{
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public Crate()
    {
        Marks.Total++;
        Marks.Here();
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public void Put(int count)
    {
        Marks.Total += count;
        Marks.Here();
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public void Put(Uri place)
    {
        Marks.Total--;
        Marks.Here();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Put(Version version) => Marks.Total++;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void Show<S>(S shape) where S : IShape
    {
        Marks.Total++;
        shape.Draw();
        Marks.Total++;
    }
}
