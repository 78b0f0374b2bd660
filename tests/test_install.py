"""Installs the project in each way that it offers, and uses it from outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.project import BUILD, DATA, ROOT, dump, need, read_tsv, run

pytestmark = pytest.mark.packaging

SHOP = DATA / "shop" / "shop.nettrace"
ORDERS = DATA / "rejit" / "orders-net10.nettrace.zst"
ORDERS_MAPS = DATA / "rejit" / "orders-net10.maps.tsv"


def call(*command, env=None, **options):
    """The standard output of a command that must succeed, run from outside the checkout."""
    options.setdefault("cwd", "/")
    options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([need(str(command[0])), *map(str, command[1:])], capture_output=True, text=True,
                          env={**os.environ, **(env or {})}, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_dumps_orders(*command):
    """Checks the dump that a command makes of standard input against the profiler API's tables."""
    with open(ORDERS, "rb") as trace:
        versions = json.loads(call(*command, stdin=trace))["code_versions"]
    dumped = {(version["start"], row["start"], row["il"]) for version in versions for row in version["map"]}
    expected = {(row["start"], int(row["native_start"]), int(row["il_offset"]))
                for row in read_tsv(ORDERS_MAPS)}
    assert expected and expected <= dumped


def assert_finds_a_line(lookup):
    rows = read_tsv(DATA / "truth" / "orchard-net10.truth.tsv")
    row = next(row for row in rows if row["note"].endswith("tier0,before,mapped") and int(row["il_offset"]) > 0)
    printed = call(lookup, DATA / "truth" / "orchard-net10.nettrace.zst", hex(int(row["address"], 16) - 1))
    assert printed == f"{row['method']} IL_{int(row['il_offset']):04x} {row['file']}:{row['line']}\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree that has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("libilmap.so")).parent


@pytest.fixture(scope="module")
def commands():
    """The long options of each command, by --help."""
    names = re.findall(r"^  ([a-z]+)  ", run("--help").stdout, re.MULTILINE)
    assert "dump" in names
    return {name: set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", run(name, "--help").stdout, re.MULTILINE))
            for name in names}


def need_static_libraries():
    if not (BUILD / "standalone" / "ilmap").exists():
        pytest.skip("the build has no static command: this system lacks a static library")


def pack(generator, folder):
    call("cpack", "-G", generator, "-B", folder, "--config", BUILD / "CPackConfig.cmake")
    return next(folder.glob("ilmap*"))


def test_installed_command(prefix):
    assert_dumps_orders(prefix / "bin" / "ilmap", "dump", "-")


def test_installed_tree_names_no_folder_of_the_build(prefix):
    for path in [*prefix.rglob("*.pc"), *prefix.rglob("*.cmake")]:
        assert not re.search(f"{re.escape(str(ROOT))}/|{re.escape(str(prefix.parent))}", path.read_text()), path


def test_schemas_are_installed(prefix):
    installed = {path.name for path in (prefix / "share" / "ilmap" / "schemas").iterdir()}
    assert installed and installed == {path.name for path in (ROOT / "schemas").iterdir()}


@pytest.mark.parametrize("library, option", [("libilmap.so", "--dynamic"), ("libilmap.a", "--extern-only")])
def test_library_exports_exactly_what_its_headers_declare(prefix, libdir, library, option):
    headers = "".join(path.read_text() for path in (prefix / "include" / "ilmap").iterdir())
    declared = set(re.findall(r"^ILMAP_API[^(;]*\b(ilmap_\w+)\(", headers, re.MULTILINE))
    exported = set(re.findall(r"^\w+ [^A] (\S+)$", call("nm", option, "--defined-only", libdir / library),
                              re.MULTILINE))
    assert "ilmap_open" in declared
    assert exported == {name + ("@@ILMAP_0" if library.endswith(".so") else "") for name in declared}


@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11"])
def test_each_header_stands_alone(prefix, compiler):
    call(*compiler.split(), "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror",
         "-I", prefix / "include", *(prefix / "include" / "ilmap").iterdir())


@pytest.mark.parametrize("compiler, static", [("cc", False), ("cc", True), ("c++", False)])
def test_pkg_config(libdir, tmp_path, compiler, static):
    if static:
        need_static_libraries()
    flags = call("pkg-config", "--cflags", "--libs", *["--static"] * static, "ilmap",
                 env={"PKG_CONFIG_PATH": libdir / "pkgconfig"})
    call(compiler, ROOT / "examples" / "dump.c", "-o", tmp_path / "dump", *shlex.split(flags),
         "-static" if static else f"-Wl,-rpath,{libdir}")
    assert_dumps_orders(tmp_path / "dump")


