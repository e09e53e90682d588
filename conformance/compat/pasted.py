"""What other tools print, given to `asm --raw`, comes back as the bytes that they printed.

Where their text has lost bits, the bytes must differ in nothing else, or `asm` must refuse.
"""

import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from conformance.nvidia import libraries
from conformance.nvidia.command import Unkern
from conformance.support import elf
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, Reference, run, sm_number

UNKERN = Unkern()
OBJDUMP = "llvm-objdump-22"
VERDICTS = ["same", "same but for unprinted bits", "refused", "wrong"]
# What a source listing has and these tools' text lacks. The prefix can hide `.reuse`.
UNPRINTED = {"Triton": rb" bits\[\S+", "nvdisasm": rb" bits\[\S+|\[B.{19}|\.reuse"}


def nvidia_texts(arch: str, cubin: Path) -> Iterator[tuple[str, bytes]]:
    tools = Reference.of(arch)
    yield "cuobjdump -sass", run(tools.cuobjdump, "-sass", cubin, env=tools.env)
    yield "nvdisasm -hex", run(tools.nvdisasm, "-hex", cubin)
    if sm_number(arch) >= 70:
        yield "nvdisasm", run(tools.nvdisasm, cubin)
        yield "Triton", run(UNKERN.path, "dis", cubin, "--style", "triton")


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


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--instructions", type=int, default=300_000, help="of NVIDIA's libraries")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    causes: Counter[str] = Counter()

    def count(tool: str, arch: str, text: bytes, file: Path, code: bytes) -> None:
        outcome, message = verdict(tool, arch, text, code)
        counts[tool][outcome] += 1
        found = re.findall(r"input:\d+:\d+: (.*)", re.sub(r"`\(.*?\)|`.*?`", "...", message))
        causes.update({f"{tool}: {cause}" for cause in found})
        if outcome == "wrong":
            print(f"wrong: {tool}, {arch}, {file}")

    for arch, cubins in libraries.sample(UNKERN, options.instructions, options.seed).items():
        for cubin in cubins:
            for tool, text in nvidia_texts(arch, cubin):
                count(tool, arch, text, cubin, elf.code(cubin))
    for file in sorted(ROOT.glob("tests/fixtures/amd/gfx*.co")):
        if not file.stem.startswith("gfx6"):
            code = b"".join(elf.sections(file, ".text"))
            for flags in ([], ["--symbolize-operands"]):
                text = run(OBJDUMP, "-d", "-z", *flags, file)
                count(" ".join(["llvm-objdump", *flags]), file.stem, text, file, code)

    rows = [[tool, *(str(tally[name]) for name in VERDICTS)] for tool, tally in counts.items()]
    print_table("Whole images, pasted", [["from", *VERDICTS], *rows])
    for cause, images in sorted(causes.items()):
        print(f"{images:5} refused, {cause}")
    return not any(tally["wrong"] for tally in counts.values())


if __name__ == "__main__":
    exit_with(main)
