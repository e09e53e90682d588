"""How passes scale: asking and editing in turn against asking first, and a pass over a library.

Times are the processor's, user and system.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from time import process_time

import unkern

from bench.report import Report
from conformance.support.tools import ROOT

SIZES = [6_000, 76_000]
MOST_SLOWDOWN = 5


def free_register(instruction: unkern.Instruction) -> str | None:
    return next((name for name in instruction.free_registers if name.file == "R"), None)


def count_everywhere(library: Path, kernel_id: str, in_turn: bool) -> float:
    """Adds a counter before every tenth instruction, which changes what is live each time."""
    kernel = unkern.load(library).kernel(id=kernel_id)
    places = kernel.instructions[::10]
    start = process_time()
    answers = map(free_register, places)
    for place, name in zip(places, answers if in_turn else list(answers), strict=True):
        if name:
            kernel.insert(place, f"IADD3 {name}, {name}, 0x1, RZ")
    return process_time() - start


def time_questions(library: Path) -> None:
    kernels = unkern.load(library).kernels(arch="sm_90")
    counts = {kernel.id: kernel.code_size // 16 for kernel in kernels}
    for size in SIZES:
        _, kernel_id = min((abs(count - size), one) for one, count in counts.items())
        report = Report(f"{library.name}, kernel {kernel_id}: {counts[kernel_id]:,} instructions")
        first = report.time("asking first", count_everywhere(library, kernel_id, in_turn=False))
        in_turn = count_everywhere(library, kernel_id, in_turn=True)
        report.time("asking and editing in turn", in_turn, first, at_least=1 / MOST_SLOWDOWN)
        report.print()


def time_library(library: Path, tool: str, *options: str, under: float = 0) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            f"{ROOT}/examples/{tool}",
            str(library),
            f"{scratch}/out",
            *options,
        ]
        quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
        child = os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet)
        _, status, usage = os.wait4(child, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    report = Report(f"{tool} on {library.name} {' '.join(options)}")
    report.time("time", usage.ru_utime + usage.ru_stime, under, at_least=1 if under else 0)
    report.memory("peak memory", usage.ru_maxrss * 1024, under=10**9)
    report.print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.passes", description=__doc__)
    parser.add_argument("kernels", type=Path, help="a library with large kernels for sm_90")
    parser.add_argument("library", type=Path, nargs="?", help="one to edit whole, such as cuBLAS")
    options = parser.parse_args()
    time_questions(options.kernels)
    if options.library:
        time_library(options.library, "mark_loads.py")
        for tool in ("count_blocks.py", "trace_addresses.py", "find_nan.py"):
            time_library(options.library, tool, "--arch", "sm_90", under=30)


if __name__ == "__main__":
    main()
