#!/usr/bin/env bash
# Installs what the tests of precompiled code need: the ReadyToRun compiler, and the old runtimes whose images the
# recordings ran.
set -euo pipefail

tools=${ILMAP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ilmap-tools}
crossgen_version=10.0.12
mkdir -p "$tools/runtimes"
work=$(mktemp -d "$tools/download.XXXXXX")
trap 'rm -rf "$work"' EXIT

install_runtime() {
	micromamba create --quiet --yes --no-deps --always-copy --prefix "$work/$1" \
		--override-channels --channel conda-forge "dotnet-runtime=$1"
	mv "$work/$1/lib/dotnet" "$tools/runtimes/$1"
}

install_crossgen() {
	local package=microsoft.netcore.app.crossgen2.linux-x64
	cat >"$work/download.csproj" <<-END
		<Project Sdk="Microsoft.NET.Sdk">
		  <PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup>
		  <ItemGroup><PackageDownload Include="$package" Version="[$crossgen_version]" /></ItemGroup>
		</Project>
	END
	dotnet restore "$work/download.csproj" --disable-build-servers --verbosity quiet --packages "$work/packages"
	chmod +x "$work/packages/$package/$crossgen_version/tools/crossgen2"
	mv "$work/packages/$package/$crossgen_version/tools" "$tools/crossgen2"
}

if ! command -v micromamba >/dev/null; then
	echo "micromamba is not installed: the tests of old runtimes will be skipped" >&2
else
	for version in 3.1.32 5.0.17 6.0.36 7.0.20 8.0.15 9.0.4; do
		[[ -d $tools/runtimes/$version ]] || install_runtime "$version"
	done
fi
[[ -d $tools/crossgen2 ]] || install_crossgen
