"""gfx6 and gfx7, which LLVM 22 only assembles.

Compiled code must have no raw word and come back whole, and llvm-mc must turn each line of the llvm
style into the bytes that it came from, and rebuild the descriptors. Random words must reassemble to
themselves; llvm-mc may refuse their lines, for rules that are not the encoding's, but must never
make other bytes of one. The exit status is 1 if not. Needs `scripts/reference-tools llvm`.
"""

import argparse
import json
import random
import re
import sys
from collections import Counter
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.amdgpu.code_objects import compare_descriptors
from conformance.amdgpu.oracle import LINE, Target
from conformance.amdgpu.words import UNFAITHFUL, spread_word
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_counts
from conformance.support.tools import UNKERN, run

BUILDS = ["gfx600", "gfx602 -O1 -g", "gfx700", "gfx701 -O0", "gfx704 -Os", "gfx705 -g"]
TARGETS = ["gfx600", "gfx700"]
RELATIVES = ["gfx803", "gfx1010/64"]
COMPILED_FAULTS = ["raw", "differences", "refused", "other bytes", "not rebuilt"]
RANDOM_FAULTS = ["lost", "other bytes"]


def reassemble(target: Target, cases: set[tuple[str, bytes]]) -> Counter[str]:
    """Each case is a line and the bytes that it was printed for."""
    counts = Counter(lines=len(cases))
    for (line, code), theirs in zip(
        cases, target.their_bytes([line for line, _ in cases]), strict=True
    ):
        counts["refused"] += theirs is None
        if theirs is not None and theirs != code:
            counts["other bytes"] += 1
            print(f"{target.name}: {code.hex(' ', 4)}: {line}", file=sys.stderr)
    return counts


def check_file(file: Path) -> Counter[str]:
    counts = Counter(json.loads(run(UNKERN, "verify", file, "--json", accept=(0, 1))))
    lines = LINE.findall(run(UNKERN, "dis", file, "--style", "llvm").decode())
    cases = {
        (text, b"".join(bytes.fromhex(dword)[::-1] for dword in dwords.split()))
        for text, _, dwords, _ in lines
    }
    counts.update(reassemble(Target(rocm.images(file)[0][1]), cases))
    compare_descriptors(file, run(UNKERN, "dis", file).decode(), counts)
    return counts


def check_borrowed(target: Target, words: list[bytes]) -> Counter[str]:
    """Lines of later generations that llvm-mc takes for this one owe nothing to its table."""
    texts = {
        re.sub(r"^(\w+?)_e32\b", r"\1", line.text)
        for relative in RELATIVES
        for line in Target(relative).ours(words, "llvm")
        if line and not UNFAITHFUL.search(line.text) and not re.search("dpp|sdwa", line.text)
    }
    codes = sorted({code for code in target.their_bytes(sorted(texts)) if code})
    missing = [
        code for code, line in zip(codes, target.ours(codes, "llvm"), strict=True) if not line
    ]
    for code in missing:
        print(f"{target.name}: {code.hex(' ', 4)}: raw", file=sys.stderr)
    return Counter(borrowed=len(codes), raw=len(missing))


def check_words(target: Target, options: argparse.Namespace) -> Counter[str]:
    generator = random.Random(f"{options.seed} {target.name}")
    words = [spread_word(generator) for _ in range(options.sample)]
    stream = generator.randbytes(4 * options.words) + b"".join(words)
    lines = zip(words, target.ours(words, "llvm"), strict=True)
    counts = reassemble(target, {(line.text, word[: line.size]) for word, line in lines if line})
    counts.update(check_borrowed(target, words))
    counts["stream"] = len(stream) // 4
    counts["lost"] = target.unkern("asm", stdin=target.unkern("dis", stdin=stream)) != stream
    return counts


def report(
    title: str, results: dict[str, Counter[str]], counted: list[str], faults: list[str]
) -> bool:
    total = print_counts(title, results, counted + faults)
    return total["lines"] > 0 and not any(total[key] for key in faults)


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="more code objects")
    parser.add_argument("--words", type=int, default=10_000_000, help="dwords in the stream")
    parser.add_argument("--sample", type=int, default=300_000, help="words to put to llvm-mc")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    options = parser.parse_args()

    files = {build: rocm.compiled(build)[0] for build in BUILDS}
    files |= {file.name: file for file in options.files}
    compiled = {name: check_file(file) for name, file in files.items()}
    words = {name: check_words(Target(name), options) for name in TARGETS}
    return report(
        "Compiled by clang 22", compiled, ["instructions", "lines", "descriptors"], COMPILED_FAULTS
    ) & report(
        f"Random words (seed {options.seed})",
        words,
        ["stream", "lines", "refused", "borrowed", "raw"],
        RANDOM_FAULTS,
    )


if __name__ == "__main__":
    exit_with(main)
