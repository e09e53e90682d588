"""Which pairs to believe: those that hold their text's registers and numbers where other such words
do, and that agree with the other pairs of their shape."""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from twins.pairs import FLOW, LEAST_WEIGHT, OPCODE, VALUE, Pair, Place

LINES_PER_SHAPE = 150

# Where sm_30 words may keep values.
NUMBER = 26
OFFSETS = {"LD": 32, "ST": 32, "RED": 32, "LDS": 24, "STS": 24, "LDL": 24, "STL": 24}
REGISTERS = (14, 20, 26, 49, 43)
PREDICATES = (17, 14, 49, 20, 26, 54, 50, 8)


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


def usual_places(pairs: list[Pair]) -> tuple[list[Place | None], tuple[Place | None, ...]]:
    """For each value of a kind the likeliest place, and again if no other is nearly as likely."""
    sample = [(each.bare.word, each.values()) for each in pairs[:: len(pairs) // 200 + 1]]
    columns = list(zip(*(values for _, values in sample), strict=True))
    places: list[Place | None] = []
    certain = []
    for column in columns:
        votes = Counter(
            place
            for (word, _), value in zip(sample, column, strict=True)
            for place in encodings(value)
            if place not in places and holds(word, place, value)
        )
        # A number that hardly varies fits many places, and is left to the vote on its shape.
        likeliest = max(
            votes, key=lambda place: votes[place] * (1.2 if place[1] > 13 else 1), default=None
        )
        places.append(likeliest if len(set(column)) > 1 else None)
        starts = {place[0] for place, count in votes.items() if count >= 0.9 * max(votes.values())}
        certain.append(places[-1] if len(starts) == columns.count(column) == 1 else None)
    return places, tuple(certain)


def shaped(pairs: list[Pair]) -> Iterator[tuple[Pair, str]]:
    """Of pairs of one kind, those that have their values in the usual places; and their outlines,
    which are their texts without them."""
    places, certain = usual_places(pairs)
    for each in pairs:
        width = OFFSETS.get(each.mnemonic(), 0)
        if (
            not re.search(r"0x\w+\]", each.bare.text)
            and each.bare.word >> NUMBER & (1 << width) - 1
        ):
            continue
        shape, kept = each.bare.word, []
        for place, value in zip(places, each.values(), strict=True):
            if not any(
                holds(each.bare.word, own, value)
                for own in ([place] if place else encodings(value))
            ):
                break
            is_taken = place is not None and value != "RZ"
            shape ^= encodings(value)[place] << place[0] & shape if place and is_taken else 0
            kept.append("#" if is_taken else value)
        else:
            outline = VALUE.sub("#", each.bare.text) + " ".join(kept)
            yield each._replace(places=certain, shape=shape), outline


def agreed(pairs: list[tuple[Pair, str]]) -> Iterator[Pair]:
    """Within a kind a shape has one outline, and an outline has one shape or few."""
    votes: Counter[tuple[int, str]] = Counter()
    totals: Counter[int | str] = Counter()
    for each, outline in pairs:
        votes[each.shape, outline] += each.weight
        totals.update({each.shape: each.weight, outline: each.weight})
    for each, outline in pairs:
        needed = max(LEAST_WEIGHT, 0.8 * totals[each.shape], 0.3 * totals[outline])
        if votes[each.shape, outline] >= needed:
            yield each


def unrivalled(pairs: list[Pair]) -> Iterator[Pair]:
    """Across kinds a shape has one mnemonic with its modifiers, and a word has one text."""
    names: defaultdict[int, Counter[str]] = defaultdict(Counter)
    texts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for each in pairs:
        names[each.shape][each.bare.text.split()[0]] += each.weight
        texts[each.bare.word][each.bare.text] += each.weight
    for each in pairs:
        text, of_shape, of_word = each.bare.text, names[each.shape], texts[each.bare.word]
        if 2 * of_shape[text.split()[0]] > of_shape.total() and 2 * of_word[text] > of_word.total():
            yield each


def sample_of(pairs: list[Pair]) -> Iterator[Pair]:
    """Some of each shape, and those that set a bit that none of these has, or clear one."""
    counts: Counter[int] = Counter()
    ones: defaultdict[int, int] = defaultdict(int)
    zeros: defaultdict[int, int] = defaultdict(int)
    for each in sorted(pairs, key=lambda own: own.line.word * 0x9E3779B97F4A7C15 % 2**64):
        word, shape = each.line.word, each.shape
        if counts[shape] < LINES_PER_SHAPE or word & ~ones[shape] or ~word & ~zeros[shape]:
            counts[shape] += 1
            ones[shape] |= word
            zeros[shape] |= ~word
            yield each


def believed(pairs: list[Pair]) -> list[Pair]:
    kinds = defaultdict(list)
    names: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for each in pairs:
        kinds[each.kind()].append(each)
        names[each.line.word & OPCODE][each.mnemonic()] += each.weight
    agreeing = [
        each
        for (opcode, _), own in kinds.items()
        # Only those that change the flow have an opcode each.
        if names[opcode][own[0].mnemonic()] * (2 if opcode & 15 == FLOW else 500)
        >= names[opcode].total()
        for each in agreed(list(shaped(own)))
    ]
    return list(sample_of(list(unrivalled(agreeing))))
