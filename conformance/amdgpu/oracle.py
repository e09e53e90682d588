"""What LLVM 22 and unkern make of single AMD instructions."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from conformance.support.tools import UNKERN, run

WORD = 20  # bytes: the longest instruction
CELL = 48  # a word, and zeros in which a disassembler gets back in step
LINE = re.compile(r"^\s*(\S.*?) *// ([0-9A-Fa-f]+):((?: [0-9A-Fa-f]{8})+)(.*)$", re.M)
COMPLAINT = re.compile(r"^\.|/\*|invalid_|<")
QUICK_CRASH = {"LLVM_DISABLE_SYMBOLIZATION": "1"}


@dataclass(frozen=True)
class Line:
    text: str
    size: int


CRASH = Line("", 0)


def read_cells(listing: bytes) -> dict[int, Line | None]:
    """The first instruction of each cell; None where it is raw, or LLVM complains of it."""
    cells: dict[int, Line | None] = {}
    for text, address, dwords, rest in LINE.findall(listing.decode(errors="replace")):
        cell, offset = divmod(int(address, 16), CELL)
        if offset == 0:
            is_clean = not COMPLAINT.search(text) and ";" not in rest
            cells[cell] = Line(text, len(dwords) // 9 * 4) if is_clean else None
    return cells


def in_cells(words: list[bytes]) -> bytes:
    return b"".join(word.ljust(CELL, b"\0") for word in words)


@dataclass(frozen=True)
class Target:
    """A processor, with `/64` behind it for wave64 where that is not usual."""

    name: str
    feature: str = ""  # one more for LLVM, such as +real-true16

    @property
    def processor(self) -> str:
        return self.name.removesuffix("/64")

    @property
    def llvm_options(self) -> list[str]:
        features = ["+wavefrontsize64" if self.name.endswith("/64") else "", self.feature]
        return [f"--mcpu={self.processor}", *(f"--mattr={one}" for one in features if one)]

    @property
    def llvm_mc(self) -> list[str]:
        return ["llvm-mc-22", "--triple=amdgcn-amd-amdhsa", *self.llvm_options]

    def unkern(self, command: str, *options: str, stdin: bytes) -> bytes:
        wave = ["--wave64"] if self.name.endswith("/64") else []
        arch = ["--raw", "--arch", self.processor, *wave]
        return run(UNKERN, command, *arch, *options, "-", "-o", "-", stdin=stdin)

    def ours(self, words: list[bytes], style: str) -> list[Line | None]:
        cells = read_cells(self.unkern("dis", "--hex", "--style", style, stdin=in_cells(words)))
        return [cells.get(i) for i in range(len(words))]

    def theirs(self, words: list[bytes]) -> list[Line | None]:
        """CRASH for a cell in which llvm-objdump crashes."""
        lines: list[Line | None] = []
        batch = len(words)
        while len(lines) < len(words):
            part = words[len(lines) : len(lines) + batch]
            cells, has_crashed = self.objdump(part)
            done = max(cells, default=-1) + 1 if has_crashed and len(part) > 1 else len(part)
            lines += [
                cells.get(i, CRASH if has_crashed and len(part) == 1 else None) for i in range(done)
            ]
            batch = min(len(part) // 2, 64) or len(words) if has_crashed else 2 * batch
        return lines

    def objdump(self, words: list[bytes]) -> tuple[dict[int, Line | None], bool]:
        with tempfile.TemporaryDirectory() as folder:
            cells, code = Path(folder) / "cells", Path(folder) / "cells.o"
            cells.write_bytes(in_cells(words))
            run(*self.llvm_mc, "--filetype=obj", "-o", code, stdin=f'.incbin "{cells}"'.encode())
            command = ["llvm-objdump-22", "-d", *self.llvm_options, str(code)]
            done = subprocess.run(command, capture_output=True, env={**os.environ, **QUICK_CRASH})
        return read_cells(done.stdout[: done.stdout.rfind(b"\n")]), done.returncode < 0

    def their_bytes(self, lines: list[str]) -> list[bytes | None]:
        """None for a line that llvm-mc refuses."""
        source = "".join(f'{line}\n.ident "next"\n' for line in lines).encode()
        output = run(*self.llvm_mc, "--show-encoding", stdin=source, accept=(0, 1)).decode()
        found = (re.search(r"encoding: \[([0-9a-fx,]*)\]", part) for part in output.split('"next"'))
        return [one and bytes(int(byte, 16) for byte in one[1].split(",")) for one in found][:-1]
