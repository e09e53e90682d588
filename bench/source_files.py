"""Times `unkern asm` on whole source files, beside llvm-mc alone and with ld.lld.

The files are clang's and Triton's, and any that are named, such as the src folder of
github.com/seb-v/fp32_sgemm_amd. Needs `scripts/reference-tools triton llvm`.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from bench import measure
from bench.report import Report
from conformance.amdgpu.source_files import from_clang, llvm_commands
from conformance.support.tools import UNKERN
from conformance.triton_kernels import from_triton


def time_file(name: str, source: Path, runs: int, output: Path) -> None:
    seconds = partial(measure.seconds, runs=runs, enough=0.5)
    assembler, linker = llvm_commands(source, output)
    report = Report(f"{name}: {source.stat().st_size:,} bytes")
    mc = report.time("llvm-mc", seconds(*assembler))
    both = report.time("llvm-mc and ld.lld", mc + seconds(*linker))
    report.time("unkern asm", seconds(UNKERN, "asm", source, "-j", 1, "-o", output), both, 5)
    report.print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.source_files", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="more files, or folders of .s files")
    parser.add_argument("--runs", type=int, default=5, help="the fewest runs of each command")
    options = parser.parse_args()
    files = {f"clang {build}": from_clang(build)[1] for build in ("gfx908", "gfx1100 -g")}
    triton = from_triton("amdgpu", "gfx942", assembly=True)
    files["Triton's largest"] = max(triton, key=lambda file: file.stat().st_size)
    for path in options.paths:
        files |= {
            file.name: file for file in (sorted(path.rglob("*.s")) if path.is_dir() else [path])
        }
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in files.items():
            time_file(name, source, options.runs, Path(scratch) / "out.co")


if __name__ == "__main__":
    main()
