"""The ABI check catches each kind of break in the real header, and lets compatible changes be recorded."""

import shutil
import sys
from pathlib import Path

import pytest

import elf
from commands import ROOT, CommandFailed, run

BASELINE = ROOT / "packaging/abi/baseline.txt"
[LIBRARY] = (ROOT / "build/lib").glob("libferrule.so.*")
[SONAME] = elf.dynamic_entries(LIBRARY, "SONAME")


class Release:
    """Copies of the header, the library and the baseline, for a test to change."""

    def __init__(self, directory: Path) -> None:
        self.header = Path(shutil.copy(ROOT / "include/ferrule.h", directory))
        self.library = Path(shutil.copy(LIBRARY, directory))
        self.baseline = Path(shutil.copy(BASELINE, directory))

    def edit(self, old: str, new: str) -> None:
        text = self.header.read_text()
        assert old in text
        self.header.write_text(text.replace(old, new))

    def relink(self, exports: set[str], soname: str = SONAME) -> None:
        source = self.library.with_name("exports.c")
        source.write_text("".join(f"void {name}(void) {{}}\n" for name in exports))
        run("cc", "-shared", f"-Wl,-soname,{soname}", source, "-o", self.library)

    def check(self, *options: str) -> str:
        files = (self.header, self.library, self.baseline)
        return run(sys.executable, "-m", "abi", *options, *files, PYTHONPATH=ROOT / "packaging")

    def assert_breaks(self, culprit: str) -> None:
        for options in ([], ["--record"]):
            with pytest.raises(CommandFailed, match=f"(?s)This breaks {SONAME}.*{culprit}"):
                self.check(*options)
        assert self.baseline.read_text() == BASELINE.read_text()

    def assert_needs_recording(self, addition: str) -> None:
        with pytest.raises(CommandFailed, match=f"(?s)make abi-baseline.*{addition}"):
            self.check()
        self.check("--record")
        assert "equals its baseline" in self.check()


@pytest.fixture
def release(tmp_path: Path) -> Release:
    return Release(tmp_path)


BREAKS = {
    "removed function": ("int ferrule_last_errno(void);", "", "ferrule_last_errno is gone"),
    "result": ("int ferrule_last_errno(", "long ferrule_last_errno(", "ferrule_last_errno was"),
    "parameter": ("ferrule_last_errno(void)", "ferrule_last_errno(int)", "ferrule_last_errno was"),
    "callback": ("(*ferrule_task_fn)(void *user)", "(*ferrule_task_fn)(int, void *)", "ferrule_task_fn was"),
    "callback field": ("size_t (*decode)(", "int (*decode)(", "ferrule_handler.decode was"),
    "alias": ("typedef int32_t ferrule_status;", "typedef uint32_t ferrule_status;", "ferrule_status was"),
    "constant": ("FERRULE_ERROR_CLOSED -3", "FERRULE_ERROR_CLOSED -33", "FERRULE_ERROR_CLOSED was"),
    "wide constant": (
        "FERRULE_FOREVER UINT64_MAX",
        "FERRULE_FOREVER (UINT64_MAX - 1)",
        "FERRULE_FOREVER was",
    ),
    "removed constant": ("#define FERRULE_LEAKS_OFF 0", "", "FERRULE_LEAKS_OFF is gone"),
    "array": ("char host[256];", "char host[255];", "ferrule_address.host was"),
    "moved field": ("uint64_t loops;", "uint64_t first; uint64_t loops;", "ferrule_engine_options.loops was"),
    "fixed struct grows": ("} ferrule_bytes;", "size_t more; } ferrule_bytes;", "struct ferrule_bytes was"),
    "field in padding": ("bool on_caller_thread;", "bool on_caller_thread; bool more;", "more is new"),
}


@pytest.mark.parametrize(("old", "new", "culprit"), BREAKS.values(), ids=BREAKS)
def test_a_break_fails_and_cannot_be_recorded(release: Release, old: str, new: str, culprit: str) -> None:
    release.edit(old, new)
    release.assert_breaks(culprit)


def test_a_lost_symbol_is_a_break_unless_the_soname_changes(release: Release) -> None:
    exports = elf.exports(LIBRARY) - {"ferrule_version"}
    release.relink(exports)
    release.assert_breaks("symbol ferrule_version is gone")
    release.relink(exports, soname="libferrule.so.999")
    release.assert_needs_recording("soname")


def test_additions_must_be_recorded(release: Release) -> None:
    release.edit("} ferrule_handler;", "ferrule_ctx_fn on_more; } ferrule_handler;")
    release.assert_needs_recording("ferrule_handler.on_more")
    release.edit("int ferrule_last_errno(void);", "int ferrule_last_errno(void); void ferrule_more(void);")
    release.relink(elf.exports(LIBRARY) | {"ferrule_more"})
    release.assert_needs_recording("symbol ferrule_more")


def test_the_values_of_an_enum_are_held(release: Release) -> None:
    release.edit("} ferrule_bytes;", "} ferrule_bytes; typedef enum { FERRULE_A, FERRULE_B } ferrule_letter;")
    release.assert_needs_recording("FERRULE_B")
    release.edit("FERRULE_A, FERRULE_B", "FERRULE_B, FERRULE_A")
    with pytest.raises(CommandFailed, match="constant FERRULE_A was `0"):
        release.check()


def test_parameter_names_and_the_version_are_free(release: Release) -> None:
    release.edit("void *user,", "void *cookie,")
    release.edit('#define FERRULE_VERSION "', '#define FERRULE_VERSION "9')
    assert "equals its baseline" in release.check()
