"""Runs the programs that packaging is made of."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# An outer make's settings, and whatever would let Python import from somewhere else.
NOT_INHERITED = {"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX"}


class CommandFailed(Exception):
    pass


def run(*command: str | Path, cwd: Path = ROOT, **variables: str | Path) -> str:
    """Returns the standard output of a command that has `variables` added to its environment."""
    environment = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    environment |= {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode:
        line = shlex.join(map(str, command))
        raise CommandFailed(f"{line} ended with status {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stdout
