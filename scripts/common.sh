# What the scripts share. None of it reads standard input or writes standard output: those belong to the job.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${ILMAP_BUILD:-$root/build}")
export ILMAP_BUILD=$build

say() {
	echo "ilmap: $*" >&2
}

# Runs a command, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) && return
	grep -vE '^\[[ 0-9/%]+\]' <<<"$output" >&2 # Without a build's lines of progress.
	return 1
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Prints those of the packages in the given lists that are not installed.
missing_packages() {
	comm -23 <(sed 's/#.*//' "$@" | grep -oE '[^[:space:]]+' | sort -u) \
		<(dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Package}:${Architecture} ${Provides}\n' |
			sed -n 's/^installed //p' | tr -s ', ' '\n' | sort -u)
}

# Installs what is missing from the given lists. Where it cannot, it says so and the caller goes on, since the
# same programs may be there in another way.
install_packages() {
	if ! command -v apt-get >/dev/null; then
		[[ -d $build ]] || say "this system has no apt-get: install the equivalents of the packages in $*"
		return
	fi
	local missing apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
	mapfile -t missing < <(missing_packages "$@")
	((${#missing[@]})) || return 0
	say "installing ${missing[*]}"
	# One broken source fails the update, yet the others may hold all that is needed.
	quietly "${apt[@]}" update || true
	if quietly "${apt[@]}" install --yes --no-remove --no-install-recommends "${missing[@]}"; then
		rm -f "$build/configured" # More of the optional parts may build now.
	else
		say "that failed. As root, run: apt-get install ${missing[*]}"
	fi
}

# Configures the build folder, with any options for CMake.
# shellcheck disable=SC2120 # Those that pass options are in other files.
configure() {
	local generator=()
	[[ ! -f $build/CMakeCache.txt ]] && command -v ninja >/dev/null && generator=(-G Ninja)
	quietly cmake -S "$root" -B "$build" "${generator[@]}" "$@"
	touch "$build/configured"
}

# Brings the given targets up to date. Two scripts in one pipeline take turns.
build_targets() {
	mkdir -p "$build"
	(
		flock 9
		[[ -x $build/ilmap ]] || say "building in $build"
		[[ -f $build/configured ]] || configure
		quietly cmake --build "$build" --parallel "$(nproc)" --target "$@"
	) 9>"$build/lock"
}

# After `build_targets ilmap_tests`.
run_unit_tests() {
	ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
		--output-junit results/unit.xml
}