def test_cmake_package_builds_the_installed_examples(prefix, tmp_path):
    call("cmake", "-S", prefix / "share/doc/ilmap/examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    assert_dumps_orders(tmp_path / "dump")
    assert_finds_a_line(tmp_path / "lookup")
    with open(SHOP, "rb") as trace:
        changes = [line.split() for line in call(tmp_path / "stream", stdin=trace).splitlines()]
    loaded = {change[1] for change in changes if change[0] == "load"}
    assert loaded == {version["start"] for version in dump(SHOP)["code_versions"]}


def test_python_example(libdir):
    printed = call(ROOT / "examples" / "versions.py", ORDERS, "Orders.Main", env={"LD_LIBRARY_PATH": libdir})
    rows = [row for row in read_tsv(ORDERS_MAPS) if row["method"] == "Orders.Main"]
    assert set(re.findall(r"^(0x\w+) 'Main'$", printed, re.MULTILINE)) == {row["start"] for row in rows}
    assert sorted(re.findall(r"^  (\d+) \d+ (-?\d+)$", printed, re.MULTILINE)) == sorted(
        (row["native_start"], row["il_offset"]) for row in rows)


def test_man_pages_cover_every_command_and_option(prefix, commands):
    def page(name):
        path = prefix / "share" / "man" / "man1" / f"{name}.1"
        return re.sub(".\b", "", call("mandoc", "-T", "ascii", "-W", "error", path))

    for name, options in commands.items():
        assert f"ilmap-{name}(1)" in page("ilmap")
        assert options <= set(re.findall(r"--[a-z-]+", page(f"ilmap-{name}")))


def complete_in_bash(prefix, line):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _ilmap; printf "%s\\n" "${COMPREPLY[@]}"'
    return call("bash", "-c", script, prefix / "share/bash-completion/completions/ilmap", *line.split(" "))


def complete_in_fish(prefix, line):
    printed = call("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                   prefix / "share/fish/vendor_completions.d/ilmap.fish", line, env={"HOME": prefix.parent})
    return re.sub(r"\t.*", "", printed)


def complete_in_zsh(prefix, line):
    printed = call("zsh", "-f", ROOT / "tests/support/complete.zsh", prefix / "share/zsh/site-functions", line,
                   timeout=60)
    return "\n".join(re.findall(r"<<(.*?)>>", printed))


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_completion(prefix, commands, complete):
    assert set(commands) <= set(complete(prefix, "ilmap ").split())
    assert set(complete(prefix, "ilmap dump --format js").split()) == {"json", "jsonl"}
    for name, options in commands.items():
        assert set(complete(prefix, f"ilmap {name} --").split()) == options


def test_deb(tmp_path):
    need("dpkg-shlibdeps")
    package = pack("DEB", tmp_path)
    assert "libarchive" in call("dpkg-deb", "--field", package, "Depends")
    root = tmp_path / "root"
    (root / "var" / "lib" / "dpkg").mkdir(parents=True)
    # The step after unpacking would only run ldconfig.
    call("dpkg", f"--root={root}", "--log=/dev/null", "--force-not-root,bad-path", "--unpack", package)
    assert_dumps_orders(root / "usr" / "bin" / "ilmap", "dump", "-")
    for name in "include/ilmap/ilmap.h", "share/doc/ilmap/copyright", "share/zsh/vendor-completions/_ilmap":
        assert (root / "usr" / name).is_file()


def test_command_of_the_tarball_runs_in_an_empty_root(tmp_path):
    need_static_libraries()
    call("tar", "-xf", pack("TGZ", tmp_path), "--strip-components=1", "-C", tmp_path)
    notices = tmp_path / "share" / "doc" / "ilmap" / "notices"
    for name in "libc6-dev", "libelf-dev", "libarchive-dev", "common-licenses/LGPL-2.1":
        assert (notices / name).stat().st_size
    root = tmp_path / "root"
    root.mkdir()
    shutil.copy(tmp_path / "bin" / "ilmap", root)
    enter = [need("unshare"), *["--map-root-user"] * (os.geteuid() != 0)]
    if subprocess.run([*enter, "--root=/", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("this user may not change the root")
    assert_dumps_orders(*enter, f"--root={root}", "/ilmap", "dump", "-")


def test_fetch_content_from_a_git_url(tmp_path):
    if not Path(ROOT, ".git").exists():
        pytest.skip("this is no git checkout")
    # A repository of the files as they are now, committed or not.
    git = ["git", f"--git-dir={tmp_path}/ilmap.git", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    call(*git, "init", "--bare", "--initial-branch=main")
    call(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    call(*git, f"--work-tree={ROOT}", "commit", "--no-gpg-sign", "--no-verify", "--message=Snapshot", cwd=ROOT)
    examples, build = shutil.copytree(ROOT / "examples", tmp_path / "examples"), tmp_path / "build"
    call("cmake", "-S", examples, "-B", build, f"-DILMAP_GIT=file://{tmp_path}/ilmap.git")
    call("cmake", "--build", build, "--parallel", os.cpu_count())
    assert_dumps_orders(build / "dump")
    assert_dumps_orders(build / "_deps" / "ilmap-build" / "ilmap", "dump", "-")
    assert_finds_a_line(build / "lookup")
