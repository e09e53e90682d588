"""Rewrites tests/target/nvidia/sass/cases: words, as nvdisasm and unkern print them.

The words come from kernels.cu, and from flipping bits of those. Saved listings depend on unkern's
text staying as it is, so in the diff no line may keep its word and change its text.
"""

import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from conformance.nvidia import compilers, listing, oracle, words
from conformance.nvidia.command import Unkern
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.script import argument_parser, exit_with
from conformance.support.tools import ROOT, run

ARCHS = ["sm_35", "sm_61", "sm_75", "sm_86", "sm_90a", "sm_100a", "sm_120a"]
FOLDER = ROOT / "tests/target/nvidia/sass/cases"
UNKERN = Unkern()


def one_of_each(arch: str, candidates: list[int], kind: Callable[[str], str]) -> list[int]:
    code, texts = oracle.nvdisasm(arch, candidates)
    chosen = {kind(text): code[index] for index, text in texts.items()}
    return [word for _, word in sorted(chosen.items())]


def outline(text: str) -> str:
    """The text without its guard, registers, numbers and operand modifiers."""
    name, _, operands = re.sub(r"^@\S+ ", "", text).partition(" ")
    return name + " " + re.sub(r"[^R,\[]", "", operands)


def source_text(arch: str, word: int, index: int) -> str:
    """In its place, and with no code around it for a branch to have a label in."""
    layout = Layout.of(arch)
    slot = index % max(layout.bundle, 1)
    base = layout.address(index - slot) - (layout.size if layout.bundle else 0)
    command = ["dis", "--raw", "--arch", arch, "--base", str(base), "-"]
    text = run(UNKERN.path, *command, stdin=layout.pack([layout.padding] * slot + [word])).decode()
    line = [line for line in text.splitlines() if line.startswith(" ")][slot]
    return " ".join(line.partition("]")[2].partition(";")[0].split())


def write(arch: str) -> None:
    compiled = sorted(
        {w for cubin in compilers.cuda(arch) for w in Layout.of(arch).unpack(elf.code(cubin))}
    )
    mutator = words.Mutator(Layout.of(arch), compiled, arch)
    mutated = [word for _ in range(4) for word in mutator.sweep()]
    chosen = one_of_each(arch, compiled, outline) + one_of_each(arch, mutated, listing.mnemonic)
    chosen = [word for word in chosen if not source_text(arch, word, 0).startswith(".inst")]

    code, texts = oracle.nvdisasm(arch, chosen)
    lines = []
    for index, word in enumerate(code):
        vendor, source = texts[index], source_text(arch, word, index)
        same = source.split() == vendor.split()
        lines.append(
            "\t".join(
                [f"0x{word:0{-(-Layout.of(arch).bits // 4)}x}", vendor] + ([] if same else [source])
            )
            + "\n"
        )
    (FOLDER / f"{arch}.txt").write_text("".join(lines))


def main() -> None:
    argument_parser(__doc__).parse_args()
    FOLDER.mkdir(exist_ok=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(write, ARCHS))


if __name__ == "__main__":
    exit_with(main)
