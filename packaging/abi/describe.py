"""The ABI as C sees it: types from the header, numbers from the compiler, symbols from the library."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pycparser import c_ast, c_generator, c_parser

import elf
from abi import Facts
from commands import run

CC = shlex.split(os.environ.get("CC", "cc"))

# The parser cannot read the system's headers, and only needs to know that these names are types.
STANDARD_TYPES = ["bool", "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"]
STANDARD_TYPES += [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]

# These change with each release, or have no value.
UNRECORDED_MACROS = re.compile(r"FERRULE_(H|VERSION(_MAJOR|_MINOR|_PATCH|_NUMBER)?)")

# A fact's name, and its text, in which each {C expression} stands for its value.
Template = tuple[str, str]


def describe(header: Path, library: Path) -> Facts:
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        (work / "alone.h").write_text(re.sub(r"(?m)^#include <.*", "", header.read_text()))
        templates = [*_declarations(work / "alone.h"), *_macros(work / "alone.h")]
        facts = _evaluate(templates, header, work)
    facts |= {f"symbol {name}": "exported" for name in elf.exports(library)}
    [facts["soname"]] = elf.dynamic_entries(library, "SONAME")
    return facts


def _declarations(header: Path) -> Iterator[Template]:
    source = f"typedef int {', '.join(STANDARD_TYPES)};" + run(*CC, "-E", "-P", "-D__attribute__(x)=", header)
    for node in c_parser.CParser().parse(source).ext[len(STANDARD_TYPES) :]:
        if isinstance(node, c_ast.FuncDef):
            continue  # An inline function is compiled into its caller.
        is_typedef = isinstance(node, c_ast.Typedef)
        body = node.type.type if isinstance(node.type, c_ast.TypeDecl) else node.type
        if isinstance(body, c_ast.Struct | c_ast.Union) and body.decls:
            yield from _layout(
                node.name if is_typedef else f"{type(body).__name__.lower()} {body.name}", body
            )
        elif isinstance(body, c_ast.Enum) and body.values:
            yield from (_constant(item.name) for item in body.values.enumerators)
            if is_typedef:
                yield f"enum {node.name}", f"size {{sizeof({node.name})}}"
        elif node.name:
            yield f"{'typedef' if is_typedef else 'declaration'} {node.name}", _spelling(node.type)


def _layout(name: str, body: Any) -> Iterator[Template]:
    growth = "growable" if body.decls[0].name == "size" else "fixed"
    yield f"struct {name}", f"size {{sizeof({name})}}, align {{_Alignof({name})}}, {growth}"
    for field in body.decls:
        yield (
            f"field {name}.{field.name}",
            f"offset {{offsetof({name}, {field.name})}}, {_spelling(field.type)}",
        )


def _macros(header: Path) -> Iterator[Template]:
    definitions = run(*CC, "-E", "-dM", header)
    for name, parameters, value in re.findall(r"(?m)^#define (FERRULE_\w+)(\(.*?\))? ?(.*)", definitions):
        if UNRECORDED_MACROS.fullmatch(name):
            continue
        if parameters or not value or '"' in value or "{" in value:
            yield f"macro {name}", f"{parameters} {value}".strip()
        else:
            yield _constant(name)


def _constant(name: str) -> Template:
    return f"constant {name}", f"{{{name}}}, size {{sizeof({name})}}"


def _spelling(declarator: Any) -> str:
    """A type without the names of its parameters, which no caller depends on."""

    def forget_names(node: Any) -> None:
        if isinstance(node, c_ast.TypeDecl):
            node.declname = None
        for child in node:
            forget_names(child)

    forget_names(declarator)
    text = c_generator.CGenerator().visit(c_ast.Typename(None, [], None, declarator))
    return re.sub(r" (?=[,)])", "", " ".join(text.split()))


def _evaluate(templates: list[Template], header: Path, work: Path) -> Facts:
    placeholder = re.compile(r"\{(\w+|(?:sizeof|_Alignof|offsetof)\(.*?\))\}")
    expressions = sorted({found for _, text in templates for found in placeholder.findall(text)})
    # A long double holds every 64-bit integer, signed or not.
    prints = "".join(f'printf("%.21Lg\\n", (long double)({expression}));\n' for expression in expressions)
    (work / "probe.c").write_text(f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n")
    run(*CC, "-std=c11", "-include", header.resolve(), "probe.c", "-o", "probe", cwd=work)
    values = dict(zip(expressions, run(work / "probe").split(), strict=True))
    return {name: placeholder.sub(lambda found: values[found[1]], text) for name, text in templates}
