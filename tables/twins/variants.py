"""More lines than the compiler wrote.

Where a bit of a mnemonic's sm_30 words always goes with a bit of their twins, the two are the same
switch. Switches are set at random in both words, and the sm_35 table says what that spells.

Registers, guards, constants, offsets and `.S` are then varied too. That all instructions keep those
in the same bits is taken from the public descriptions of Fermi.
"""

import random
import re
import struct
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import reduce

from twins.pairs import BRANCH, FLOW, GUARD, TWIN_GUARD, UNGUARDED, VALUE, Line, Pair
from twins.votes import NUMBER, OFFSETS

JOIN, BANK, SOURCE = 4, 42, 46
ARITHMETIC, INTEGER, LONG_NUMBER = (0, 1, 3, 4), 3, 2  # by the lowest four bits
FLOATS = {0: ">f", 1: ">d"}
CONSTANT = re.compile(r"c\[0x\w\]( ?)\[0x\w+\]")
PER_SHAPE, PER_SWITCH, BASES = 24, 100, 4
ADDRESS = (1 << 23) + 8  # from where a branch can lead far back

Switch = tuple[int, int]  # its bits in a word, and in the twin


def switches(pairs: list[Pair]) -> list[Switch]:
    masks: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])
    for side, words in enumerate(([p.line.word for p in pairs], [p.twin for p in pairs])):
        rows = (f"{word ^ words[0]:064b}" for word in words)
        for place, column in enumerate(zip(*rows, strict=True)):
            if 2 <= column.count("1") <= len(words) - 2:
                masks[int("".join(column), 2)][side] |= 1 << 63 - place
    return [(own, twin) for own, twin in masks.values() if own and twin]


def switched(unkern: str, trials: list[tuple[Pair, Switch]]) -> Iterator[Pair | None]:
    """None where more changes than a modifier, or less."""
    twins = [each.twin & ~(15 << TWIN_GUARD) ^ 7 << TWIN_GUARD ^ by[1] for each, by in trials]
    command = [unkern, "dis", "--raw", "--arch", "sm_35", "--style", "bin2asm", "-"]
    code = b"".join(word.to_bytes(8, "little") for word in twins)
    texts = subprocess.run(command, input=code, stdout=subprocess.PIPE, check=True).stdout.decode()
    for (each, by), line in zip(trials, texts.splitlines(), strict=True):
        new = each._replace(bare=Line(0, each.bare.word ^ by[0], line[:-1]))
        is_alike = new.kind()[1] == each.kind()[1] and new.values() == each.values()
        yield (
            new if is_alike and new.bare.text != each.bare.text and "INVALID" not in line else None
        )


def with_switches(unkern: str, pairs: list[Pair], choices: random.Random) -> Iterator[Line]:
    by_name, by_kind = defaultdict(list), defaultdict(list)
    for each in pairs:
        by_name[each.bare.word & 15, each.mnemonic()].append(each)
        by_kind[each.bare.word & 15, each.mnemonic(), each.kind()[1], source_of(each)].append(each)
    shared = {name: switches(own) for name, own in by_name.items()}
    trials = []
    for kind, own in by_kind.items():
        taken = sum(mask for mask, _ in shared[kind[:2]])
        found = shared[kind[:2]] + [by for by in switches(own) if by[0] & taken == 0]
        trials += [(kind, by) for by in found]

    usable: defaultdict[tuple[int, str, str, int], list[Switch]] = defaultdict(list)
    tried = switched(unkern, [(by_kind[kind][0], by) for kind, by in trials])
    for (kind, by), result in zip(trials, tried, strict=True):
        usable[kind] += [by] * (result is not None)
    mixed = [
        (choices.choice(by_kind[kind]), mix(own, choices))
        for kind, own in usable.items()
        for _ in range(min(PER_SWITCH * len(own), PER_SHAPE << len(own)))
    ]
    results = switched(unkern, mixed)
    yield from (with_other_values(each, choices) for each in results if each)

    # One switch at a time shows the learner what each does.
    bases = {kind: choices.sample(own, min(len(own), BASES)) for kind, own in by_kind.items()}
    singles = [(each, by) for kind, own in usable.items() for each in bases[kind] for by in own]
    yield from (each.bare for each in switched(unkern, singles) if each)


