using System;
using System.Collections.Generic;

namespace Shop;

record Item(string Name, int Cents, int Quantity);

sealed class Cart
{
    readonly List<Item> items = new();

    public void Add(Item item)
    {
        if (item.Quantity <= 0)
            throw new ArgumentException($"no {item.Name} to add");
        items.Add(item);
    }

    public int Total()
    {
        int cents = 0;
        foreach (var item in items)
            cents += item.Cents * item.Quantity;
        return cents - Discount(cents);
    }

    static int Discount(int cents)
    {
        if (cents < 5000)
            return 0;
        return cents / 10;
    }
}
