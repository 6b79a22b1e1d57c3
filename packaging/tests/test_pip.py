"""Each way to install the Python package, into a fresh environment outside the checkout.

Every interpreter needs a build of its own, so each of them takes one of the ways.
"""

import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import dist
import elf
import interpreters
from commands import ROOT, run
from needs import need_program, need_python
from trial import Environment, snippet

PROFILE = "dev"
TARGET_DIR = dist.TARGET_DIR.with_name("pip")
STALE_MODULE = "python/ferrule/_native.cpython-39-x86_64-linux-gnu.so"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The working tree as a repository of its own, with what an earlier build left behind."""
    need_program("git", "git")
    copy = tmp_path_factory.mktemp("checkout") / "ferrule"
    # What other targets may be writing meanwhile is left out.
    made = (".git", ".venv", "build", "dist", "target", "PKG-INFO", "__pycache__", ".*_cache", "*.so")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(*made))
    (copy / STALE_MODULE).write_text("stale")
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], ["commit", "--message=Snapshot"]):
        run(*git, *command, cwd=copy, GIT_CONFIG_GLOBAL="/dev/null")
    # Cargo goes by file times, which in these copies say nothing about what it built last time.
    run(
        "cargo", "clean", f"--profile={PROFILE}", "-pferrule", "-pferrule-python", CARGO_TARGET_DIR=TARGET_DIR
    )
    return copy


@pytest.fixture(scope="module")
def sdist(checkout: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return dist.build_sdist(checkout, tmp_path_factory.mktemp("sdist"))


def package_files(checkout: Path) -> set[str]:
    return set(run("git", "ls-files", "ferrule", cwd=checkout / "python").split())


def assert_only_the_package(files: set[str], checkout: Path) -> None:
    [module] = {name for name in files if ".dist-info/" not in name} ^ package_files(checkout)
    assert module.startswith("ferrule/_native.cpython-31") and module.endswith(".so")


@pytest.mark.parametrize(
    ("version", "way"),
    [
        (interpreters.OLDEST, "pip install ."),
        (interpreters.NEWEST, "pip install git+"),
        (interpreters.FREE_THREADED, "pip install dist/"),
    ],
    ids=["oldest-directory", "newest-git", "free_threaded-sdist"],
)
def test_a_source_install_passes_the_suite(
    checkout: Path, sdist: Path, tmp_path: Path, version: str, way: str
) -> None:
    environment = Environment(need_python(version), tmp_path)
    (checkout / "dist").mkdir(exist_ok=True)
    shutil.copy(sdist, checkout / "dist")
    [line] = [line for line in snippet("pip install").splitlines() if line.startswith(way)]
    requirement = run("sh", "-c", line.replace("pip install", "printf %s"), cwd=checkout)
    environment.install(
        "--no-cache-dir",
        requirement,
        cwd=checkout,
        CARGO_TARGET_DIR=TARGET_DIR,
        MATURIN_PEP517_ARGS=f"--profile={PROFILE}",
    )
    [record] = tmp_path.glob("venv/lib/python*/site-packages/ferrule-*.dist-info/RECORD")
    assert_only_the_package({line.partition(",")[0] for line in record.read_text().splitlines()}, checkout)
    environment.check_readme_example()

    if version == interpreters.FREE_THREADED:
        has_gil = run(
            environment.python, "-c", "import ferrule, sys; print(sys._is_gil_enabled())", cwd=tmp_path
        )
        assert has_gil == "False\n"
    environment.install("--group", "test")
    run(environment.python, "-m", "pytest", "-q", cwd=checkout, FERRULE_LEAK_TRACKING="every")


def test_the_sdist_is_the_whole_repository(checkout: Path, sdist: Path) -> None:
    with tarfile.open(sdist) as archive:
        files = {name.partition("/")[2] for name in archive.getnames()}
    assert files == {*run("git", "ls-files", cwd=checkout).split(), "PKG-INFO"}


def test_the_sdist_installs_the_c_library(sdist: Path, tmp_path: Path) -> None:
    source = dist.unpack_source(sdist, tmp_path)
    run(
        "make",
        "install",
        f"PROFILE={PROFILE}",
        f"PREFIX={tmp_path}/usr",
        cwd=source,
        CARGO_TARGET_DIR=TARGET_DIR,
    )
    assert "ferrule_version" in elf.exports(tmp_path / "usr/lib/libferrule.a")


def test_a_manylinux_wheel(checkout: Path, sdist: Path, tmp_path_factory: pytest.TempPathFactory) -> None:
    python, new_directory = Path(sys.executable), tmp_path_factory.mktemp
    source = dist.unpack_source(sdist, new_directory("source"))
    wheel = dist.build_wheel(source, new_directory("wheel"), python, PROFILE)
    assert dist.MANYLINUX in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        files = set(archive.namelist())
        licences = {Path(name).name: archive.read(name) for name in files if "/licenses/" in name}
    assert_only_the_package(files, checkout)
    assert licences.keys() == {"LICENSE-APACHE", "LICENSE-MIT", "LICENSE-THIRD-PARTY"}
    assert b"==== mio " in licences["LICENSE-THIRD-PARTY"]
    dist.check_wheel(wheel, python, new_directory("trial"))


def test_a_binary_that_needs_a_newer_glibc_is_refused(tmp_path: Path) -> None:
    (tmp_path / "new.c").write_text("#include <sys/random.h>\nvoid fill(char *b) { getrandom(b, 1, 0); }\n")
    run("cc", "-shared", "-fPIC", "new.c", "-o", "new.so", cwd=tmp_path)
    with pytest.raises(dist.GlibcTooNew, match=r"needs glibc 2\.25"):
        dist.check_glibc(tmp_path / "new.so")


def test_a_missing_interpreter_is_skipped_by_name_but_fails_in_ci(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", "")
    for ci, outcome in (("", pytest.skip.Exception), ("true", pytest.fail.Exception)):
        monkeypatch.setenv("CI", ci)
        with pytest.raises(outcome, match=r"install python3\.99 .* python=3\.99"):
            need_python("3.99")
