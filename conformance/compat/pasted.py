"""What other tools print, given to `asm --raw`, comes back as the bytes that they printed.

Where their text has lost bits, the bytes must differ in nothing else, or `asm` must refuse.
"""

import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from conformance.nvidia import libraries, oracle
from conformance.nvidia.command import Unkern
from conformance.support import elf
from conformance.support.script import argument_parser, draw, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, run, sm_number

UNKERN = Unkern()
OBJDUMP = "llvm-objdump-22"
VERDICTS = ["same", "same but for unprinted bits", "refused", "wrong"]
# What a source listing has and these tools' text lacks. The prefix can hide `.reuse`.
UNPRINTED = {"Triton": rb" bits\[\S+", "nvdisasm": rb" bits\[\S+|\[B.{19}|\.reuse"}


def nvidia_texts(arch: str, cubin: Path) -> Iterator[tuple[str, bytes]]:
    yield "cuobjdump -sass", oracle.cuobjdump(arch, cubin)
    yield "nvdisasm -hex", oracle.nvdisasm_listing(arch, cubin, "-hex")
    if sm_number(arch) >= 70:
        yield "nvdisasm", oracle.nvdisasm_listing(arch, cubin)
        yield "Triton", run(UNKERN.path, "dis", cubin, "--style", "triton")


def amd_texts(file: Path) -> Iterator[tuple[str, bytes]]:
    for flags in ([], ["--symbolize-operands"]):
        yield " ".join(["llvm-objdump", *flags]), run(OBJDUMP, "-d", "-z", *flags, file)


def verdict(tool: str, arch: str, text: bytes, code: bytes) -> tuple[str, str]:
    raw = ["--raw", "--arch", arch, "-"]
    command = [str(UNKERN.path), "asm", *raw, "-o", "-"]
    done = subprocess.run(command, input=text, capture_output=True)
    if done.returncode != 0:
        return "refused" if done.returncode == 2 else "wrong", done.stderr.decode()
    if done.stdout == code:
        return "same", ""
    if tool in UNPRINTED:
        ours, theirs = (
            re.sub(UNPRINTED[tool], b"", run(UNKERN.path, "dis", *raw, stdin=words))
            for words in (done.stdout, code)
        )
        if ours == theirs:
            return "same but for unprinted bits", ""
    return "wrong", ""


def paste(image: tuple[str, Path]) -> list[tuple[str, str, str]]:
    """Each tool, the verdict on its text of the image, and unkern's message."""
    arch, file = image
    if arch.startswith("sm_"):
        texts, code = nvidia_texts(arch, file), elf.code(file)
    else:
        texts, code = amd_texts(file), b"".join(elf.sections(file, ".text"))
    return [(tool, *verdict(tool, arch, text, code)) for tool, text in texts]


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--instructions", type=int, default=300_000, help="of NVIDIA's libraries")
    parser.add_argument("--sample", type=int, metavar="N", help="draw N images of each vendor")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    cubins = libraries.sample(UNKERN, options.instructions, options.seed)
    nvidia = [(arch, cubin) for arch in cubins for cubin in cubins[arch]]
    fixtures = sorted(ROOT.glob("tests/fixtures/amd/gfx*.co"))
    amd = [(file.stem, file) for file in fixtures if not file.stem.startswith("gfx6")]
    images = draw(nvidia, options.sample, options.seed) + draw(amd, options.sample, options.seed)

    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    causes: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for (arch, file), verdicts in zip(images, pool.map(paste, images), strict=True):
            for tool, outcome, message in verdicts:
                counts[tool][outcome] += 1
                general = re.sub(r"`\(.*?\)|`.*?`", "...", message)
                found = re.findall(r"input:\d+:\d+: (.*)", general)
                causes.update({f"{tool}: {cause}" for cause in found})
                if outcome == "wrong":
                    print(f"wrong: {tool}, {arch}, {file}")

    rows = [[tool, *(str(tally[name]) for name in VERDICTS)] for tool, tally in counts.items()]
    print_table("Whole images, pasted", [["from", *VERDICTS], *rows])
    for cause, count in sorted(causes.items()):
        print(f"{count:5} refused, {cause}")
    return not any(tally["wrong"] for tally in counts.values())


if __name__ == "__main__":
    exit_with(main)
