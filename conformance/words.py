"""Instruction words, as integers, and ways to make some that no compiler wrote."""

import random
from collections import defaultdict
from collections.abc import Iterable

SIZE = 16
BITS = 8 * SIZE
OPCODE = 0xFFF
UNIFORM = 1 << 91  # an opcode bit that stands apart from the rest


def pack(words: Iterable[int]) -> bytes:
    return b"".join(word.to_bytes(SIZE, "little") for word in words)


def unpack(code: bytes) -> list[int]:
    return [int.from_bytes(code[at : at + SIZE], "little") for at in range(0, len(code), SIZE)]


class Mutator:
    def __init__(self, compiled: Iterable[int], seed: str) -> None:
        by_opcode = defaultdict(list)
        for word in sorted(set(compiled)):
            by_opcode[word & (OPCODE | UNIFORM)].append(word)
        self.groups = list(by_opcode.values())
        self.random = random.Random(seed)

    def compiled(self) -> int:
        """Every opcode is as likely as any other, or IMAD and FFMA would crowd out the rare."""
        if not self.groups:
            return self.random.getrandbits(BITS)
        return self.random.choice(self.random.choice(self.groups))

    def flipped(self) -> int:
        bits = self.random.sample(range(BITS), self.random.randint(1, 4))
        return self.compiled() ^ sum(1 << bit for bit in bits)

    def sweep(self) -> list[int]:
        """Every opcode value, once in a compiled word and once among random bits."""
        return [
            rest & ~(OPCODE | UNIFORM) | opcode | uniform
            for opcode in range(OPCODE + 1)
            for uniform in (0, UNIFORM)
            for rest in (self.compiled(), self.random.getrandbits(BITS))
        ]
