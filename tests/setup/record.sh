#!/usr/bin/env bash
# Installs the programs that judge recordings and profiles: dotnet-trace, pprof, and speedscope with its schema.
set -euo pipefail

tools=${ILMAP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ilmap-tools}
mkdir -p "$tools"
work=$(mktemp -d "$tools/download.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

install_dotnet_trace() {
	dotnet tool install dotnet-trace --version 10.0.750501 --tool-path dotnet-trace >/dev/null
	mv dotnet-trace "$tools/dotnet-trace"
}

# Go ships pprof as source, which builds with no further download.
install_pprof() {
	micromamba create --quiet --yes --prefix "$work/go" --override-channels --channel conda-forge go-nocgo=1.26
	GOCACHE=$work/cache GOPATH=$work/path GOPROXY=off go/bin/go build -o pprof cmd/pprof
	mv pprof "$tools/pprof"
}

install_speedscope() {
	tar -xzf "$(npm pack --silent speedscope@1.25.0)"
	mv package/dist/release "$tools/speedscope"
}

# Arguments: what to install, the program that takes, and the function that does it.
provide() {
	if [[ -e $tools/$1 ]]; then
		return
	elif command -v "$2" >/dev/null; then
		"$3"
	else
		echo "$2 is not installed: the tests that need $1 will be skipped" >&2
	fi
}

provide dotnet-trace dotnet install_dotnet_trace
provide pprof micromamba install_pprof
provide speedscope npm install_speedscope
