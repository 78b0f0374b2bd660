#!/usr/bin/env bash
# Unpacks Debian 11's LTTng-UST 2.12, the last with the soname that CoreCLR loads. Nothing is installed.
# It comes from the Debian mirror that apt is set up with, or from the URL in ILMAP_DEBIAN_MIRROR.
set -euo pipefail

tools=${ILMAP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ilmap-tools}
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
[[ -d $tools/lttng-ust-2.12 ]] && exit

# Other vendors' repositories may use the release's name too, so this can give several.
configured_mirrors() {
	# shellcheck disable=SC1091 # The system's.
	source /etc/os-release
	[[ ${ID:-} == debian ]] || return 0
	# shellcheck disable=SC2016 # The field is apt's.
	apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: ${VERSION_CODENAME:-}" \
		'Component: main' | uniq
}

download_from() {
	local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
		-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User="$(id -un)"
		-o Acquire::Languages=none -o Acquire::Retries=3)
	echo "deb [signed-by=$keyring] $1 bullseye main" >sources.list
	"${apt[@]}" update && "${apt[@]}" download liblttng-ust0/bullseye liburcu6/bullseye
}

mirrors=${ILMAP_DEBIAN_MIRROR:-$(configured_mirrors)}
if [[ -z $mirrors || ! -f $keyring ]]; then
	echo "$0: this needs debian-archive-keyring, and a Debian mirror in apt's sources or in" \
		"ILMAP_DEBIAN_MIRROR. The tests that record CoreCLR with LTTng will be skipped." >&2
	exit
fi
mkdir -p "$tools"
work=$(mktemp -d "$tools/download.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial

for mirror in $mirrors; do
	download_from "$mirror" || continue
	for package in *.deb; do
		dpkg-deb --extract "$package" root
	done
	mv root/usr/lib/*-linux-* "$tools/lttng-ust-2.12"
	exit
done
echo "$0: cannot download liblttng-ust0 and liburcu6 of Debian 11. Set ILMAP_DEBIAN_MIRROR to a mirror that" \
	"has bullseye, such as Debian's archive of old releases." >&2
exit 1
