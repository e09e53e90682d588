"""AMD words that no compiler wrote, against LLVM 22.

A stream of random words must reassemble to itself. Of a sample of random bits, 99% of what
llvm-objdump prints cleanly must read the same, and the rest be raw. A second sample is spread over
the formats and rich in odd codes; there too nothing may differ. Where llvm-mc takes such a text,
with its suffix or without, unkern must make the same bytes of it, unless llvm-objdump shows that
llvm-mc has changed the instruction. The exit status is 1 if a target is missed.
Needs `scripts/reference-tools llvm`.
"""

import argparse
import random
import re
import sys
from collections import Counter

from conformance.amdgpu.assemblers import REFUSED, ask_llvm, our_answers
from conformance.amdgpu.oracle import CRASH, WORD, Line, Target
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tally import Tally
from conformance.support.tools import REFERENCE

TARGETS = (
    "gfx803 gfx900 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1030/64 gfx1100 gfx1100/64 "
    "gfx1151 gfx1201 gfx1201/64 gfx1250"
)
DISAGREEMENTS = REFERENCE / "amd-disagreements.txt"
COLUMNS = ["stream", "lost", "clean", "raw", "spread", "raw too", "misread", "differ"]
COLUMNS += ["lines", "refused", "changed", "other bytes"]
# LLVM takes a number from 128 to 255 in these places for the code of an inline constant.
MISREAD = re.compile(r"(fma|mad)[am]k_.*, 0x[89a-f].\b|dpp8:\[.,.,[23],0,0,0,0,0\]")
# llvm-mc gives these texts other bytes than they came from: a longer encoding, other sources for
# an export, or a literal in place of an inline constant.
UNFAITHFUL = re.compile(r"v_dual_dot2acc|^exp .*\boff\b.* compr|pk_fmac_f16.*\d\.\d|_e64 .*neg\(")
ESCAPES = [0xE9, 0xEA, 0xF9, 0xFA, 0xFE, 0xFF]


def crashes_llvm(word: bytes) -> bool:
    """Whether some dword may announce SDWA with a reserved selector. It only saves time."""
    return any(
        word[at] == 0xF9 and any(word[at + byte] & 7 == 7 for byte in (5, 6, 7))
        for at in range(0, WORD - 4, 4)
    )


def spread_word(generator: random.Random) -> bytes:
    """Most random words are VOP2, and those of long formats nearly always set a reserved bit."""
    bits = generator.getrandbits(8 * WORD)
    for _ in range(generator.randrange(4)):
        bits &= generator.getrandbits(8 * WORD) | 0x3FF << 16
    word = bytearray(bits.to_bytes(WORD, "little"))
    word[3] = generator.choice([generator.randrange(0xC0, 0x100)] * 6 + [0x7C, 0x7D, 0x7E, 0xBE])
    word[3] = generator.choice([word[3]] * 6 + [generator.randrange(0xC0), 0xBF])
    if generator.random() < 0.2:
        at = generator.choice([0, 4])
        word[at : at + 2] = generator.choice(ESCAPES), word[at + 1] & 0xFE
    if generator.random() < 0.3:  # `off` and `null`, where the formats have them
        word[generator.choice([0, 6, 7])] = generator.choice([0x7C, 0x7D, 0x7F, 0xF8, 0xFA])
    return bytes(word)


def compare(target: Target, words: list[bytes], columns: tuple[str, str], tally: Tally) -> set[str]:
    """Returns the texts that both print."""
    agreed = set()
    words = [word for word in words if not crashes_llvm(word)]
    for word, ours, theirs in zip(
        words, target.ours(words, "llvm"), target.theirs(words), strict=True
    ):
        if ours and not theirs:  # what came before may have put it out of step
            (theirs,) = target.theirs([word])
        if theirs == CRASH or theirs is None and (ours is None or word[:4] == bytes(4)):
            continue
        tally.counts[columns[0]] += theirs is not None
        if theirs is not None and ours == theirs:
            agreed.add(theirs.text)
        elif ours and theirs and MISREAD.search(ours.text):
            tally.counts["misread"] += 1
        else:
            mine, other = ours or Line("", 0), theirs or Line("", 0)
            shown = word[: max(mine.size, other.size)].hex(" ", 4)
            tally.disagree("differ" if ours else columns[1], shown, other.text, mine.text)
    return agreed


def without_suffix(text: str) -> str:
    return re.sub(r"^(\w+?)(_e32|_e64)\b", r"\1", text)


def compare_assemblers(target: Target, texts: set[str], tally: Tally) -> None:
    texts = {text for text in texts if not UNFAITHFUL.search(text)}
    lines = sorted(texts | set(map(without_suffix, texts)))
    codes = zip(lines, ask_llvm([*target.llvm_mc, "--show-encoding"], lines), strict=True)
    taken = [(line, bytes.fromhex(code)) for line, code in codes if re.fullmatch("[0-9a-f]+", code)]
    tally.counts["lines"] = len(taken)
    answers = our_answers(target, [line for line, _ in taken])
    for (line, theirs), answer in zip(taken, answers, strict=True):
        if answer.startswith(REFUSED):
            tally.disagree("refused", "", theirs.hex(" ", 4), answer, line)
        elif (ours := bytes.fromhex(answer)) != theirs:
            (back,) = target.theirs([theirs])
            is_faithful = back and without_suffix(back.text) == without_suffix(line)
            column = "other bytes" if is_faithful else "changed"
            tally.disagree(column, "", theirs.hex(" ", 4), ours.hex(" ", 4), line)


def check(target: Target, options: argparse.Namespace) -> Tally:
    tally, generator = Tally(target.name), random.Random(f"{options.seed} {target.name}")
    sample = [generator.randbytes(WORD) for _ in range(options.sample)]
    spread = [spread_word(generator) for _ in range(options.sample)]
    stream = generator.randbytes(4 * options.words) + b"".join(spread)
    tally.counts["stream"] = len(stream) // 4
    tally.counts["lost"] = target.unkern("asm", stdin=target.unkern("dis", stdin=stream)) != stream
    texts = compare(target, sample, ("clean", "raw"), tally)
    texts |= compare(target, spread, ("spread", "raw too"), tally)
    compare_assemblers(target, texts, tally)
    print(f"{target.name}: done", file=sys.stderr)
    return tally


def missed(counts: Counter[str]) -> list[str]:
    faults = [column for column in ("lost", "differ", "other bytes") if counts[column]]
    return faults + (["raw"] if 100 * counts["raw"] > counts["clean"] else [])


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS.split(), help="/64 for wave64")
    parser.add_argument("--words", type=int, default=10_000_000, help="dwords in the stream")
    parser.add_argument("--sample", type=int, default=100_000, help="words in each sample")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    options = parser.parse_args()

    tallies = [check(Target(name), options) for name in options.targets]
    rows = [["target", *COLUMNS, ""]]
    for tally in tallies:
        faults = ", ".join(missed(tally.counts))
        counts = (f"{tally.counts[column]:,}" for column in COLUMNS)
        rows.append([tally.arch, *counts, f"MISSED: {faults}" if faults else "ok"])
    print_table(f"Random words (seed {options.seed})", rows)
    lines = [line for tally in tallies for line in tally.disagreements]
    DISAGREEMENTS.parent.mkdir(parents=True, exist_ok=True)
    DISAGREEMENTS.write_text("\n".join(["target\tkind\tword\ttheirs\tours\tline", *lines, ""]))
    return not any(missed(tally.counts) for tally in tallies)


if __name__ == "__main__":
    exit_with(main)
