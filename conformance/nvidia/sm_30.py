"""sm_30, which no vendor's tool here reads, on libraries that its table was not learned from.

At least 99% of the words must be read, every branch must land on an instruction, and every cubin
must come back. Where a kernel has the same length and control words as its sm_35 twin, 99.9% of the
mnemonics must agree, where sm_30 has the twin's instruction. The exit status is 1 if one is missed.
"""

import json
import re
from collections import Counter
from pathlib import Path

from conformance.nvidia import libraries, listing
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import UNKERN, run

TARGET = re.compile(r"\b(?:BRA|SSY|PBK|PCNT|CAL|PRET)\b.*?(-?0x\w+);")
COLUMNS = ["instructions", "raw", "differences", "branches", "astray", "lined up", "disagree"]
COLUMNS += ["cannot agree"]
NOT_ON_SM_30 = ("SHF", "LDG")


def kernels(library: Path, arch: str) -> dict[str, list[str]]:
    text = run(UNKERN, "dis", library, "--arch", arch, "--style", "bin2asm").decode()
    blocks = (block.splitlines() for block in text.split("//Name: ")[1:])
    return {name: [line for line in lines if line[:2] != "//"] for name, *lines in blocks}


def measure(library: Path) -> Counter[str]:
    verified = run(UNKERN, "verify", library, "--arch", "sm_30", "--json", accept=(0, 1))
    counts = Counter({key: value for key, value in json.loads(verified).items() if key in COLUMNS})
    twins = kernels(library, "sm_35")
    for name, lines in kernels(library, "sm_30").items():
        for match in filter(None, map(TARGET.search, lines)):
            counts["branches"] += 1
            counts["astray"] += int(match[1], 16) not in range(0, 8 * len(lines), 8)
        twin = twins.get(name, [])
        if lines[::8] != twin[::8]:
            continue
        for ours, theirs in zip(lines, twin, strict=True):
            if listing.mnemonic(theirs[:-1]) in NOT_ON_SM_30:
                counts["cannot agree"] += 1
            elif not ours.startswith(("SCHI", "BINCODE")):
                counts["lined up"] += 1
                counts["disagree"] += listing.mnemonic(ours[:-1]) != listing.mnemonic(theirs[:-1])
    return counts


def main() -> bool:
    argument_parser(__doc__).parse_args()
    results = {library.name: measure(library) for library in libraries.present("sm_30")}
    total = results["all"] = sum(results.values(), Counter())
    rows = [[name, *(f"{counts[key]:,}" for key in COLUMNS)] for name, counts in results.items()]
    print_table("sm_30", [["library", *COLUMNS], *rows])
    return (
        0 < 100 * total["raw"] + 1 <= total["instructions"]
        and total["differences"] + total["astray"] == 0
        and 0 < 1000 * total["disagree"] + 1 <= total["lined up"]
    )


if __name__ == "__main__":
    exit_with(main)
