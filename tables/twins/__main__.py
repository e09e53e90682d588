"""Writes a listing of sm_30 code, which no packaged disassembler reads.

Usage, from tables/: python3 -m twins UNKERN LIBRARY... > LISTING

The libraries hold each kernel for sm_30 and for sm_35, and long stretches of the two are the same
instructions in another encoding. pairs.py finds those, votes.py keeps out the places where the
compiler chose otherwise for the two, and variants.py adds what follows from the rest.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from twins.pairs import Line, Pair, pairs_of
from twins.variants import variants
from twins.votes import believed


def listing(unkern: str, pairs: list[Pair]) -> list[Line]:
    """A word stands at two addresses at most, and with one text."""
    chosen = believed(pairs)
    lines: dict[int, list[Line]] = {}
    for line in [*(each.line for each in chosen), *variants(unkern, chosen)]:
        same = lines.setdefault(line.word, [line])
        if len(same) == 1 and line.text == same[0].text and line.address != same[0].address:
            same.append(line)
    return [line for _, same in sorted(lines.items()) for line in same]


def main(unkern: str, *libraries: str) -> None:
    with ProcessPoolExecutor() as pool:
        pairs = [each for own in pool.map(partial(pairs_of, unkern), libraries) for each in own]
    print("\tcode for sm_30")
    for address, word, text in listing(unkern, pairs):
        print(f"/*{address:04x}*/ {text}; /* 0x{word:016x} */")


if __name__ == "__main__":
    main(*sys.argv[1:])
