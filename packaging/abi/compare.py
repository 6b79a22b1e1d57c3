"""Decides which differences between two descriptions break programs that are already built."""

from abi import Facts


def breaks(old: Facts, new: Facts) -> list[str]:
    found = []
    for name, was in old.items():
        if name not in new:
            found.append(f"{name} is gone")
        elif new[name] != was and not _has_grown(was, new[name]):
            found.append(f"{name} was `{was}` and is `{new[name]}`")
    for name in sorted(new.keys() - old.keys()):
        kind, _, field = name.partition(" ")
        struct = old.get(f"struct {field.partition('.')[0]}")
        # Old programs leave padding uninitialised, so a new field may not lie in it.
        if kind == "field" and struct and _leading_number(new[name]) < _leading_number(struct):
            found.append(f"{name} is new, and lies within the old struct")
    return found


def _has_grown(was: str, now: str) -> bool:
    same_but_for_size = was.partition(",")[2] == now.partition(",")[2]
    return was.endswith(", growable") and same_but_for_size and _leading_number(now) > _leading_number(was)


def _leading_number(fact: str) -> int:
    """The 8 of "size 8, ..." or "offset 8, ..."."""
    return int(fact.partition(",")[0].split()[1])
