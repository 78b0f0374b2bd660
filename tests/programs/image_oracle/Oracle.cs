// Prints what System.Reflection.Metadata reads from a dll and its PDB, in the form of tests/drivers/describe_dll.c.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection.Emit;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

static class Oracle
{
    static readonly Dictionary<short, OperandType> Operands = typeof(OpCodes).GetFields()
        .Select(field => (OpCode)field.GetValue(null)).ToDictionary(code => code.Value, code => code.OperandType);

    static string TypeName(MetadataReader metadata, TypeDefinitionHandle handle)
    {
        var type = metadata.GetTypeDefinition(handle);
        string space = metadata.GetString(type.Namespace);
        string name = (space == "" ? "" : space + ".") + metadata.GetString(type.Name);
        return type.GetDeclaringType().IsNil ? name : TypeName(metadata, type.GetDeclaringType()) + "+" + name;
    }

    static List<int> InstructionStarts(byte[] il)
    {
        var starts = new List<int>();
        for (int at = 0; at < il.Length;)
        {
            starts.Add(at);
            short code = il[at++];
            if (code == 0xfe)
                code = (short)(0xfe00 | il[at++]);
            at += Operands[code] switch
            {
                OperandType.InlineNone => 0,
                OperandType.ShortInlineBrTarget or OperandType.ShortInlineI or OperandType.ShortInlineVar => 1,
                OperandType.InlineVar => 2,
                OperandType.InlineI8 or OperandType.InlineR => 8,
                OperandType.InlineSwitch => 4 + 4 * BitConverter.ToInt32(il, at),
                _ => 4,
            };
        }
        return starts;
    }

    static void Main(string[] args)
    {
        using var output = new StreamWriter(Console.OpenStandardOutput());
        using var image = new PEReader(File.OpenRead(args[0]));
        var metadata = image.GetMetadataReader();
        image.TryOpenAssociatedPortablePdb(args[0], path => File.Exists(path) ? File.OpenRead(path) : null,
                                           out var provider, out _);
        var pdb = provider?.GetMetadataReader();
        foreach (var handle in metadata.MethodDefinitions)
        {
            var method = metadata.GetMethodDefinition(handle);
            int rva = method.RelativeVirtualAddress;
            byte[] il = rva == 0 ? [] : image.GetMethodBody(rva).GetILBytes();
            var debug = pdb?.GetMethodDebugInformation(handle);
            var kickoff = debug?.GetStateMachineKickoffMethod() ?? default;
            var points = debug?.GetSequencePoints().Where(point => !point.IsHidden).ToList() ?? [];
            output.Write($"{MetadataTokens.GetToken(handle):x8} {TypeName(metadata, method.GetDeclaringType())} ");
            output.Write($"{metadata.GetString(method.Name)} size={il.Length} ");
            output.Write($"kickoff={(kickoff.IsNil ? 0 : MetadataTokens.GetToken(kickoff)):x}");
            foreach (int start in InstructionStarts(il))
            {
                output.Write($" {start}");
                foreach (var point in points.Where(point => point.Offset <= start).TakeLast(1))
                    output.Write($"={pdb.GetString(pdb.GetDocument(point.Document).Name)}:" +
                                 $"{point.StartLine}.{point.StartColumn}-{point.EndLine}.{point.EndColumn}");
            }
            output.Write('\n');
        }
    }
}
