"""Runs the programs of conformance.execute.programs with each tool, also with spills forced.

They must still find their answers right. The counts of blocks must be those of `run --profile` on
the program as it was, and counting must add at most 15% to the instructions of the GEMMs.
"""

import json
import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import unkern
from instrumenting import own_name

from conformance.execute.programs import PROGRAMS, verdicts
from conformance.instrumentation import TOOLS, apply
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import UNKERN, Argument

ARCHS = ["sm_80", "sm_90a", "sm_120a"]
MOST_ADDED = 0.15
Counts = Counter[tuple[str, int]]  # by a kernel's name and a block's offset


def run(program: Path, arch: str, folder: Path) -> tuple[int, str, Any]:
    profile = folder / "profile.json"
    options: list[Argument] = [
        "--arch",
        arch,
        "-j",
        "1",
        "--profile",
        profile,
        "--globals",
        folder / "globals",
    ]
    right, problem = verdicts(UNKERN, "run", *options, "--", program)
    return right, problem, json.loads(profile.read_text()) if not problem else None


def executions(profile: Any) -> Counts:
    counts: Counts = Counter()
    for kernel in profile["kernels"]:
        for instruction in kernel["instructions"]:
            counts[kernel["name"], instruction["offset"]] += instruction["executions"]
    return counts


def compare_counts(
    kernels: list[unkern.Kernel], profiled: Counts, now: Counts, folder: Path
) -> tuple[int, int]:
    """How many blocks were entered, and for how many of those the two counts differ."""
    counted: Counts = Counter()
    expected: Counts = Counter()
    for kernel in kernels:
        if any(one.mnemonic == "YIELD" for one in kernel.instructions):
            continue  # how often it polls depends on how long the others take
        if now[kernel.name, 0] != profiled[kernel.name, 0]:
            continue  # the program sizes its grid by the registers
        starts = [(kernel.name, block.start) for block in kernel.blocks]
        own: Counts = Counter()
        for file in (folder / "globals").glob(f"{own_name('block_counts', kernel)}.*npy"):
            values = memoryview(file.read_bytes()[-8 * len(starts) :]).cast("Q")
            own.update(dict(zip(starts, values, strict=True)))
        counted += own
        # Kernels of one name may differ in their blocks, and the profile has only the name.
        entered = starts if own.total() else starts[:1]
        expected |= Counter({start: profiled[start] for start in entered})
    return len(expected), sum(counted[start] != expected[start] for start in counted | expected)


def trial(name: str, arch: str, tool: str, spill: bool, plain: tuple[int, Any]) -> list[str]:
    program = PROGRAMS[name](arch)
    row = [f"{name} {arch} {tool}{' spilling' * spill}"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, binary = Path(scratch), unkern.load(program)
        try:
            for kernel in binary.kernels(arch=arch.rstrip("a")):
                apply(TOOLS[tool], kernel, spill)
            binary.save(folder / program.name)
        except unkern.Error as error:
            return [*row, "", "", "", "", str(error)[:300]]
        right, problem, profile = run(folder / program.name, arch, folder)
        if problem or right != plain[0]:
            return [*row, str(right), "", "", "", problem or "answers are missing"]
        added = profile["warp_instructions"] / plain[1]["warp_instructions"] - 1
        if tool != "count_blocks":
            return [*row, str(right), f"{added:.1%}", "", "", "ok"]
        kernels = unkern.load(program).kernels(arch=arch.rstrip("a"))
        blocks, unlike = compare_counts(kernels, executions(plain[1]), executions(profile), folder)
    is_slow = name == "gemms" and not spill and added > MOST_ADDED
    verdict = "other counts" if unlike else "adds too much" if is_slow else "ok"
    return [*row, str(right), f"{added:.1%}", str(blocks), str(unlike), verdict]


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--arch", action="append", help=f"by default {' '.join(ARCHS)}")
    parser.add_argument("--program", action="append", choices=PROGRAMS)
    parser.add_argument("--tool", action="append", choices=TOOLS)
    options = parser.parse_args()
    logging.getLogger("unkern").addHandler(logging.NullHandler())

    rows = [["", "right", "added", "blocks", "unlike", ""]]
    for name in options.program or PROGRAMS:
        for arch in options.arch or ARCHS:
            with tempfile.TemporaryDirectory() as folder:
                right, _, profile = run(PROGRAMS[name](arch), arch, Path(folder))
            for tool in options.tool or TOOLS:
                print(name, arch, tool, file=sys.stderr)
                rows += [
                    trial(name, arch, tool, spill, (right, profile)) for spill in (False, True)
                ]
    print_table("Instrumented programs on the CPU", rows)
    return all(row[-1] == "ok" for row in rows[1:])


if __name__ == "__main__":
    exit_with(main)
