"""Compiled code: unkern prints what cuobjdump prints, line for line, and reassembles it."""

import difflib
import os
from itertools import zip_longest
from pathlib import Path

from conformance.nvidia import listing, oracle
from conformance.nvidia.command import Unkern
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.tally import Tally
from conformance.support.tools import ToolError

TITLE = "Compiled code, against cuobjdump -sass"
COLUMNS = ["instructions", "differing", "other lines", "raw", "verify differences"]


def compare(unkern: Unkern, arch: str, cubins: list[Path]) -> Tally:
    tally = Tally(arch)
    for cubin in cubins:
        where = os.path.relpath(cubin)
        count = Layout.of(arch).index(len(elf.code(cubin)))
        tally.counts["instructions"] += count

        theirs, ours = oracle.cuobjdump(arch, cubin), unkern.listing(cubin)
        if theirs != ours:
            _compare_listings(theirs, ours, where, tally)

        verified = unkern.verify(cubin)
        if verified["instructions"] != count:
            raise ToolError(
                f"{where}: verify saw {verified['instructions']} of {count} instructions"
            )
        tally.counts["raw"] += verified["raw"]
        if differences := verified["differences"]:
            tally.disagree("verify differences", "", "", f"{differences} words", where, differences)
    return tally


def missed(tally: Tally) -> list[str]:
    return [column for column in COLUMNS[1:] if tally.counts[column]]


def _compare_listings(theirs: bytes, ours: bytes, where: str, tally: Tally) -> None:
    pairs = listing.instructions(theirs), listing.instructions(ours)
    misaligned = []
    for their, our in zip_longest(*pairs, fillvalue=listing.ABSENT):
        if their.before != our.before:
            _compare_lines(their.before, our.before, where, tally)
        if (their.address, their.text, their.word) != (our.address, our.text, our.word):
            tally.disagree("differing", their.word, their.text, our.text, where)
        elif their.lines != our.lines:
            misaligned.append((their, our))

    # One instruction of another length moves the column of words in a whole image.
    if misaligned:
        their, our = misaligned[0]
        where += f", the first of {len(misaligned)} that differ only in blanks"
        tally.disagree("other lines", their.word, their.lines, our.lines, where, len(misaligned))


def _compare_lines(theirs: str, ours: str, where: str, tally: Tally) -> None:
    their_lines, our_lines = theirs.split("\n"), ours.split("\n")
    for change, a, b, c, d in difflib.SequenceMatcher(None, their_lines, our_lines).get_opcodes():
        if change != "equal":
            for their, our in zip_longest(their_lines[a:b], our_lines[c:d], fillvalue="(nothing)"):
                tally.disagree("other lines", "", their, our, where)
