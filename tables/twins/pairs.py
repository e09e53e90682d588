"""Pairs sm_30 words with sm_35 instructions, where a stretch of both has the same registers."""

import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

ANCHOR = 3  # instructions in a row
LONG_STRETCH = 24  # within one, a pair has the weight to be believed alone
LEAST_WEIGHT = 3
NOT_ON_SM_30 = re.compile(r"\b(LDG|SHF)\b")
UNGUARDED = re.compile(r"SSY|PBK|PCNT|J?CAL|PRET")
BRANCH = re.compile(r"\b(BRA|SSY|PBK|PCNT|CAL|PRET)\b")
VALUE = re.compile(r"(?<![\w.])(?:RZ|[RP]\d+\b|-?0x[0-9a-f]+|-?\d[\d.]*(?:e[-+]\d+)?(?!\w))")

OPCODE = 0xFC0000000000000F
FLOW = 7  # in the lowest four bits
GUARD, TWIN_GUARD = 10, 18

Place = tuple[int, int]  # the first bit, and the width


class Line(NamedTuple):
    address: int
    word: int
    text: str


class Pair(NamedTuple):
    line: Line
    twin: int  # the sm_35 word
    weight: int
    bare: Line  # without its guard, and with a distance for a target

    places: tuple[Place | None, ...] = ()  # of those values whose place is beyond doubt
    shape: int = 0  # the word without its values

    def values(self) -> list[str]:
        return VALUE.findall(self.bare.text)

    def mnemonic(self) -> str:
        return re.split(r"[. ]", self.bare.text)[0]

    def kind(self) -> tuple[int, str]:
        """Pairs of one kind keep their values in the same places."""
        sorts = VALUE.sub(
            lambda m: m[0][0] if m[0][0] in "RP" else "x" * ("x" in m[0]), self.bare.text
        )
        return self.bare.word & OPCODE, self.mnemonic() + re.sub(r"^\S+|\.\w+|[-|!~]", "", sorts)


def kernels(unkern: str, library: str, arch: str) -> Iterator[tuple[str, list[Line]]]:
    """With a table that knows nothing, sm_30 comes out as bare words."""
    command = [unkern, "dis", library, "--arch", arch, "--style", "bin2asm", "--hex", "-j1"]
    if arch == "sm_30":
        command += ["--table", "/dev/stdin"]
    blank = "unkern-table 1\narch sm_30\nopcode-bits 0\nend\n"
    text = subprocess.run(command, input=blank, text=True, stdout=subprocess.PIPE).stdout
    for kernel in text.split("//Name: ")[1:]:
        name, *lines = kernel.splitlines()
        code = enumerate(line for line in lines if not line.startswith("//"))
        yield name, [Line(8 * i, int(line[:16], 16), line[18:-1]) for i, line in code if i % 8]


def stretches(old: list[int], new: list[int]) -> Iterator[tuple[int, int, int]]:
    """Where each starts in both, and its length. Within one, the first register will do, and
    one odd instruction does not end it."""
    places = defaultdict(list)
    for j in range(len(new) - ANCHOR):
        places[tuple(new[j : j + ANCHOR])].append(j)
    i = shift = done = 0
    while i < len(old) - ANCHOR:
        key = tuple(old[i : i + ANCHOR])
        if len(set(key)) < ANCHOR or key not in places:
            i += 1
            continue
        shift = min((abs(j - i - shift), j - i) for j in places[key])[1]
        end = i + ANCHOR
        while end < min(len(old), len(new) - shift) and (
            (old[end] ^ new[end + shift]) & 0x3F == 0
            or old[end + 1 : end + 3] == new[end + shift + 1 : end + shift + 3]
        ):
            end += 1
        start = i
        while (
            start > max(0, -shift, done) and (old[start - 1] ^ new[start + shift - 1]) & 0x3F == 0
        ):
            start -= 1
        yield start, start + shift, end - start
        i = done = end
    yield len(old) - 1, len(new) - 1, min(1, len(old), len(new))  # the padding


def pair(old: Line, new: Line, weight: int) -> Pair | None:
    guard, _, text = new.text.partition(" ") if new.text[0] == "@" else ("", "", new.text)
    has_guard = not UNGUARDED.match(text)
    if NOT_ON_SM_30.search(text) or (
        has_guard and old.word >> GUARD & 15 != new.word >> TWIN_GUARD & 15
    ):
        return None
    shown, word = new.text, old.word & ~(15 << GUARD) | 7 << GUARD if guard else old.word
    if BRANCH.search(text) and (target := re.search(r"0x\w+$", text)):
        distance = int(target[0], 16) - new.address - 8
        text = f"{text[: target.start()]}{distance:#x}"
        shown = f"{guard} {text[: target.start()]}{old.address + 8 + distance:#x}".lstrip()
    return Pair(Line(old.address, old.word, shown), new.word, weight, Line(0, word, text))


def pairs_of(unkern: str, library: str) -> list[Pair]:
    twins = dict(kernels(unkern, library, "sm_35"))
    found: dict[tuple[int, str, int], tuple[Line, Line]] = {}
    weights: Counter[tuple[int, str, int]] = Counter()
    for name, old in kernels(unkern, library, "sm_30"):
        new = twins.get(name, [])
        # The two registers that nearly every instruction starts with.
        keys = [line.word >> 14 & 0xFFF for line in old]
        twin_keys = [line.word >> 2 & 0x3F | line.word >> 4 & 0xFC0 for line in new]
        for i, j, length in stretches(keys, twin_keys):
            for a, b in zip(old[i : i + length], new[j : j + length], strict=True):
                # Twice, to show which numbers stay as they are at another address.
                key = (a.word, b.text, a.address & 8 if "[" not in b.text else 0)
                found[key] = a, b
                weights[key] += LEAST_WEIGHT if length >= LONG_STRETCH else 1
    return [each for key, lines in found.items() if (each := pair(*lines, weights[key]))]
