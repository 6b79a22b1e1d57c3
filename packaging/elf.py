"""What an ELF file offers and needs, as binutils report it."""

import re
from pathlib import Path

from commands import run


def exports(library: Path) -> set[str]:
    table = "--extern-only" if library.suffix == ".a" else "--dynamic"
    listing = run("nm", table, "--defined-only", library)
    return set(re.findall(r"^[0-9a-f]+ \w (\S+)$", listing, re.MULTILINE))


def dynamic_entries(binary: Path, tag: str) -> list[str]:
    """The values of a tag such as NEEDED or SONAME."""
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "--dynamic", binary))


def newest_glibc(binary: Path) -> tuple[int, ...]:
    """The newest glibc release whose symbols it asks for."""
    releases = re.findall(r"GLIBC_([\d.]+)", run("readelf", "--version-info", binary))
    return max(tuple(map(int, release.split("."))) for release in releases)
