#!/usr/bin/env bash
# Builds the benchmark's peer, and so installs TraceEvent, which tests use as a second reader of traces.
set -euo pipefail

tools=${ILMAP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ilmap-tools}
[[ -d $tools/traceevent ]] && exit
mkdir -p "$tools"
work=$(mktemp -d "$tools/download.XXXXXX")
trap 'rm -rf "$work"' EXIT

dotnet build "$(dirname "$0")/../../bench/peer" --configuration Release --disable-build-servers --verbosity quiet \
	--artifacts-path "$work/artifacts" --output "$work/traceevent"
mv "$work/traceevent" "$tools"
