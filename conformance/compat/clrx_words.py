"""The instruction lines of the clrx style, against clrxdisasm.

Compiled code must read the same, line for line, and so must random words that are legal: those that
the source style prints in full. Other words are counted too, and have no target. The exit status is
1 if a target is missed. Needs `scripts/reference-tools llvm`.
"""

import random
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.amdgpu.oracle import Target
from conformance.amdgpu.words import spread_word
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_counts
from conformance.support.tools import ROOT, UNKERN, Argument, run

TARGETS = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx906", "gfx1010"]
PEER_NAMES = {"gfx600": "Tahiti"}
OPTION_SETS = [[], ["--hexcode", "--floats"], ["--floats", "--buggyFPLit", "--wave32"]]
COLUMNS = ["compiled", "differ", "legal", "differ too", "illegal", "unlike"]
CELL = 32  # a word, and NOPs in which a disassembler gets back in step
NOP = bytes.fromhex("000080bf")
CELL_LINE = re.compile(r"^/\*(\w{12})\*/ (.*)", re.M)
LABEL = re.compile(r"\.L\d+_0")
PACKED_OPCODES = [*range(0x13), 0x20, 0x21, 0x22]  # of gfx1010
CASES = 300


def is_misread(target: str, word: bytes) -> bool:
    """Whether clrxdisasm crashes on it, or takes it for another instruction."""
    bits = int.from_bytes(word[:4], "little")
    top = bits >> 26
    return target.startswith("gfx10") and (
        top == 0x3C  # images
        or (top == 0x38 and bits >> 25 & 1 == 1)  # buffer opcodes from 128
        or (top == 0x37 and bits >> 14 & 3 == 3)  # no segment
        or (top == 0x33 and bits >> 16 & 0x3FF not in PACKED_OPCODES)
    )


@dataclass(frozen=True)
class Disassembler:
    command: tuple[Argument, ...]

    def arguments(self, target: str, options: list[str], file: str) -> list[Argument]:
        return [
            *self.command,
            "--raw",
            f"--gpuType={PEER_NAMES.get(target, target)}",
            *options,
            file,
        ]

    def listing(self, target: str, code: bytes, options: list[str]) -> str:
        """From the line behind `.text`."""
        with tempfile.NamedTemporaryFile() as file:
            file.write(code)
            file.flush()
            return run(*self.arguments(target, options, file.name)).decode().partition(".text\n")[2]

    def lines(self, target: str, words: list[bytes], options: list[str]) -> list[str]:
        code = b"".join((word + NOP * CELL)[:CELL] for word in words)
        found = dict(CELL_LINE.findall(self.listing(target, code, options)))
        return [found.get(f"{CELL * i:012x}", "") for i in range(len(words))]


OURS = Disassembler((UNKERN, "dis", "--style", "clrx"))


def text_section(file: Path) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        code = Path(folder) / "text"
        run(rocm.llvm("objcopy"), f"--dump-section=.text={code}", file, Path(folder) / "copy")
        return code.read_bytes()


def check_compiled(peer: Disassembler, target: str, file: Path) -> Counter[str]:
    counts, code = Counter[str](), text_section(file)
    for options in OPTION_SETS:
        theirs, ours = (one.listing(target, code, options).splitlines() for one in (peer, OURS))
        differing = [pair for pair in zip_longest(theirs, ours) if pair[0] != pair[1]]
        counts["differ"] += len(differing)
        if differing:
            print(file, *differing[0], sep="\n  ", file=sys.stderr)
    counts["compiled"] = len(theirs)
    return counts


def draw_words(target: str, count: int, seed: int) -> tuple[list[bytes], list[bytes]]:
    """Legal words, and others."""
    generator = random.Random(f"{seed} {target}")
    words = [word for _ in range(count) if not is_misread(target, word := spread_word(generator))]
    legal, illegal = [], []
    for word, line in zip(words, Target(target).ours(words, "source"), strict=True):
        if line and "bits[" not in line.text:
            legal.append(word[: line.size])
        elif not is_misread(target, word[4:]):
            illegal.append(word[:8])
    return legal, illegal


def check_words(peer: Disassembler, target: str, count: int, seed: int) -> Counter[str]:
    legal, illegal = draw_words(target, count, seed)
    counts = Counter(legal=len(legal), illegal=len(illegal))
    for options in OPTION_SETS[::2]:
        for word, theirs, ours in zip(
            legal, *(one.lines(target, legal, options) for one in (peer, OURS)), strict=True
        ):
            if theirs != ours:
                counts["differ too"] += 1
                print(target, word.hex(" ", 4), theirs, ours, sep="\n  ", file=sys.stderr)
    pairs = zip(*(one.lines(target, illegal, ["--floats"]) for one in (peer, OURS)), strict=True)
    counts["unlike"] = sum(theirs != ours for theirs, ours in pairs)
    return counts


def record(peer: Disassembler, target: str) -> str:
    """Cases for tests/target/amdgpu/gcn, each with another mnemonic."""
    words, _ = draw_words(target, 60_000, 0)
    lines = peer.lines(target, words, ["--floats"])
    cases = {
        line.split()[0]: (line, word)
        for line, word in zip(lines, words, strict=True)
        if line and not LABEL.search(line)
    }
    chosen = sorted(random.Random(target).sample(sorted(cases.values()), CASES))
    return "".join(
        " ".join(word[at : at + 4][::-1].hex() for at in range(0, len(word), 4)) + f"  {line}\n"
        for line, word in chosen
    )


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("peer", type=Path, help="clrxdisasm")
    parser.add_argument("files", nargs="*", type=Path, help="more code objects")
    parser.add_argument("--sample", type=int, default=200_000, help="random words for each target")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--record", action="store_true", help="write the tests' cases, and no more")
    options = parser.parse_args()
    peer = Disassembler((options.peer,))
    if options.record:
        for target in ("gfx600", "gfx700", "gfx803", "gfx906", "gfx1010"):
            (ROOT / "tests/target/amdgpu/gcn/clrx" / f"{target}.txt").write_text(
                record(peer, target)
            )
        return True

    results = {t: check_words(peer, t, options.sample, options.seed) for t in TARGETS}
    for file in [*(rocm.compiled(target)[0] for target in TARGETS), *options.files]:
        target = rocm.images(file)[0][1].partition(":")[0]
        results[target].update(check_compiled(peer, target, file))
    total = print_counts(f"Lines, against clrxdisasm (seed {options.seed})", results, COLUMNS)
    return total["differ"] + total["differ too"] == 0


if __name__ == "__main__":
    exit_with(main)
