// A small program that gives the runtime reasons to make several kinds of code: methods that tier up, a loop that
// is replaced while it runs, a generic method, and a dynamic one. With the argument "kill" it dies by SIGKILL.
using System;
using System.Diagnostics;
using System.Reflection.Emit;
using System.Threading;

namespace Shop;

static class Program
{
    static void Main(string[] args)
    {
        var cart = new Cart();
        cart.Add(new Item("tea", 450, 4));
        cart.Add(new Item("kettle", 3900, 1));
        try
        {
            cart.Add(new Item("cup", 700, 0));
        }
        catch (ArgumentException error)
        {
            Console.WriteLine(error.Message);
        }

        long takings = 0;
        for (int day = 0; day < 4; day++)
        {
            takings += Serve(cart, 50_000);
            Thread.Sleep(250); // The runtime recompiles hot methods in the background.
        }
        Console.WriteLine(Larger(takings, AddTax()(takings)));

        if (args is ["kill"])
        {
            Thread.Sleep(500);
            Process.GetCurrentProcess().Kill();
        }
    }

    static long Serve(Cart cart, int customers)
    {
        long takings = 0;
        for (int i = 0; i < customers; i++)
            takings += cart.Total();
        return takings;
    }

    static T Larger<T>(T a, T b) where T : IComparable<T> => a.CompareTo(b) > 0 ? a : b;

    static Func<long, long> AddTax()
    {
        var method = new DynamicMethod("AddTax", typeof(long), [typeof(long)]);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I8, 5L);
        il.Emit(OpCodes.Div);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long, long>>();
    }
}
