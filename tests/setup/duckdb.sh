#!/usr/bin/env bash
# Installs DuckDB's shell, which queries the dumps of many traces together.
set -euo pipefail

tools=${ILMAP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ilmap-tools}
[[ -d $tools/duckdb ]] && exit
if ! command -v micromamba >/dev/null; then
	echo "micromamba is not installed: the tests that need DuckDB will be skipped" >&2
	exit
fi
mkdir -p "$tools"
work=$(mktemp -d "$tools/download.XXXXXX")
trap 'rm -rf "$work"' EXIT

micromamba create --quiet --yes --always-copy --prefix "$work/duckdb" --override-channels --channel conda-forge \
	duckdb-cli=1.5.1
mv "$work/duckdb" "$tools"