def source_of(each: Pair) -> int:
    """Whether an operand is a register, a constant or a number."""
    return each.bare.word >> SOURCE & 3 if each.bare.word & 15 in ARITHMETIC else 0


def mix(own: list[Switch], choices: random.Random) -> Switch:
    chosen = (by for by in own if choices.randrange(2))
    return reduce(lambda a, b: (a[0] ^ b[0], a[1] ^ b[1]), chosen, (0, 0))


def random_float(layout: str, choices: random.Random, put: Callable[[int], int]) -> str:
    """One that is all in its highest 20 bits, and has few enough digits to be printed plainly."""
    rough = choices.choice((1, -1)) * 2.0 ** choices.uniform(-4, 16)
    bits = put(int.from_bytes(struct.pack(layout, rough)[:3], "big") >> 4)
    size = struct.calcsize(layout)
    return f"{struct.unpack(layout, (bits << 8 * size - 20).to_bytes(size, 'big'))[0]:.20g}"


def with_other_values(each: Pair, choices: random.Random) -> Line:
    word, places, group = each.bare.word, iter(each.places), each.bare.word & 15

    def put(first: int, width: int, value: int) -> int:
        nonlocal word
        word = word & ~((1 << width) - 1 << first) | value << first
        return value

    def number(width: int) -> int:
        return choices.getrandbits(width) if choices.randrange(3) else 0

    def vary(match: re.Match[str]) -> str:
        place, before = next(places), match.string[: match.start()]
        is_address = before.count("[") > before.count("]")
        if BRANCH.search(match.string) and "0x" in match[0]:
            distance = 8 * choices.randrange(-1 << 20, 1 << 20)
            put(NUMBER, 24, distance % (1 << 24))
            return f"{ADDRESS + 8 + distance:#x}"
        if source_of(each) == 3 and group in FLOATS and re.fullmatch(r"-?[\d.e+-]+", match[0]):
            return random_float(FLOATS[group], choices, lambda bits: put(NUMBER, 20, bits))
        if place is None or (is_address and match[0] == "RZ"):
            return match[0]
        if match[0][0] == "P":
            return f"P{put(*place, choices.randrange(7))}"
        if match[0][0] == "R":
            register = choices.randrange(63) if is_address or choices.randrange(6) else 63
            return f"R{put(*place, register)}".replace("63", "Z")
        if place[0] != NUMBER or not match[0].startswith("0x"):
            return match[0]
        if before.endswith("+") and (width := OFFSETS.get(each.mnemonic())):
            return f"{put(NUMBER, width, number(width - 1) or 4):#x}"
        if group == LONG_NUMBER or (group == INTEGER and source_of(each) == 3):
            width = 31 if group == LONG_NUMBER else 19
            return f"{put(NUMBER, width + 1, number(width)):#x}"
        return match[0]

    def vary_constant(match: re.Match[str]) -> str:
        return f"c[{put(BANK, 4, number(4)):#x}]{match[1]}[{put(NUMBER, 16, 4 * number(13)):#x}]"

    name, _, operands = VALUE.sub(vary, each.bare.text).partition(" ")
    if source_of(each) in (1, 2):
        operands = CONSTANT.sub(vary_constant, operands)
    if group != FLOW:
        name = name.removesuffix(".S") + ".S" * put(JOIN, 1, choices.randrange(2))
    if UNGUARDED.match(name):
        return Line(0, word, f"{name} {operands}")
    negation = "!" * put(GUARD + 3, 1, choices.randrange(2))
    guard = f"@{negation}P{put(GUARD, 3, choices.randrange(7))}"
    return Line(0, word, f"{guard} {name} {operands}".rstrip())


def variants(unkern: str, believed: list[Pair]) -> Iterator[Line]:
    choices = random.Random(0)
    pairs = [each for each in believed if not BRANCH.search(each.bare.text)]
    shapes = list({each.shape: each for each in believed}.values())
    lines = [with_other_values(each, choices) for each in shapes * PER_SHAPE]
    lines += with_switches(unkern, pairs, choices)
    return (line._replace(address=ADDRESS) for line in lines)
