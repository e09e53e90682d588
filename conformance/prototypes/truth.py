"""Where a function's arguments go, as clang lowers its declaration for x86-64."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conformance.support.tools import run

INTEGER_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
VECTOR_REGISTERS = tuple(f"xmm{n}" for n in range(8))


@dataclass
class Signature:
    """Classes are those of `unkern prototypes --json`."""

    returns: str
    is_sure: bool = False  # it was recovered with high confidence
    classes: dict[str, str] = field(default_factory=dict)  # by location
    integers: int = 0
    vectors: int = 0
    stack: int = 0

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.integers, self.vectors, self.stack

    def place(self, kind: str, size: int = 8, alignment: int = 8, on_stack: bool = False) -> None:
        if kind in ("int", "pointer") and self.integers < len(INTEGER_REGISTERS):
            self.add(INTEGER_REGISTERS[self.integers], kind, size)
        elif kind == "float" and self.vectors < len(VECTOR_REGISTERS) and not on_stack:
            self.add(VECTOR_REGISTERS[self.vectors], kind, size)
        else:
            self.add(f"stack+{round_up(self.stack, alignment)}", kind, size)

    def add(self, location: str, kind: str, size: int) -> None:
        self.classes[location] = kind
        if location in INTEGER_REGISTERS:
            self.integers = max(self.integers, INTEGER_REGISTERS.index(location) + 1)
        elif location in VECTOR_REGISTERS:
            self.vectors = max(self.vectors, VECTOR_REGISTERS.index(location) + 1)
        else:
            end = int(location.removeprefix("stack+")) + size
            self.stack = max(self.stack, round_up(end, 8))


def round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def exports(library: Path) -> set[str]:
    lines = run("nm", "--dynamic", "--defined-only", library).decode().splitlines()
    return {name.split("@@")[0] for _, kind, name in map(str.split, lines) if kind in "TWi"}


def declared(
    headers: Iterable[str], options: Sequence[str], names: set[str]
) -> dict[str, Signature]:
    """Of those `names` that the headers declare."""
    source = "".join(f"#include <{header}>\n" for header in headers)
    clang = ["clang", "-w", "-x", "c", "-", "-fno-builtin", *options]
    tree = run(*clang, "-fsyntax-only", "-Xclang", "-ast-dump", stdin=source.encode()).decode()
    found = sorted(names & set(re.findall(r"^[|`]-FunctionDecl [^']* (\w+) '", tree, re.MULTILINE)))
    source += "".join(f"#undef {name}\nvoid* taken_{name} = {name};\n" for name in found)
    module = run(*clang, "-S", "-emit-llvm", "-o", "-", stdin=source.encode()).decode()
    sizes = _struct_sizes(module)
    pattern = r"^declare (.*?) @(\w+)\((.*)\)"
    return {
        name: _lower(result, _split(parameters), sizes)
        for result, name, parameters in re.findall(pattern, module, re.MULTILINE)
        if name in names
    }


def _struct_sizes(module: str) -> dict[str, int]:
    """Has clang work out the size of each struct that is passed by value."""
    structs = sorted(set(re.findall(r"byval\((%[^)]+)\)", module)))
    text = "\n".join(re.findall(r"^(?:target|%).*", module, re.MULTILINE)) + "\n"
    text += "".join(
        f"@s{i} = global {struct} zeroinitializer\n" for i, struct in enumerate(structs)
    )
    assembly = run("clang", "-w", "-x", "ir", "-", "-S", "-o", "-", stdin=text.encode()).decode()
    return {
        structs[int(i)]: int(size) for i, size in re.findall(r"\.size\s+s(\d+), (\d+)", assembly)
    }


def _split(parameters: str) -> list[str]:
    """Drops what is in brackets, such as a callback's own parameters, but for a struct's name."""
    parameters = re.sub(r"byval\((%[^)]+)\)", r"byval=\1", parameters)
    while (shorter := re.sub(r"\([^()]*\)|\{[^{}]*\}", "", parameters)) != parameters:
        parameters = shorter
    return [text for text in parameters.split(", ") if text not in ("", "...")]


def _class_of(text: str) -> str:
    if "*" in text or "ptr" in text.split():
        return "pointer"
    if re.search(r"\bi\d+\b", text) and "<" not in text:
        return "int"
    return "void" if text.endswith("void") else "float"


def _lower(result: str, parameters: list[str], sizes: dict[str, int]) -> Signature:
    in_memory = any("sret" in text.split() for text in parameters)
    is_pair_with_integer = result.endswith("}") and re.search(r"\bi\d+\b|\*|ptr", result)
    signature = Signature(
        "memory" if in_memory else "int" if is_pair_with_integer else _class_of(result)
    )
    for text in parameters:
        if struct := re.search(r"byval=(\S+) align (\d+)", text):
            signature.place("memory", sizes[struct[1]], max(8, int(struct[2])))
        elif "*" not in text and "fp80" in text:
            signature.place("float", 16, 16, on_stack=True)
        else:
            signature.place(_class_of(text))
    return signature
