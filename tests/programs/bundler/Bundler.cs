// Makes a single-file application with the SDK's own bundler, as `dotnet publish` does, but without a project.
// Arguments: the apphost template, the application's dll, the output folder, and "compress" or "store".
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

string folder = Path.GetDirectoryName(args[1]), name = Path.GetFileNameWithoutExtension(args[1]);
HostWriter.CreateAppHost(args[0], Path.Combine(folder, name), Path.GetFileName(args[1]));
BundleOptions options = args[3] == "compress" ? BundleOptions.EnableCompression : BundleOptions.None;
var bundler = new Bundler(name, args[2], options, OSPlatform.Linux, Architecture.X64, Environment.Version);
bundler.GenerateBundle(Directory.GetFiles(folder).Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
