// The library of the ledger program, so that generic code crosses from one assembly into another.
using System;
using System.Runtime.CompilerServices;

namespace Rules;

public class Box<T>
{
    public T Value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Visit(Func<T, int> visitor)
    {
        int first = visitor(Value);
        return first + visitor(Value);
    }
}

public static class Limit
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Check(int amount)
    {
        if (amount > 100)
            throw new InvalidOperationException("over the limit");
        return amount;
    }
}
