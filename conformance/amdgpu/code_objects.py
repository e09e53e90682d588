"""AMD code objects against LLVM 22: compiled kernels of each generation, and rocSPARSE.

The llvm style must be llvm-objdump's text, no word may be raw, every code object must come back,
and llvm-mc must accept every descriptor's block and rebuild all bits but those that follow it.
The exit status is 1 if not. Needs `scripts/reference-tools rocm`.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import zip_longest
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.amdgpu.rocm import UNKERN, llvm
from conformance.support.table import print_table
from conformance.support.tools import run

COUNTS = ["images", "instructions", "descriptors", "with other bits"]
FAULTS = ["lines differ", "raw", "differences", "fixed", "not rebuilt"]
BLOCK = re.compile(
    r"^(\.amdhsa_kernel (\S+)\n(?: .*\n)*\.end_amdhsa_kernel\n)((?:\.descriptor .*\n)*)", re.M
)
BITS = re.compile(r"bits\[(?:(\d+):)?(\d+)\]=(\w+)")
ENTRY_OFFSET = (2**64 - 1) << 128


def descriptors(file: Path) -> dict[str, int]:
    """Each as one number, without its entry offset, which only a linker can fill in."""
    options = ["--elf-output-style=JSON", "--sections", "--symbols"]
    elf, data = json.loads(run(llvm("readobj"), *options, file))[0], file.read_bytes()
    found = {}
    for symbol in (entry["Symbol"] for entry in elf["Symbols"]):
        if (name := symbol["Name"]["Name"]).endswith(".kd"):
            section = elf["Sections"][symbol["Section"]["Value"]]["Section"]
            start = section["Offset"] + symbol["Value"] - section["Address"]
            found[name[:-3]] = int.from_bytes(data[start : start + 64], "little") & ~ENTRY_OFFSET
    return found


def compare_descriptors(file: Path, listing: str, counts: Counter[str]) -> None:
    wanted, blocks = descriptors(file), BLOCK.findall(listing)
    target = listing.split(".target ", 1)[1].split("\n", 1)[0]
    source = ".rodata\n" + "".join(block for block, _, _ in blocks)
    with tempfile.NamedTemporaryFile() as output:
        run(*rocm.assembler(target), "-o", output.name, stdin=source.encode())
        built = descriptors(Path(output.name))
    for _, name, other_bits in blocks:
        counts["with other bits"] += bool(other_bits)
        for high, low, value in BITS.findall(other_bits):
            mask = 2 ** (int(high or low) + 1) - 2 ** int(low)
            built[name] = built[name] & ~mask | int(value, 16) << int(low)
    counts["descriptors"] += len(wanted)
    counts["not rebuilt"] += sum(built.get(name) != bits for name, bits in wanted.items())


def measure(file: Path) -> Counter[str]:
    counts = Counter(json.loads(run(UNKERN, "verify", file, "--json", accept=(0, 1))))
    theirs, ours = run(llvm("objdump"), "-d", file), run(UNKERN, "dis", file, "--style", "llvm")
    if theirs != ours:
        differing = [p for p in zip_longest(theirs.split(b"\n"), ours.split(b"\n")) if p[0] != p[1]]
        counts["lines differ"] += len(differing)
        print(file.name, *differing[0], sep="\n  ", file=sys.stderr)
    listing = run(UNKERN, "dis", file).decode()
    counts["fixed"] += listing.count("\n.fixed ")
    compare_descriptors(file, listing, counts)
    return counts


def report(title: str, results: dict[str, Counter[str]]) -> bool:
    total = results["all"] = sum(results.values(), Counter())
    columns = COUNTS + FAULTS
    rows = [[name, *(f"{one[key]:,}" for key in columns), ""] for name, one in results.items()]
    print_table(title, [["", *columns, ""], *rows])
    return total["descriptors"] > 0 and not any(total[key] for key in FAULTS)


def check_compiled() -> bool:
    results = {b: sum(map(measure, rocm.compiled(b)), Counter[str]()) for b in rocm.BUILDS}
    sound = report("Compiled by clang 22, linked and relocatable", results)
    return sound and results["all"]["with other bits"] == 0


def check_library(library: Path, step: int) -> bool:
    results: dict[str, Counter[str]] = defaultdict(Counter)
    for index, target, _ in rocm.images(library)[::step]:
        with tempfile.TemporaryDirectory() as scratch:
            results[target].update(measure(rocm.extract(library, index, Path(scratch))))
    return report(library.name, results)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="conformance.amdgpu.code_objects", description=__doc__)
    parser.add_argument("--only", choices=["compiled", "library"])
    parser.add_argument("--library", type=Path, default=rocm.LIBRARY)
    parser.add_argument("--step", type=int, default=1, help="take every so many of its images")
    options = parser.parse_args()
    compiled = options.only == "library" or check_compiled()
    library = options.only == "compiled" or check_library(options.library, options.step)
    return compiled and library


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
