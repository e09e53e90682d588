"""Reads what nvdisasm, cuobjdump and `unkern dis --style cuobjdump` print."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from conformance.nvidia.words import Layout

INSTRUCTION = re.compile(
    r"^ +/\*(?P<address>[0-9a-f]+)\*/ +(?P<text>\S.*?) *;? *"
    r"(?:/\* 0x(?P<low>[0-9a-f]{16}) \*/(?:\n +/\* 0x(?P<high>[0-9a-f]{16}) \*/)?)?$",
    re.MULTILINE,
)


class Instruction(NamedTuple):
    address: int
    text: str
    word: str  # in hexadecimal, if the listing shows it, with any control word after it
    lines: str  # just as they stand
    before: str  # all that stands between it and the instruction before


ABSENT = Instruction(-1, "(nothing)", "", "", "")


def instructions(listing: bytes) -> Iterator[Instruction]:
    """The last one is ABSENT, with the lines that end the listing before it."""
    text, end = listing.decode("latin-1"), 0
    for match in INSTRUCTION.finditer(text):
        word = (match["high"] or "") + (match["low"] or "")
        before, end = text[end : match.start()], match.end()
        yield Instruction(int(match["address"], 16), match["text"], word, match[0], before)
    yield ABSENT._replace(before=text[end:])


def texts(listing: bytes, layout: Layout) -> dict[int, str]:
    """The text of each word in a listing of bare words, by its index.

    nvdisasm pads a reserved operand, `???0`, with as many blanks as the words nearby suggest. They
    say nothing about the word itself, so they count as one.
    """
    found: dict[int, str] = {}
    for instruction in instructions(listing):
        # Kepler's last branch may stand in the place of a control word, and then shares its index.
        if instruction.lines:
            text = re.sub(r" +(?=\?\?\?)", " ", instruction.text)
            found.setdefault(layout.index(instruction.address), text)
    return found


def is_raw(text: str) -> bool:
    return text.startswith(".inst")


def mnemonic(text: str) -> str:
    return re.split(r"[. ]", re.sub(r"^@\S+ +", "", text))[0]
