// A short run of ordinary code: JSON, LINQ, regular expressions and tasks, long enough for hot methods to tier up.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

record Order(int Id, string Customer, decimal Amount);

static class Program
{
    static async Task Main()
    {
        var email = new Regex(@"^(?<user>\w+)@(?<host>\w+)\.example$");
        decimal total = 0;
        for (int round = 0; round < 90; round++)
        {
            var orders = Enumerable.Range(0, 8).Select(i => new Order(i, $"user{i}@host{i % 3}.example", i * 1.5m));
            var copy = JsonSerializer.Deserialize<List<Order>>(JsonSerializer.Serialize(orders.ToList()));
            total += copy.GroupBy(order => email.Match(order.Customer).Groups["host"].Value)
                .Max(host => host.Sum(order => order.Amount));
            await Task.Delay(10);
        }
        Console.WriteLine(total);
    }
}
