"""What a test does without a tool: it is skipped by name, except in CI, where it fails."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

import pytest

import interpreters


def missing(advice: str) -> NoReturn:
    if os.environ.get("CI") == "true":
        pytest.fail(advice)
    pytest.skip(f"{os.environ['PYTEST_CURRENT_TEST'].split()[0]}: {advice}")


def need_program(program: str, package: str) -> None:
    if not shutil.which(program):
        missing(f"install the package {package}")


def need_python(version: str) -> Path:
    try:
        return interpreters.find(version)
    except interpreters.MissingInterpreter as error:
        missing(str(error))
