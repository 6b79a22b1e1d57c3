"""Finds each supported CPython: on PATH, in pyenv, or else from conda-forge into build/pythons."""

import os
import shutil
from pathlib import Path

from commands import ROOT, CommandFailed, run

OLDEST, NEWEST, FREE_THREADED = "3.10", "3.14", "3.14t"
SUPPORTED = [OLDEST, "3.11", "3.12", "3.13", NEWEST, FREE_THREADED]

PRINT_VERSION = """
import sys, sysconfig
suffix = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
print(sys.implementation.name, "%d.%d" % sys.version_info[:2] + suffix)
"""


class MissingInterpreter(Exception):
    pass


def find(version: str) -> Path:
    name = f"python{version}"
    own_prefix = ROOT / "build/pythons" / version
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [Path(directory, name).absolute() for directory in os.get_exec_path()]
    candidates += [*sorted(pyenv.glob(f"versions/*/bin/{name}")), own_prefix / "bin/python"]
    for candidate in candidates:
        # A shim's meaning depends on the working directory, and what it stands for is listed anyway.
        if candidate.parent != pyenv / "shims" and _is_version(candidate, version):
            return candidate
    return _download(version, own_prefix)


def _is_version(python: Path, version: str) -> bool:
    try:
        return run(python, "-c", PRINT_VERSION).split() == ["cpython", version]
    except (OSError, CommandFailed):
        return False


def _download(version: str, prefix: Path) -> Path:
    package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
    # Without this the solver may pick a free-threaded build.
    abi = [] if version.endswith("t") else [f"python_abi={version}=*_cp{version.replace('.', '')}"]
    advice = f"install python{version} on PATH or in pyenv, or micromamba to get conda-forge's {package}"
    if not shutil.which("micromamba"):
        raise MissingInterpreter(advice)
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            prefix,
            "--override-channels",
            "-c",
            "conda-forge",
            package,
            *abi,
        )
    except CommandFailed as error:
        raise MissingInterpreter(f"{advice}\n{error}") from None
    return prefix / "bin/python"
