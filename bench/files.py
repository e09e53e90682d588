"""Times one command on a wheel or a folder, beside unzip and a loop over the vendor's tool.

A wheel's kernels are listed, and a folder is disassembled. Both sides use all cores: the loop is
that of `xargs -P`. Memory is the peak beyond the mapped files. Needs `scripts/reference-tools`.
"""

import argparse
import shlex
import tempfile
from functools import partial
from pathlib import Path

from bench import measure
from bench.report import Report
from conformance.amdgpu.rocm import llvm
from conformance.support.tools import UNKERN, Argument, Reference

CORES = len(measure.CORES)
seconds = partial(measure.seconds, runs=1, cores=CORES, env=Reference().env)


def loop(folder: Path, pattern: str, *command: Argument) -> str:
    """xargs exits with 123 if the tool refuses a file, as it does one with no GPU code."""
    find = shlex.join(["find", str(folder), "-type", "f", "-name", pattern, "-print0"])
    return f"{find} | xargs -0 -n 1 -P {CORES} {shlex.join(map(str, command))} || test $? = 123"


def add_unkern(report: Report, command: str, path: Path, against: float) -> None:
    report.time(f"unkern {command}", seconds(UNKERN, command, path), against, at_least=1)
    peak = measure.peak_anonymous_bytes(UNKERN, command, path)
    report.rows.append(["its memory", f"{peak / 10**6:,.0f} MB", "", "", ""])


def wheel(path: Path) -> Report:
    report = Report(f"Wheel: {path.name}")
    with tempfile.TemporaryDirectory() as scratch:
        unzip = report.time("unzip", seconds("unzip", "-qo", path, "-d", scratch))
        # xargs would stop at cuobjdump's own status for a file with no GPU code.
        usage = ["sh", "-c", '"$0" -res-usage "$1" || exit 1', str(Reference().cuobjdump)]
        tools = loop(Path(scratch), "*.so*", *usage)
        listing = report.time("then cuobjdump -res-usage", seconds("sh", "-c", tools))
    add_unkern(report, "ls", path, unzip + listing)
    return report


def folder(path: Path) -> Report:
    report = Report(f"Folder: {path}")
    if any(path.rglob("*.cubin")):
        name, pattern, tool = "cuobjdump -sass", "*.cubin", [str(Reference().cuobjdump), "-sass"]
    else:
        name, pattern, tool = "llvm-objdump -d", "*co", [llvm("objdump"), "-d"]
    theirs = report.time(f"{name}, each file", seconds("sh", "-c", loop(path, pattern, *tool)))
    ours = seconds("sh", "-c", loop(path, pattern, UNKERN, "dis"))
    report.time("unkern dis, each file", ours, theirs)
    add_unkern(report, "dis", path, theirs)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.files", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="wheels and folders")
    for path in parser.parse_args().paths:
        (folder if path.is_dir() else wheel)(path).print()


if __name__ == "__main__":
    main()
