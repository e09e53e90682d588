"""The Python module against the command, on one core, and how fast a pass walks instructions.

`disassemble` and `assemble` may take a tenth longer than the command, whose output goes to a file
in memory. A walk starts from the file, and must reach 2 million instructions a second. Times are
the processor's, user and system.
"""

import argparse
import json
import resource
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import unkern

from bench import module
from bench.commands import listings_of
from bench.report import Report
from conformance.support.tools import UNKERN, run

TARGETS = ["sm_90", "sm_50", "gfx906:xnack-"]
SLOWDOWN = 1.1
RATE = 2_000_000
ROUNDS = 5

WALKS: dict[str, Callable[[unkern.Instructions], object]] = {
    "mnemonic": lambda all: [i for i in all if i.mnemonic == "FFMA"],
    "operands": lambda all: [i for i in all if "R0" in i.operands],
    "writes": lambda all: [i for i in all if "R0" in i.writes],
    "str": lambda all: [i for i in all if "R0" in str(i)],
}


def walk(file: Path, visit: Callable[[unkern.Instructions], object]) -> None:
    for kernel in unkern.load(file).kernels():
        visit(kernel.instructions)


def of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(report: Report, verb: str, source: Path) -> None:
    """They take turns, so that both meet the same machine."""
    work = module.work_for(verb, str(source))
    assert work is not None
    command = partial(run, UNKERN, verb, source, "-o", source.with_name("out"))
    rounds = [
        (module.seconds(command, 1, 0.02, of_children), module.seconds(work, 1, 0.02, process_time))
        for _ in range(ROUNDS)
    ]
    theirs, ours = map(statistics.median, zip(*rounds, strict=True))
    report.time(f"unkern {verb}", theirs)
    report.time("  from Python", ours, against=theirs, at_least=round(1 / SLOWDOWN, 2))


def time_listing(target: str, text: bytes, folder: Path, walks: bool) -> None:
    code, listing = folder / "code", folder / "listing"
    run(UNKERN, "asm", "-", "-o", code, stdin=text)
    run(UNKERN, "dis", code, "-o", listing)
    count = json.loads(run(UNKERN, "verify", code, "--json"))["instructions"]
    report = Report(f"{target}: {count:,} instructions", count)
    compare(report, "dis", code)
    compare(report, "asm", listing)
    for name, visit in WALKS.items() if walks else ():
        seconds = module.seconds(partial(walk, code, visit), clock=process_time)
        report.time(f"a walk for {name}", seconds, count / RATE, at_least=name == "mnemonic")
    report.print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.python", description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    for target in parser.parse_args().targets:
        small, usual, large = listings_of(target)
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
            for text in (small, usual, large):
                time_listing(target, text, Path(scratch), walks=text is not small)


if __name__ == "__main__":
    main()
