namespace Lines;

static partial class Program
{
    static void BuiltOnWindows()
    {
        Here();
    }
}
