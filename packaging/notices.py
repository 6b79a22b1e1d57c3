"""Gathers the licences of the crates that the binaries contain, which must travel with them."""

import json
import re
from pathlib import Path

from commands import run

LICENCE_FILE = re.compile(r"LICEN[CS]E|COPYING|COPYRIGHT|NOTICE", re.IGNORECASE)
INTRODUCTION = "Ferrule's binaries draw on Rust's standard library (MIT OR Apache-2.0) and these crates.\n"


def third_party_notices(source: Path, target: str) -> str:
    selection = ("--workspace", "--edges=normal,no-proc-macro", f"--target={target}")
    tree = run("cargo", "tree", "--locked", "--prefix=none", *selection, cwd=source)
    linked = set(re.findall(r"(?m)^(\S+) v(\S+)", tree))
    metadata = run(
        "cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={target}", cwd=source
    )

    sections = [INTRODUCTION]
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] and (crate["name"], crate["version"]) in linked:
            sections.append(f"==== {crate['name']} {crate['version']}: {crate['license']} ====\n")
            sections += licences_in(Path(crate["manifest_path"]).parent)
    return "\n".join(sections)


def licences_in(crate: Path) -> list[str]:
    """At any depth, since a crate may carry another project's code, as aws-lc-sys does."""
    files = (file for file in sorted(crate.rglob("*")) if LICENCE_FILE.match(file.name) and file.is_file())
    texts = list(dict.fromkeys(file.read_text() for file in files))
    if not texts:
        raise SystemExit(f"{crate.name} has no licence file to pass on")
    return texts
