"""Reads a cubin's code without unkern's help."""

import struct
from pathlib import Path

HEADER = struct.Struct("<40xQ12xHH")  # offset and number of the section headers, index of the names
SECTION = struct.Struct("<I20xQQI20x")  # name, offset, size, link
IN_FIRST_SECTION = 0xFFFF


def code(cubin: Path) -> bytes:
    """All of its kernels, end to end."""
    data = cubin.read_bytes()
    table, count, names = HEADER.unpack_from(data)
    _, _, large_count, large_names = SECTION.unpack_from(data, table)
    sections = list(
        SECTION.iter_unpack(data[table : table + (count or large_count) * SECTION.size])
    )
    _, strings, _, _ = sections[large_names if names == IN_FIRST_SECTION else names]
    return b"".join(
        data[offset : offset + size]
        for name, offset, size, _ in sections
        if data.startswith(b".text.", strings + name)
    )
