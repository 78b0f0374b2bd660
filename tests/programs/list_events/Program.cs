// Prints one line of JSON for each trace that is named: its events and losses, as TraceEvent reads them.
using System;
using System.Collections.Generic;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;

foreach (string path in args)
{
    using var source = new EventPipeEventSource(path);
    var events = new List<object[]>();
    source.AllEvents += e => events.Add([
        Math.Round(e.TimeStampRelativeMSec * 1e6), e.ProcessID, e.ThreadID, (int)e.ID,
        Convert.ToHexStringLower(e.EventData()),
    ]);
    source.Process();
    Console.WriteLine(JsonSerializer.Serialize(new { events, lost = source.EventsLost }));
}
