"""Instruction words, as integers, and ways to make some that no compiler wrote."""

import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from conformance.support.tools import sm_number


@dataclass(frozen=True)
class Layout:
    """A 64-bit word has its share of the control word before it from bit 64 on."""

    size: int
    opcode: int  # its bits
    bundle: int = 0
    share: tuple[int, int] = (0, 0)  # the first bit of the first, and the bits of each
    marker: int = 0
    padding: int = 0

    @staticmethod
    def of(arch: str) -> "Layout":
        return next(layout for first, layout in LAYOUTS.items() if sm_number(arch) >= first)

    @property
    def bits(self) -> int:
        return 8 * self.size + self.share[1]

    def address(self, index: int) -> int:
        return self.size * (index + index // self.bundle + 1 if self.bundle else index)

    def index(self, address: int) -> int:
        place = address // self.size
        return place - (place + self.bundle) // (self.bundle + 1) if self.bundle else place

    def padded(self, words: list[int]) -> list[int]:
        return words + [self.padding] * (-len(words) % max(self.bundle, 1))

    def pack(self, words: list[int]) -> bytes:
        if self.bundle:
            bare, words = self.padded(words), []
            for at in range(0, len(bare), self.bundle):
                own = bare[at : at + self.bundle]
                shares = (w >> 64 << self.share[0] + i * self.share[1] for i, w in enumerate(own))
                words += [self.marker | sum(shares), *(word % 2**64 for word in own)]
        return b"".join(word.to_bytes(self.size, "little") for word in words)

    def unpack(self, code: bytes) -> list[int]:
        starts = range(0, len(code), self.size)
        words = [int.from_bytes(code[at : at + self.size], "little") for at in starts]
        if not self.bundle:
            return words
        first, width = self.share
        return [
            word | (words[at - slot] >> first + (slot - 1) * width) % 2**width << 64
            for at, word in enumerate(words)
            if (slot := at % (self.bundle + 1))
        ]


# By the first sm of each generation.
LAYOUTS = {
    70: Layout(16, 0xFFF | 1 << 91),
    50: Layout(8, 0x1FFF << 51, 3, (0, 21), 0, 0x7E0_50B0000000070F00),
    32: Layout(8, 0x3FF << 54 | 3, 7, (2, 8), 0x08 << 56, 0x85800000001C3C02),
    30: Layout(8, 0x1FF << 55 | 15, 7, (4, 8), 0x20 << 56 | 7, 0x4000000000001DE4),
    0: Layout(8, 0x1FF << 55 | 15),
}


class Mutator:
    def __init__(self, layout: Layout, compiled: Iterable[int], seed: str) -> None:
        by_opcode = defaultdict(list)
        for word in sorted(set(compiled)):
            by_opcode[word & layout.opcode].append(word)
        self.layout = layout
        self.groups = list(by_opcode.values())
        self.random = random.Random(seed)

    def compiled(self) -> int:
        """Every opcode is as likely as any other, or IMAD and FFMA would crowd out the rare."""
        if not self.groups:
            return self.random.getrandbits(self.layout.bits)
        return self.random.choice(self.random.choice(self.groups))

    def flipped(self) -> int:
        bits = self.random.sample(range(self.layout.bits), self.random.randint(1, 4))
        return self.compiled() ^ sum(1 << bit for bit in bits)

    def sweep(self) -> list[int]:
        """Every opcode value, once in a compiled word and once among random bits."""
        mask, opcodes = self.layout.opcode, [0]
        for bit in reversed(range(self.layout.bits)):
            opcodes += [opcode | 1 << bit for opcode in opcodes if mask >> bit & 1]
        return [
            rest & ~mask | opcode
            for opcode in sorted(opcodes, key=lambda opcode: (opcode % 2**64, opcode))
            for rest in (self.compiled(), self.random.getrandbits(self.layout.bits))
        ]
