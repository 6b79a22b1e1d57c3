"""`make install`, and programs built outside the checkout against a prefix that was then moved."""

import re
from pathlib import Path

import pytest

import elf
from commands import ROOT, CommandFailed, run
from needs import need_program
from trial import check_app, snippet, write_app

VERSION = re.findall(r'(?m)^version = "(.*)"', (ROOT / "Cargo.toml").read_text())[0]
MAJOR, MINOR, _ = map(int, VERSION.split("."))
SONAME = f"libferrule.so.{MAJOR}"

each_language = pytest.mark.parametrize("language", ["c", "cpp"])
each_linkage = pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])


def files_under(directory: Path) -> set[str]:
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    stage = tmp_path_factory.mktemp("stage")
    # As under sudo: cargo does not work, and the mask hides new files from other users.
    run("sh", "-ec", "umask 077\n" + snippet("DESTDIR"), STAGE=stage, CARGO="false")
    return (stage / "opt/ferrule").rename(tmp_path_factory.mktemp("elsewhere") / "moved")


def build_with_pkg_config(directory: Path, libdir: Path, language: str, static: bool) -> Path:
    need_program("pkg-config", "pkg-config")
    write_app(directory, language)
    commands = snippet("--static" if static else "-rpath")
    if language == "cpp":
        commands = commands.replace("cc app.c", "c++ -std=c++17 app.cpp")
    run("sh", "-ec", commands, cwd=directory, PKG_CONFIG_PATH=libdir / "pkgconfig")
    return directory / "app"


def build_with_cmake(directory: Path, prefix: Path, language: str, static: bool) -> Path:
    need_program("cmake", "cmake")
    write_app(directory, language)
    project = snippet("```cmake")
    if language == "cpp":
        project = project.replace("(app C)", "(app CXX)\nset(CMAKE_CXX_STANDARD 17)").replace(
            "app.c", "app.cpp"
        )
    if static:
        project = project.replace("ferrule::ferrule", "ferrule::static")
    (directory / "CMakeLists.txt").write_text(project)
    run("sh", "-ec", snippet("cmake --build"), cwd=directory, FERRULE=prefix)
    return directory / "build/app"


def test_the_installed_files(prefix: Path) -> None:
    assert files_under(prefix) == {
        *(f"include/{header}" for header in files_under(ROOT / "include")),
        *(f"lib/{name}" for name in ["libferrule.a", "libferrule.so", SONAME, f"libferrule.so.{VERSION}"]),
        "lib/cmake/ferrule/ferrule-config.cmake",
        "lib/cmake/ferrule/ferrule-config-version.cmake",
        "lib/pkgconfig/ferrule.pc",
        "share/licenses/ferrule/LICENSE-APACHE",
        "share/licenses/ferrule/LICENSE-MIT",
    }
    assert [path for path in prefix.rglob("*") if not path.stat().st_mode & 0o004] == []
    assert elf.dynamic_entries(prefix / "lib/libferrule.so", "SONAME") == [SONAME]


def test_both_libraries_export_the_same_ferrule_symbols_and_no_others(prefix: Path) -> None:
    exports = elf.exports(prefix / "lib/libferrule.so")
    assert "ferrule_engine_start" in exports and all(name.startswith("ferrule_") for name in exports)
    assert elf.exports(prefix / "lib/libferrule.a") == exports


@each_language
@each_linkage
def test_pkg_config(prefix: Path, tmp_path: Path, language: str, static: bool) -> None:
    app = build_with_pkg_config(tmp_path, prefix / "lib", language, static)
    assert (SONAME in elf.dynamic_entries(app, "NEEDED")) != static
    check_app(app)


