"""Compares unkern with NVIDIA's disassemblers, on code that its tables were not learned from.

Compiled code must print as cuobjdump prints it, with no raw word, and reassemble. Of the legal
words that no compiler wrote, 99% must print as nvdisasm prints them and at most 1 in 10,000
wrongly; all must have a known mnemonic and reassemble. The exit status is 1 if a target is missed.
Needs `scripts/reference-tools ptxas triton old old-libraries`.
"""

import argparse
import os
import random
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from conformance.nvidia import compiled, compilers, libraries, mutated
from conformance.nvidia.command import Unkern
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tally import Tally
from conformance.support.tools import REFERENCE, UNKERN, ToolError

DISAGREEMENTS = REFERENCE / "disagreements.txt"


def parse_options() -> argparse.Namespace:
    parser = argument_parser(__doc__)
    add = partial(parser.add_argument, type=int, metavar="N")
    add("--arch", type=str, metavar="A", action="append", help="run only its part of the whole")
    add("--instructions", default=7_000_000, help="from the libraries, over all architectures")
    add("--sample-seed", default=0, help="chooses their images; 0 if not given")
    add("--words", default=20_000, help="about so many legal words for each architecture")
    add("--seed", default=random.randrange(10**9), help="chooses those; fresh if not given")
    add("--jobs", default=len(os.sched_getaffinity(0)), help="architectures at a time")
    add("--unkern", type=Path, metavar="PROGRAM", default=UNKERN)
    options = parser.parse_args()
    if min(options.words, options.jobs) < 1:
        parser.error("--words and --jobs must be at least 1")
    return options


def check(options: argparse.Namespace, arch: str, sample: list[Path]) -> tuple[Tally, Tally]:
    unkern = Unkern(options.unkern)
    cubins = sample + compilers.cuda(arch) + compilers.triton(arch)
    tallies = (
        compiled.compare(unkern, arch, cubins),
        mutated.compare(unkern, arch, cubins, options.words, options.seed),
    )
    print(f"{arch}: compared {len(cubins)} cubins", file=sys.stderr)
    return tallies


def show(
    title: str, columns: list[str], tallies: list[Tally], missed: Callable[[Tally], list[str]]
) -> bool:
    """Prints a table, and returns whether every architecture meets its targets."""

    def row(tally: Tally, verdict: str) -> list[str]:
        return [tally.arch, *(f"{tally.counts[column]:,}" for column in columns), verdict]

    rows = [["arch", *columns, ""]]
    for tally in tallies:
        verdict = "ok" if tally.counts[columns[0]] else "no compiled code"
        rows.append(row(tally, f"MISSED: {', '.join(missed(tally))}" if missed(tally) else verdict))
    rows.append(row(Tally("all", sum((tally.counts for tally in tallies), Counter())), ""))
    print_table(title, rows)
    return not any(map(missed, tallies))


def main() -> bool:
    options = parse_options()
    unkern = Unkern(options.unkern)
    archs = list(dict.fromkeys(options.arch or unkern.archs()))
    if unknown := set(archs) - set(unkern.archs()):
        raise ToolError(f"unkern has no table for {', '.join(sorted(unknown))}")
    print(f"To repeat this run: --seed {options.seed}", flush=True)

    sample = libraries.sample(unkern, options.instructions, options.sample_seed)
    with ProcessPoolExecutor(options.jobs) as pool:
        samples = [sample.get(arch, []) for arch in archs]
        results = list(pool.map(partial(check, options), archs, samples))
    code, words = [result[0] for result in results], [result[1] for result in results]

    met = show(compiled.TITLE, compiled.COLUMNS, code, compiled.missed)
    if not options.arch and sum(t.counts["instructions"] for t in code) < options.instructions:
        print(f"MISSED: fewer than {options.instructions:,} instructions")
        met = False
    met &= show(f"{mutated.TITLE} (seed {options.seed})", mutated.COLUMNS, words, mutated.missed)

    lines = [line for tally in code + words for line in tally.disagreements]
    DISAGREEMENTS.write_text("\n".join(["arch\tkind\tword\ttheirs\tours\twhere", *lines, ""]))
    print(f"\n{len(lines):,} disagreements are in {os.path.relpath(DISAGREEMENTS)}")
    return met


if __name__ == "__main__":
    exit_with(main)
