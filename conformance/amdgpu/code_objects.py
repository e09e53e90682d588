"""AMD code objects against LLVM 22: compiled kernels of each generation, and rocSPARSE.

The llvm style must be llvm-objdump's text, no word may be raw, every code object must come back,
and llvm-mc must accept every descriptor's block and rebuild all bits but those that follow it.
The exit status is 1 if not. Needs `scripts/reference-tools rocm`.
"""

import json
import re
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import zip_longest
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.amdgpu.rocm import llvm
from conformance.amdgpu.selection import Selection
from conformance.support.script import exit_with
from conformance.support.table import print_counts
from conformance.support.tools import UNKERN, run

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


def is_sound(total: Counter[str]) -> bool:
    return total["descriptors"] > 0 and not any(total[key] for key in FAULTS)


def check_compiled(selection: Selection) -> bool:
    results = {b: sum(map(measure, rocm.compiled(b)), Counter[str]()) for b in selection.builds()}
    total = print_counts("Compiled by clang 22, linked and relocatable", results, COUNTS + FAULTS)
    return is_sound(total) and total["with other bits"] == 0


def check_library(selection: Selection) -> bool:
    results: dict[str, Counter[str]] = defaultdict(Counter)
    for target, file in selection.images():
        results[target].update(measure(file))
    return is_sound(print_counts(selection.library.name, results, COUNTS + FAULTS))


def main() -> bool:
    selection = Selection.from_command_line(__doc__, step=1)
    compiled = selection.only == "library" or check_compiled(selection)
    library = selection.only == "compiled" or check_library(selection)
    return compiled and library


if __name__ == "__main__":
    exit_with(main)
