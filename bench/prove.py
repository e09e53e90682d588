"""Times `prove` on one core, as a command and from Python. No other tool does this job.

Each kernel is held against a copy with other registers, another order and new control codes. Only
the kernels that are proved are timed, and their instructions count once. A target stands for
kernels of cuSPARSE or rocSPARSE; `loops` and `straight` are one made-up kernel, at two sizes. At
ten times the size, it may not be slower for each instruction by more than a fifth.
"""

import argparse
import random
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import unkern

from bench import inputs, measure, module
from bench.commands import SLOWDOWN, loops
from bench.report import Report
from conformance.amdgpu import rocm
from conformance.analysis.report import LOOP
from conformance.proofs.harmless import rename, reorder
from conformance.support.script import exit_with
from conformance.support.tools import UNKERN, ToolError, find_library

INPUTS = ["sm_90", "gfx906:xnack-", "loops", "straight"]
RATE = 1_000_000


def straight(instructions: int) -> str:
    """The same lines as `loops`, in one block."""
    body = LOOP.splitlines(keepends=True)[1:-1]
    return f".kernel k\n{''.join(body) * (instructions // len(body))}EXIT\n"


MADE_UP = {"loops": loops, "straight": straight}


def library_kernels(target: str, instructions: int) -> bytes:
    library = find_library("cusparse", target) if target.startswith("sm_") else rocm.LIBRARY
    if library is None:
        raise ToolError(f"there is no cuSPARSE for {target}")
    kernels = b"".join(inputs.kernels(library, target, instructions))
    return unkern.assemble(f".target {target}\n{kernels.decode()}")


def edit(code: bytes, instructions: int) -> tuple[bytes, dict[str, int]]:
    """Edits kernels until they have so many instructions. Also returns their sizes, by id."""
    binary, chance, sizes = unkern.load(code), random.Random(0), dict[str, int]()
    for kernel in binary.kernels():
        if sum(sizes.values()) >= instructions:
            break
        size = len(kernel.instructions)
        with suppress(unkern.Error):
            rename(kernel, chance)
            reorder(kernel, chance)
            kernel.reschedule()
            sizes[kernel.id] = size
    return binary.to_bytes(allow_hazards=True), sizes


def time_proof(name: str, code: bytes, instructions: int, program: Path) -> tuple[Report, float]:
    """Also returns the seconds for each instruction, without the start of a process."""
    edited, sizes = edit(code, instructions)
    ids = [proof.id for proof in unkern.prove(code, edited, id=list(sizes)).kernels if proof]
    if not ids:
        raise ToolError(f"{name}: no kernel is proved")
    count = sum(sizes[one] for one in ids)
    report = Report(f"{name}: {len(ids)} of {len(sizes)} proved, {count:,} instructions", count)
    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch) / "before", Path(scratch) / "after"
        before.write_bytes(code)
        after.write_bytes(edited)
        command = [program, "prove", before, after, "-j", "1", *(f"--id={one}" for one in ids)]
        by_command = measure.seconds(*map(str, command), runs=3, enough=1)
        by_python = module.seconds(partial(unkern.prove, before, after, id=ids), enough=1)
    report.time("unkern prove", by_command, count / RATE, at_least=1 if count > 50_000 else 0)
    report.time("  from Python", by_python, count / RATE, at_least=1 if count > 50_000 else 0)
    return report, by_python / count


def time_growth(name: str, instructions: int, program: Path) -> None:
    def timed(size: int) -> tuple[Report, float]:
        code = unkern.assemble(f".target sm_90\n{MADE_UP[name](size)}")
        return time_proof(name, code, size, program)

    (small, small_each), (large, large_each) = timed(instructions // 10), timed(instructions)
    seconds, in_proportion = large_each * large.instructions, small_each * large.instructions
    large.time("  against the smaller", seconds, in_proportion, at_least=round(1 / SLOWDOWN, 2))
    small.print()
    large.print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.prove", description=__doc__)
    parser.add_argument("inputs", nargs="*", default=INPUTS, help=f"binaries, or {INPUTS}")
    parser.add_argument("--instructions", type=int, default=100_000, help="of each input")
    parser.add_argument("--unkern", type=Path, metavar="PROGRAM", default=UNKERN)
    options = parser.parse_args()
    for name in options.inputs:
        if name in MADE_UP:
            time_growth(name, options.instructions, options.unkern)
            continue
        file = Path(name)
        code = file.read_bytes() if file.is_file() else library_kernels(name, options.instructions)
        report, _ = time_proof(file.name, code, options.instructions, options.unkern)
        report.print()


if __name__ == "__main__":
    exit_with(main)
