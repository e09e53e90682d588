"""Checks the stand-in for CUDA against the headers and libraries of CUDA 12 and 13.

One program is built in each way that changes how it calls the runtime, and must get its answers.
Every function that a toolkit exports must be defined, if only to fail by name.
The exit status is 1 if a check fails. Needs `scripts/reference-tools programs`.
"""

from pathlib import Path

from conformance.execute.programs import compiled, verdicts
from conformance.nvidia.compilers import find_nvcc
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import REFERENCE, UNKERN, run

BUILDS = {
    "default": [],
    "shared runtime": ["-cudart=shared"],
    "per-thread, rdc, no PIE": ["-default-stream=per-thread", "-rdc=true", "-Xlinker=-no-pie"],
}


def exports(library: Path) -> set[str]:
    lines = run("nm", "--dynamic", "--defined-only", library).decode().splitlines()
    names = (line.split()[-1].partition("@")[0] for line in lines)
    return {name for name in names if name.startswith("cu")}


def main() -> bool:
    argument_parser(__doc__).parse_args()
    ours = exports(UNKERN.resolve().parent / "stand-in" / "libcuda.so.1")
    old = REFERENCE.resolve() / "nvcc-12"
    toolkits = {
        "13": (find_nvcc(), find_nvcc().parents[1] / "lib64"),
        "12": (old / "bin" / "nvcc", old / "targets" / "x86_64-linux" / "lib"),
    }
    rows = [["check", "CUDA", "right", ""]]
    for release, (nvcc, libraries) in toolkits.items():
        theirs = exports(libraries / "libcudart.so") | exports(libraries / "stubs" / "libcuda.so")
        missing = " ".join(sorted(theirs - ours))
        rows.append(["exports", release, str(len(theirs & ours)), missing or "ok"])
        for name, options in BUILDS.items():
            link = [f"-L{libraries}/stubs", "-lcuda"]
            program = compiled("interface.cu", "-arch=sm_90", *options, *link, nvcc=nvcc)
            right, problem = verdicts(UNKERN, "run", "--", program)
            rows.append([name, release, str(right), problem or "ok"])
    print_table("The stand-in for CUDA", rows)
    return all(row[-1] == "ok" for row in rows[1:])


if __name__ == "__main__":
    exit_with(main)
