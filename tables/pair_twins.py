"""Writes a listing of sm_30 code, which no packaged disassembler reads.

Usage: pair_twins.py UNKERN LIBRARY... > LISTING

The libraries hold each kernel for sm_30 and for sm_35, and long stretches of the two are the same
instructions in another encoding. Such stretches are found by their registers. An sm_30 word then
gets the text of its twin if it holds that text's registers and numbers where other such words do,
and if the other pairs of its shape agree. That keeps out the places where the compiler chose
otherwise for the two.
"""

import re
import struct
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import NamedTuple

ANCHOR = 3  # instructions in a row
LONG_STRETCH = 24  # within one, a single pair is believed
LINES_PER_SHAPE = 150
NOT_ON_SM_30 = re.compile(r"\b(LDG|SHF)\b")
UNGUARDED = re.compile(r"SSY|PBK|PCNT|J?CAL|PRET")
BRANCH = re.compile(r"\b(BRA|SSY|PBK|PCNT|CAL|PRET)\b")
VALUE = re.compile(r"(?<![\w.])(?:RZ|[RP]\d+\b|-?0x[0-9a-f]+|-?\d[\d.]*(?:e[-+]\d+)?(?!\w))")

# Where sm_30 words keep things.
OPCODE = 0xFC0000000000000F
GUARD, NUMBER = 10, 26
REGISTERS = (14, 20, 26, 49, 43)
PREDICATES = (17, 14, 49, 20, 26, 54, 50, 8)

Place = tuple[int, int]  # the first bit, and the width


class Line(NamedTuple):
    address: int
    word: int
    text: str


class Pair(NamedTuple):
    line: Line
    is_sure: bool
    bare: Line  # without its guard, and with a distance for a target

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


@cache
def encodings(value: str) -> dict[Place, int]:
    """What an sm_30 word would have in each place that may hold the value."""
    if value[0] in "RP":
        width, places = (6, REGISTERS) if value[0] == "R" else (3, PREDICATES)
        return {(first, width): 63 if value == "RZ" else int(value[1:]) for first in places}
    if "x" in value:
        number = int(value, 16)
        wide = [(NUMBER, width) for width in (32, 24, 20, 16)]
        narrow = [(first, width) for width in (13, 8, 5, 4) for first in range(4, 56)]
        return {
            (first, width): number % (1 << width)
            for first, width in wide + narrow
            if -(first == NUMBER) << width - 1 <= number < 1 << width
        }
    contents = {(NUMBER, 20): int.from_bytes(struct.pack("<d", float(value)), "little") >> 44}
    if abs(float(value)) < 2.0**128:
        single = int.from_bytes(struct.pack("<f", float(value)), "little")
        contents |= {(NUMBER, 32): single, (NUMBER, -20): single >> 12}
    return contents


def holds(word: int, place: Place, value: str) -> bool:
    return word >> place[0] & (1 << abs(place[1])) - 1 == encodings(value).get(place)


