"""Writes a listing of sm_30 code, which no packaged disassembler reads.

Usage, from tables/: python3 -m twins UNKERN LIBRARY... > LISTING

The libraries hold each kernel for sm_30 and for sm_35, and long stretches of the two are the same
instructions in another encoding. pairs.py finds those, votes.py keeps out the places where the
compiler chose otherwise for the two, and variants.py adds what follows from the rest. described.py
fills gaps from the public descriptions.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain

from twins.described import described
from twins.pairs import Line, Pair, pairs_of
from twins.variants import ADDRESS, variants
from twins.votes import believed

# By this the learner knows words that have none of a compiler's habits.
PROBE_CONTROL = 0x2555555555555557


def listing(unkern: str, pairs: list[Pair]) -> Iterator[str]:
    """A word stands at two addresses at most, and with one text."""
    chosen = believed(pairs)
    lines: dict[int, list[Line]] = {}
    for line in [*(each.line for each in chosen), *variants(unkern, chosen), *described()]:
        same = lines.setdefault(line.word, [line])
        if len(same) == 1 and line.text == same[0].text and line.address != same[0].address:
            same.append(line)
    yield "\tcode for sm_30\n"
    # Those with no control word come first.
    for address, word, text in sorted(
        chain(*lines.values()), key=lambda line: line.address == ADDRESS
    ):
        if address == ADDRESS:
            yield f"Function : variant\n/* {PROBE_CONTROL:#x} */\n"
        yield f"/*{address:04x}*/ {text}; /* 0x{word:016x} */\n"


def main(unkern: str, *libraries: str) -> None:
    with ProcessPoolExecutor() as pool:
        pairs = [each for own in pool.map(partial(pairs_of, unkern), libraries) for each in own]
    sys.stdout.writelines(listing(unkern, pairs))


if __name__ == "__main__":
    main(*sys.argv[1:])
