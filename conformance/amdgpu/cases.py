"""Records tests/target/amdgpu/gcn/cases: instructions that LLVM 22 prints and assembles.

A line is the dwords, two blanks, and llvm-objdump's text, which llvm-mc turns back into those
dwords. unkern has no part in choosing them. Needs `scripts/reference-tools llvm`.
"""

import random
import re
import struct

from conformance.amdgpu.assemblers import REFUSED, llvm_answers
from conformance.amdgpu.oracle import Target
from conformance.amdgpu.words import MISREAD, UNFAITHFUL, crashes_llvm, spread_word
from conformance.support.script import argument_parser, exit_with
from conformance.support.tools import ROOT, run

ASSEMBLED = ["gfx600", "gfx700"]
TARGETS = "gfx803 gfx900 gfx90a gfx950 gfx1030 gfx1030/64 gfx1100 gfx1201 gfx1250"
WORDS = 60_000
CASES = 500


def sound_cases(target: Target, generator: random.Random) -> list[tuple[bytes, str]]:
    words = [word for _ in range(WORDS) if not crashes_llvm(word := spread_word(generator))]
    texts = {line.text for line in target.theirs(words) if line and line.size}
    lines = sorted(
        text for text in texts if not MISREAD.search(text) and not UNFAITHFUL.search(text)
    )
    codes = [code for code in target.their_bytes(lines) if code]
    printed = [
        (code, line.text) for code, line in zip(codes, target.theirs(codes), strict=True) if line
    ]
    again = target.their_bytes([text for _, text in printed])
    return [case for case, code in zip(printed, again, strict=True) if case[0] == code]


def borrowed_cases(target: Target, generator: random.Random) -> list[tuple[bytes, str]]:
    """For a processor that LLVM only assembles: gfx803's lines, as llvm-mc echoes them."""
    lines = "\n".join(text for _, text in sound_cases(Target("gfx803"), generator))
    output = run(*target.llvm_mc, "--show-encoding", stdin=lines.encode(), accept=(0, 1))
    return [
        (bytes(int(byte, 16) for byte in code.split(",")), text)
        for text, code in re.findall(r"\t(.*?) *; encoding: \[(.*)\]", output.decode())
    ]


def record(target: Target) -> str:
    generator = random.Random(target.name)
    sound = (borrowed_cases if target.name in ASSEMBLED else sound_cases)(target, generator)
    generator.shuffle(sound)
    by_mnemonic = {text.split()[0]: (code, text) for code, text in sound}
    chosen = generator.sample(list(by_mnemonic.values()), min(CASES, len(by_mnemonic)))
    # After some errors llvm-mc still prints bytes.
    answers = llvm_answers(target, [text for _, text in chosen])
    chosen = [case for case, one in zip(chosen, answers, strict=True) if REFUSED not in one]
    return "".join(
        " ".join(f"{dword:08x}" for (dword,) in struct.iter_unpack("<I", code)) + f"  {text}\n"
        for code, text in sorted(chosen, key=lambda case: case[1])
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("targets", nargs="*", default=ASSEMBLED + TARGETS.split())
    for name in parser.parse_args().targets:
        path = ROOT / "tests/target/amdgpu/gcn/cases" / f"{name.replace('/', '.wave')}.txt"
        path.write_text(record(Target(name)))


if __name__ == "__main__":
    exit_with(main)
