// An ASP.NET service on a free port of the loopback address, and four clients of it in the same process.
// Argument: the number of rounds, each of three requests, that a client makes.
using System.Collections.Concurrent;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();
var orders = new ConcurrentDictionary<int, Order>();
app.MapPost("/orders", (Order order) => orders[order.Id] = order);
app.MapGet("/orders/{id:int}", (int id) => orders[id]);
app.MapGet("/totals", () => orders.Values.GroupBy(order => order.Customer)
    .ToDictionary(customer => customer.Key, customer => customer.Sum(order => order.Amount)));
await app.StartAsync();

using var http = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new(app.Urls.First()) };
await Task.WhenAll(Enumerable.Range(0, 4).Select(async client =>
{
    for (int round = 0; round < int.Parse(args[0]); round++)
    {
        var order = new Order(client * 50 + round % 50, $"customer{round % 7}", round * 1.5m);
        (await http.PostAsJsonAsync("/orders", order)).EnsureSuccessStatusCode();
        await http.GetFromJsonAsync<Order>($"/orders/{order.Id}");
        await http.GetFromJsonAsync<Dictionary<string, decimal>>("/totals");
    }
}));
await app.StopAsync();

record Order(int Id, string Customer, decimal Amount);