@each_language
@each_linkage
def test_cmake(prefix: Path, tmp_path: Path, language: str, static: bool) -> None:
    app = build_with_cmake(tmp_path, prefix, language, static)
    assert (SONAME in elf.dynamic_entries(app, "NEEDED")) != static
    check_app(app)


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("", True),
        (f"{MAJOR}", True),
        (f"{VERSION} EXACT", True),
        (f"{MAJOR}...<{MAJOR + 1}", True),
        (f"{MAJOR}...{VERSION}", True),
        (f"0...<{VERSION}", False),
        (f"{MAJOR}.{MINOR + 1}", False),
        (f"{MAJOR + 1}", False),
    ],
)
def test_cmake_checks_the_version(prefix: Path, tmp_path: Path, wanted: str, found: bool) -> None:
    need_program("cmake", "cmake")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(app NONE)\n"
        + f'find_package(ferrule {wanted} QUIET PATHS "{prefix}" NO_DEFAULT_PATH)\n' * 2
        + 'message(STATUS "found=${ferrule_FOUND}")\n'
    )
    assert f"found={int(found)}" in run("cmake", ".", cwd=tmp_path)


def test_a_deeper_libdir(tmp_path: Path) -> None:
    libdir = f"lib/{run('cc', '-print-multiarch').strip() or 'deeper'}"
    run("make", "install", f"DESTDIR={tmp_path}", "PREFIX=/usr", f"LIBDIR=/usr/{libdir}")
    installed = tmp_path / "usr" / libdir
    check_app(build_with_pkg_config(tmp_path, installed, "c", static=False))
    check_app(build_with_cmake(tmp_path, installed / "cmake", "c", static=False))


def test_uninstall_removes_only_what_install_added(tmp_path: Path) -> None:
    stage = tmp_path / "a stage"
    (stage / "usr/local/lib").mkdir(parents=True)
    (stage / "usr/local/lib/libferrule_plugin.so").touch()
    for _ in range(2):
        run("make", "install", f"DESTDIR={stage}", "PREFIX=/usr/local")
    assert (stage / "usr/local/lib/libferrule.so").exists()
    run("make", "uninstall", f"DESTDIR={stage}", "PREFIX=/usr/local")
    assert [path.name for path in stage.rglob("*ferrule*")] == ["libferrule_plugin.so"]


def test_a_relative_prefix_is_refused(tmp_path: Path) -> None:
    with pytest.raises(CommandFailed, match="'here' is not an absolute path"):
        run("make", "install", f"DESTDIR={tmp_path}/", "PREFIX=here")
    assert files_under(tmp_path) == set()


NEIGHBOUR = """
#[unsafe(no_mangle)]
pub extern "C" fn neighbour_catches_its_panic() -> bool {
    std::thread::spawn(|| std::panic::resume_unwind(Box::new(7))).join().is_err()
}
"""

CALL_NEIGHBOUR = """
#include <stdbool.h>
#include <stdlib.h>
bool neighbour_catches_its_panic(void);
__attribute__((constructor)) static void call(void) { if (!neighbour_catches_its_panic()) abort(); }
"""


# With LTO the neighbour's runtime is in the same object as its code, so the linker cannot leave it out.
@pytest.mark.parametrize("lto", ["off", "fat"])
def test_the_archive_links_beside_another_rust_archive(prefix: Path, tmp_path: Path, lto: str) -> None:
    write_app(tmp_path, "c")
    (tmp_path / "neighbour.rs").write_text(NEIGHBOUR)
    (tmp_path / "call.c").write_text(CALL_NEIGHBOUR)
    run("rustc", "--edition=2024", "--crate-type=staticlib", f"-Clto={lto}", "neighbour.rs", cwd=tmp_path)
    ours = ["-Wl,--whole-archive", f"{prefix}/lib/libferrule.a", "-Wl,--no-whole-archive"]
    for archives in ([*ours, "libneighbour.a"], ["libneighbour.a", *ours]):
        sources = ("app.c", "call.c", f"-I{prefix}/include")
        run("cc", *sources, *archives, "-pthread", "-ldl", "-lm", "-o", "app", cwd=tmp_path)
        check_app(tmp_path / "app")
