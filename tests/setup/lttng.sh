#!/usr/bin/env bash
# Unpacks Debian 11's LTTng-UST 2.12, the last with the soname that CoreCLR loads. Nothing is installed.
set -euo pipefail

tools=${ILMAP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ilmap-tools}
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
[[ -d $tools/lttng-ust-2.12 ]] && exit
if [[ ! -f $keyring ]]; then
	echo "$keyring is missing: the tests that record CoreCLR with LTTng will be skipped" >&2
	exit
fi
mkdir -p "$tools"
work=$(mktemp -d "$tools/download.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

mkdir -p lists/partial
echo "deb [signed-by=$keyring] ${ILMAP_DEBIAN_11:-http://deb.debian.org/debian} bullseye main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
	-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" download liblttng-ust0 liburcu6
for package in *.deb; do
	dpkg-deb --extract "$package" root
done
mv root/usr/lib/*-linux-* "$tools/lttng-ust-2.12"
