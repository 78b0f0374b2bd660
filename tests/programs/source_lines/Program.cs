// Each Here() prints its caller's token, IL offset and position, as the runtime reads them from the PDB.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Lines;

static partial class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Here()
    {
        var frame = new StackFrame(1, true);
        Console.WriteLine(string.Join('\t', frame.GetMethod().MetadataToken, frame.GetNativeOffset(),
            frame.GetILOffset(), frame.GetFileName(), frame.GetFileLineNumber(), frame.GetFileColumnNumber()));
        return 1;
    }

    static async Task Awaits()
    {
        Here();
        await Task.Yield();
        Here(); Here();
    }

    static IEnumerable<int> Yields()
    {
        yield return Here();
        foreach (int number in new[] { 1, 2 })
            yield return number + Here();
    }

    static void SpansDocuments()
    {
        Here();
#line 700 "Page.cshtml"
        Here();
#line hidden
        Here();
#line 3 "Größe #1.razor"
        Here();
#line 100000 "Page.cshtml"
        Here();
#line default
        Here();
    }

    class Outer<T>
    {
        public class Größe
        {
            public int Count = Here();

            public Größe(int choice)
            {
                switch (choice)
                {
                    case 0: Count += Here(); break;
                    case 1: Count -= Here(); break;
                    case 2: Count *= Here(); break;
                }
            }
        }
    }

    static void Main()
    {
        Awaits().Wait();
        foreach (int _ in Yields()) { }
        SpansDocuments();
        new Outer<int>.Größe(1).Count++;
        Func<int> lambda = () => Here();
        lambda();
        BuiltOnWindows();
    }
}
