// Millions of small events that have nothing to do with code, from several threads.
using System.Diagnostics.Tracing;
using System.Linq;
using System.Threading;

[EventSource(Name = "Flood")]
sealed class Flood : EventSource
{
    [Event(1)]
    public void Request(string path, long id) => WriteEvent(1, path, id);
}

static class Program
{
    const int Threads = 2;

    static void Main(string[] args)
    {
        int each = int.Parse(args[0]) / Threads;
        using var log = new Flood();
        var threads = Enumerable.Range(0, Threads).Select(_ => new Thread(() =>
        {
            for (long i = 0; i < each; i++)
                log.Request("/cart/item", i);
        })).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }
}
