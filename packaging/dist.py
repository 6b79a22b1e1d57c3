"""`make dist`: builds the C archive, the wheels and the sdist into dist/, and tries the binaries."""

import os
import platform
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import elf
import interpreters
import trial
from commands import ROOT, CommandFailed, run
from notices import third_party_notices

GLIBC_FLOOR = (2, 17)
GLIBC = ".".join(map(str, GLIBC_FLOOR))
MANYLINUX = f"manylinux_{GLIBC.replace('.', '_')}"
RUST_TARGET = f"{platform.machine()}-unknown-linux-gnu"

# Linking through zig would invalidate the ordinary build.
TARGET_DIR = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "dist"

# maturin, cargo-zigbuild and zig are in the environment of the Python that runs this.
TOOLS_PATH = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])


class GlibcTooNew(Exception):
    pass


def run_tool(*command: str | Path, cwd: Path) -> str:
    return run(*command, cwd=cwd, PATH=TOOLS_PATH, CARGO_TARGET_DIR=TARGET_DIR)


def check_glibc(binary: Path) -> None:
    if (needed := elf.newest_glibc(binary)) > GLIBC_FLOOR:
        raise GlibcTooNew(f"{binary.name} needs glibc {'.'.join(map(str, needed))}, past {GLIBC}")


def build_c_archive(source: Path, work: Path) -> Path:
    target = f"--target={RUST_TARGET}.{GLIBC}"
    run_tool(
        "cargo-zigbuild", "zigbuild", "--locked", "--release", "-pferrule-c", "--lib", target, cwd=source
    )
    built = TARGET_DIR / RUST_TARGET / "release"
    [soname] = elf.dynamic_entries(built / "libferrule_c.so", "SONAME")
    shutil.copy(built / "libferrule_c.so", work / soname)
    run(ROOT / "packaging/seal-archive", built / "libferrule_c.a", work / "libferrule.a")

    version = run("cargo", "pkgid", "-pferrule-c", cwd=source).strip().rpartition("@")[2]
    name = f"ferrule-{version}-{platform.machine()}-linux-glibc{GLIBC}-c"
    run("make", "install", f"INSTALL_FROM={work}", f"DESTDIR={work}", f"PREFIX=/{name}", cwd=source)
    archive = work / f"{name}.tar.gz"
    run("tar", "--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "-f", archive, name, cwd=work)
    return archive


def check_c_archive(archive: Path, work: Path) -> None:
    run("tar", "--extract", "--strip-components=1", "-f", archive, cwd=work)
    check_glibc(work / "lib/libferrule.so")
    # This flag makes dlclose() safe, and must survive the change of linker.
    assert "NODELETE" in run("readelf", "--dynamic", work / "lib/libferrule.so")
    for library in ("libferrule.so", "libferrule.a"):
        foreign = [name for name in elf.exports(work / "lib" / library) if not name.startswith("ferrule_")]
        assert not foreign, f"{library} exports {foreign}"

    trial.write_app(work, "c")
    for linking in ("-rpath", "--static"):
        run("sh", "-ec", trial.snippet(linking), cwd=work, PKG_CONFIG_PATH=work / "lib/pkgconfig")
        trial.check_app(work / "app")

    # An archive records no symbol versions, so only a link against the old glibc shows that it suffices.
    old_cc = (sys.executable, "-m", "ziglang", "cc", f"--target={platform.machine()}-linux-gnu.{GLIBC}")
    run(*old_cc, "app.c", "-Iinclude", "lib/libferrule.a", "-lunwind", "-o", "app", cwd=work)
    check_glibc(work / "app")
    trial.check_app(work / "app")


def build_sdist(source: Path, out: Path) -> Path:
    run_tool("maturin", "sdist", "--out", out, cwd=source)
    [sdist] = out.glob("*.tar.gz")
    return sdist


def unpack_source(sdist: Path, source: Path) -> Path:
    """Binaries are built from the sdist, so that no stray file of a checkout gets into them."""
    # New times, or cargo would take what it built from an earlier sdist for fresh.
    run("tar", "--extract", "--touch", "--strip-components=1", "-f", sdist, cwd=source)
    (source / "LICENSE-THIRD-PARTY").write_text(third_party_notices(source, RUST_TARGET))
    return source


def build_wheel(source: Path, out: Path, python: Path, profile: str = "release") -> Path:
    options = ("--zig", f"--compatibility={MANYLINUX}", f"--profile={profile}", f"--interpreter={python}")
    run_tool("maturin", "build", "--locked", *options, "--out", out, cwd=source)
    [wheel] = out.glob("*.whl")
    return wheel


def check_wheel(wheel: Path, python: Path, work: Path) -> None:
    with zipfile.ZipFile(wheel) as contents:
        modules = [name for name in contents.namelist() if name.endswith(".so")]
        assert len(modules) == 1, f"{wheel.name} holds {modules}"
        check_glibc(Path(contents.extract(modules[0], work / "unpacked")))
    environment = trial.Environment(python, work)
    environment.install("--no-index", wheel)
    environment.check_readme_example()


def main() -> None:
    pythons = [interpreters.find(version) for version in sys.argv[1:] or interpreters.SUPPORTED]
    with tempfile.TemporaryDirectory() as scratch:

        def new_directory() -> Path:
            return Path(tempfile.mkdtemp(dir=scratch))

        def publish(file: Path) -> None:
            shutil.copy(file, ROOT / "dist")
            print(f"dist/{file.name}: {file.stat().st_size:,} bytes", flush=True)

        shutil.rmtree(ROOT / "dist", ignore_errors=True)
        (ROOT / "dist").mkdir()
        sdist = build_sdist(ROOT, new_directory())
        publish(sdist)
        source = unpack_source(sdist, new_directory())
        archive = build_c_archive(source, new_directory())
        check_c_archive(archive, new_directory())
        publish(archive)
        for python in pythons:
            wheel = build_wheel(source, new_directory(), python)
            check_wheel(wheel, python, new_directory())
            publish(wheel)


if __name__ == "__main__":
    try:
        main()
    except (CommandFailed, GlibcTooNew, interpreters.MissingInterpreter) as error:
        sys.exit(f"make dist: {error}")