def shapes(pairs: list[Pair]) -> Iterator[tuple[Pair, int, str]]:
    """Of pairs of one kind, those that have their values in the usual places; and their words and
    texts without them."""
    sample = [(each.bare.word, each.values()) for each in pairs[:: len(pairs) // 200 + 1]]
    places: list[Place | None] = []
    for column in range(len(sample[0][1])):
        votes = Counter(
            place
            for word, values in sample
            for place in encodings(values[column])
            if place not in places and holds(word, place, values[column])
        )
        # A number that hardly varies fits many places, and is left to the vote on its shape.
        is_fixed = len({values[column] for _, values in sample}) == 1
        places.append(None if is_fixed or not votes else votes.most_common(1)[0][0])

    for each in pairs:
        shape, kept = each.bare.word, []
        for place, value in zip(places, each.values(), strict=True):
            if place and not holds(each.bare.word, place, value):
                break
            is_taken = place is not None and value != "RZ"
            shape ^= encodings(value)[place] << place[0] & shape if place and is_taken else 0
            kept.append("#" if is_taken else value)
        else:
            yield each, shape, VALUE.sub("#", each.bare.text) + " ".join(kept)


def pair(old: Line, new: Line, is_sure: bool) -> Pair | None:
    guard, _, text = new.text.partition(" ") if new.text[0] == "@" else ("", "", new.text)
    has_guard = not UNGUARDED.match(text)
    if NOT_ON_SM_30.search(text) or (has_guard and old.word >> GUARD & 15 != new.word >> 18 & 15):
        return None
    shown, word = new.text, old.word & ~(15 << GUARD) | 7 << GUARD if guard else old.word
    if BRANCH.search(text) and (target := re.search(r"0x\w+$", text)):
        distance = int(target[0], 16) - new.address - 8
        text = f"{text[: target.start()]}{distance:#x}"
        shown = f"{guard} {text[: target.start()]}{old.address + 8 + distance:#x}".lstrip()
    return Pair(Line(old.address, old.word, shown), is_sure, Line(0, word, text))


def pairs_of(unkern: str, library: str) -> list[Pair]:
    twins = dict(kernels(unkern, library, "sm_35"))
    found: dict[tuple[int, str, int], Pair | None] = {}
    for name, old in kernels(unkern, library, "sm_30"):
        new = twins.get(name, [])
        # The two registers that nearly every instruction starts with.
        keys = [line.word >> 14 & 0xFFF for line in old]
        twin_keys = [line.word >> 2 & 0x3F | line.word >> 4 & 0xFC0 for line in new]
        for i, j, length in stretches(keys, twin_keys):
            for a, b in zip(old[i : i + length], new[j : j + length], strict=True):
                # Twice, to show which numbers stay as they are at another address.
                key = (a.word, b.text, a.address & 8 if "[" not in b.text else 0)
                known = found.get(key)
                if key not in found or (known and not known.is_sure and length >= LONG_STRETCH):
                    found[key] = pair(a, b, length >= LONG_STRETCH)
    return [each for each in found.values() if each]


def believed(all_pairs: list[Pair]) -> list[Line]:
    kinds = defaultdict(list)
    names: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for each in all_pairs:
        kinds[each.kind()].append(each)
        names[each.line.word & OPCODE][each.mnemonic()] += 1
    lines: dict[int, list[Line]] = {}
    for (opcode, _), own in sorted(kinds.items(), key=lambda kind: -len(kind[1])):
        if 100 * names[opcode][own[0].mnemonic()] < names[opcode].total():
            continue
        for line in sample_of(list(agreed(list(shapes(own))))):
            same = lines.setdefault(line.word, [line])
            if len(same) == 1 and line.text == same[0].text and line.address != same[0].address:
                same.append(line)
    return [line for _, same in sorted(lines.items()) for line in same]


def agreed(pairs: list[tuple[Pair, int, str]]) -> Iterator[tuple[Line, int]]:
    """A shape has one outline, and an outline has one shape or few."""
    votes: Counter[tuple[int, str]] = Counter()
    totals: Counter[int | str] = Counter()
    for each, shape, outline in pairs:
        weight = 3 if each.is_sure else 1
        votes[shape, outline] += weight
        totals.update({shape: weight, outline: weight})
    for each, shape, outline in pairs:
        count = votes[shape, outline]
        if count >= 3 and count >= 0.8 * totals[shape] and count >= 0.3 * totals[outline]:
            yield each.line, shape


def sample_of(lines: list[tuple[Line, int]]) -> Iterator[Line]:
    """Some of each shape, and those that set a bit that none of these has, or clear one."""
    counts: Counter[int] = Counter()
    ones: defaultdict[int, int] = defaultdict(int)
    zeros: defaultdict[int, int] = defaultdict(int)
    for line, shape in sorted(lines, key=lambda each: each[0].word * 0x9E3779B97F4A7C15 % 2**64):
        if (
            counts[shape] < LINES_PER_SHAPE
            or line.word & ~ones[shape]
            or ~line.word & ~zeros[shape]
        ):
            counts[shape] += 1
            ones[shape] |= line.word
            zeros[shape] |= ~line.word
            yield line


def main(unkern: str, *libraries: str) -> None:
    with ProcessPoolExecutor() as pool:
        pairs = [each for own in pool.map(partial(pairs_of, unkern), libraries) for each in own]
    lines = believed(pairs)
    print(f"{len(pairs):,} pairs, of which {len(lines):,} are listed", file=sys.stderr)
    print("\tcode for sm_30")
    for address, word, text in lines:
        print(f"/*{address:04x}*/ {text}; /* 0x{word:016x} */")


if __name__ == "__main__":
    main(*sys.argv[1:])
