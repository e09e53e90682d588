"""Gives tinygrad's emulator the three instructions on the program counter, which it lacks."""

import ctypes
from functools import partial
from types import SimpleNamespace
from typing import Any

READS, WRITES = ("S_GETPC_B64", "S_SWAPPC_B64"), ("S_SETPC_B64", "S_SWAPPC_B64")
SIZE = 4


def execute(counter: int, name: str, word: int, sgprs: ctypes.c_uint64) -> None:
    pc, source, result = (
        ctypes.c_uint64.from_address(sgprs.value + 4 * index)
        for index in (counter, word & 0xFF, word >> 16 & 0x7F)
    )
    behind = pc.value + SIZE
    pc.value = source.value if name in WRITES else behind
    if name in READS:
        result.value = behind


def teach(emulator: Any) -> None:
    decode_others = emulator._decode_at

    def decode(pc: int, arch: str) -> Any:
        instruction = emulator.decode_inst(ctypes.string_at(pc, 16), arch)
        name = getattr(getattr(instruction, "op", None), "name", "")
        if name not in READS + WRITES:
            return decode_others(pc, arch)
        word = ctypes.c_uint32.from_address(pc).value
        takes_sgprs = SimpleNamespace(arg=SimpleNamespace(globals=[0]))
        runner = SimpleNamespace(fxn=partial(execute, emulator.PC_LO_IDX, name, word))
        return (takes_sgprs, runner), instruction

    emulator._decode_at = decode
