"""Reads a cubin or a code object without unkern's help."""

import struct
from pathlib import Path

HEADER = struct.Struct("<40xQ12xHH")  # offset and number of the section headers, index of the names
SECTION = struct.Struct("<I20xQQI20x")  # name, offset, size, link
SYMBOL = struct.Struct("<4xB3xQQ")  # type and binding, value, size
RELA = struct.Struct("<QIIq")  # offset, type, symbol, addend
IN_FIRST_SECTION = 0xFFFF
FUNCTION = 2


def sections(cubin: Path, prefix: str) -> list[bytes]:
    """The contents of those whose names start so."""
    data = cubin.read_bytes()
    table, count, names = HEADER.unpack_from(data)
    _, _, large_count, large_names = SECTION.unpack_from(data, table)
    headers = list(SECTION.iter_unpack(data[table : table + (count or large_count) * SECTION.size]))
    _, strings, _, _ = headers[large_names if names == IN_FIRST_SECTION else names]
    return [
        data[offset : offset + size]
        for name, offset, size, _ in headers
        if data.startswith(prefix.encode(), strings + name)
    ]


def code(cubin: Path) -> bytes:
    """All of its kernels, end to end."""
    return b"".join(sections(cubin, ".text."))


def functions(cubin: Path) -> list[tuple[int, int]]:
    """The value and size of each function's symbol."""
    symbols = SYMBOL.iter_unpack(sections(cubin, ".symtab")[0])
    return [(value, size) for info, value, size in symbols if info & 15 == FUNCTION]


def code_addends(cubin: Path) -> list[tuple[int, int]]:
    """The offset and addend of each relocation in code that reaches into a function."""
    types = [info & 15 for info, _, _ in SYMBOL.iter_unpack(sections(cubin, ".symtab")[0])]
    relocations = RELA.iter_unpack(b"".join(sections(cubin, ".rela.text.")))
    return [
        (at, addend)
        for at, _, symbol, addend in relocations
        if addend and types[symbol] == FUNCTION
    ]
