"""Edits kernels of sm_35 to sm_72 with unkern, and has NVIDIA's tools say what has changed.

The exit status is 1 if a check fails. The toolkit's nvcc makes no programs for these, so the files
are cubins; edits.py has the hosts.
"""

import re
import struct
from collections.abc import Callable
from itertools import product
from pathlib import Path

from conformance.nvidia import compilers, listing
from conformance.nvidia.edits import NUMBER, SOURCE, expect, run_trials
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.script import argument_parser, exit_with
from conformance.support.tools import REFERENCE, UNKERN, Reference, run, sm_number

ARCHS = ["sm_35", "sm_50", "sm_61", "sm_70"]
# The options of nvcc, and of ptxas.
BUILDS = {
    "plain": ([], []),
    "lineinfo": (["-lineinfo"], ["-lineinfo"]),
    "rdc": (["-rdc=true"], ["-c"]),
    "linked": (["-rdc=true"], ["-c"]),
}
# Kepler's linker leaves nothing that says where a function's jump table ends.
REFUSED = [("sm_35", "linked"), ("sm_37", "linked")]
LINE = re.compile(r"^    \[.*;\n", re.MULTILINE)
BRANCH = re.compile(r"\b(BRA|SSY|PBK|PCNT|CAL|PRET|BSSY|CALL\.REL|RET\.REL)\b")
# With a stall that the compiler does not give a NOP.
NOPS = {35: "    [0x3d] NOP ;\n", 50: "    [B------:R-:W-:-:S09] NOP ;\n"}


class Trial:
    def __init__(self, arch: str, kind: str, folder: Path) -> None:
        self.arch, self.folder, self.layout = arch, folder, Layout.of(arch)
        self.nop = NOPS[35 if sm_number(arch) < 50 else 50]
        self.cubin = folder / "original.cubin"
        ptxas, ptx = compilers.make_ptx(arch, SOURCE, folder, *BUILDS[kind][0])
        if kind == "linked":
            ptxas = REFERENCE / "11.8" / "bin" / "ptxas"
            ptx.write_text(re.sub(r"\.version \S+", ".version 7.8", ptx.read_text()))
        run(ptxas, "-arch", arch, *BUILDS[kind][1], ptx, "-o", self.cubin)
        if kind == "linked":
            unlinked = self.cubin.rename(folder / "unlinked.cubin")
            run(ptxas.with_name("nvlink"), "-arch", arch, unlinked, "-o", self.cubin)
        self.text = self.dis(self.cubin)

    def dis(self, cubin: Path, *options: str) -> str:
        return run(UNKERN, "dis", cubin, *options).decode()

    def patch(self, cubin: Path, text: str, name: str) -> Path:
        run(UNKERN, "patch", cubin, "-", "-o", self.folder / name, stdin=text.encode())
        return self.folder / name

    def vendor(self, tool: str, *arguments: str | Path) -> str:
        tools = Reference.of(self.arch)
        return run(tools.folder / tool, *arguments, env=tools.env).decode()

    def functions(self, cubin: Path) -> list[list[str]]:
        parts = self.vendor("cuobjdump", "-sass", cubin).split("Function : ")[1:]
        return [list(listing.texts(part.encode(), self.layout).values()) for part in parts]

    def doubled(self, offset: int) -> int:
        """Where control goes that went there."""
        index = 2 * self.layout.index(offset)
        return self.layout.address(index - 1) + self.layout.size if index else 0

    def places(self, cubin: Path, pattern: str) -> list[int]:
        found = re.findall(pattern, self.vendor("cuobjdump", "-elf", cubin))
        return [self.layout.index(int(n, 16)) for text in found for n in NUMBER.findall(text)]

    def source_lines(self, cubin: Path) -> list[tuple[str, int]]:
        text = self.vendor("nvdisasm", "-c", "-gi", "-ndf", cubin)
        notes = re.findall(r"(//## File .*)\n(?:.*\n)*?\s+/\*([0-9a-f]+)\*/", text)
        return [(note, self.layout.index(int(address, 16))) for note, address in notes]

    def check_doubled(self, grown: Path) -> None:
        for old, new in zip(self.functions(self.cubin), self.functions(grown), strict=True):
            expect(len(new) == 2 * len(old) and set(new[1::2]) == {"NOP"}, len(old), len(new))
            for index, (before, after) in enumerate(zip(old, new[::2], strict=True)):
                a, b = ([int(n, 16) for n in NUMBER.findall(text)] for text in (before, after))
                wanted = [a]
                if "BRX" in before:
                    wanted = [[-self.layout.address(2 * index) - self.layout.size]]
                elif BRANCH.search(before):
                    wanted = [list(map(self.doubled, a))]
                    if [self.layout.index(n) for n in a] == [index]:
                        wanted.append([self.layout.address(2 * index)])  # still a branch to itself
                elif "MOV" in before and not self.layout.bundle:
                    wanted.append([2 * n for n in a])  # a return address; edits.py looks closer
                # A line with no prefix takes the `.reuse` from the one before it.
                outline = NUMBER.sub("", before)
                same = NUMBER.sub("", after) in (outline, outline.replace(".reuse", ""))
                expect(same and b in wanted, before, "became", after)

        for pattern in [
            r"_OFFSETS\n.*\n\tValue:(.*)",
            r"Offset of Indirect Branch: (\S+)",
            r"Targets: (.*)",
            r"\n(0x\w+) +\S+ +R_CUDA_(?:ABS|CONST)",
        ]:
            old_places = self.places(self.cubin, pattern)
            expect(self.places(grown, pattern) == [2 * n for n in old_places], pattern, old_places)
        moved = [
            (self.doubled(start), self.doubled(start + size) - self.doubled(start))
            for start, size in elf.functions(self.cubin)
        ]
        expect(elf.functions(grown) == moved, "symbols")
        lines = [(note, 2 * index) for note, index in self.source_lines(self.cubin)]
        expect(self.source_lines(grown) == lines, "source lines")

        banks = [b"".join(elf.sections(cubin, ".nv.constant2")) for cubin in (self.cubin, grown)]
        words = list(zip(*(struct.iter_unpack("<I", bank) for bank in banks), strict=True))
        changed = [(a, b) for (a,), (b,) in words if a != b]
        expect(all(b == self.doubled(a) for a, b in changed), "bank 2", changed)
        expect(len(changed) >= 9 or "BRX" not in self.text, "a jump table has not moved")

    def round_trip(self) -> None:
        module = re.sub(r"//.*", "", self.dis(self.cubin, "--module"))
        again = run(UNKERN, "asm", "-", "-o", "-", stdin=module.encode())
        expect(again == self.cubin.read_bytes(), "the module listing")
        same = self.patch(self.cubin, self.text, "same")
        expect(same.read_bytes() == self.cubin.read_bytes(), "an unchanged listing")

    def nops(self) -> None:
        grown = self.patch(self.cubin, LINE.sub(rf"\g<0>{self.nop}", self.text), "grown")
        self.check_doubled(grown)
        nop = re.escape(self.nop[:-1]).replace(r"\ NOP", " +NOP")
        shrunk = self.patch(grown, re.sub(nop + "\n", "", self.dis(grown)), "shrunk")
        # Kepler's pairs that were parted stay so, and a register count may have been raised.
        expect(self.functions(shrunk) == self.functions(self.cubin), "the code did not come back")
        parts = [".nv.info.", ".nv.constant", ".rel.text", ".rela.text", ".symtab"]
        for prefix in parts + [".text"] * (sm_number(self.arch) >= 50):
            same = elf.sections(shrunk, prefix) == elf.sections(self.cubin, prefix)
            expect(same, prefix, "did not come back")
        expect(self.source_lines(shrunk) == self.source_lines(self.cubin), "source lines")

    def bare_nops(self) -> None:
        self.check_doubled(self.patch(self.cubin, LINE.sub(r"\g<0>NOP ;\n", self.text), "bare"))

    def bin2asm(self) -> None:
        if not self.layout.bundle:
            return
        for options in ([], ["--hex"], ["--blocks"]):
            text = self.dis(self.cubin, "--style", "bin2asm", *options)
            same = self.patch(self.cubin, text, "same")
            expect(same.read_bytes() == self.cubin.read_bytes(), "an unchanged listing", *options)
        grown = re.sub(r"^\t.*\n", r"\g<0>\tNOP;\n", text, flags=re.MULTILINE)
        self.check_doubled(self.patch(self.cubin, grown, "grown"))


CHECKS: dict[str, Callable[[Trial], None]] = {
    "round trip": Trial.round_trip,
    "NOPs": Trial.nops,
    "with no prefix": Trial.bare_nops,
    "bin2asm style": Trial.bin2asm,
}


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("archs", nargs="*", default=ARCHS, metavar="ARCH")
    cases = [case for case in product(parser.parse_args().archs, BUILDS) if case not in REFUSED]
    return run_trials("Edits of sm_35 to sm_72", Trial, CHECKS, cases)


if __name__ == "__main__":
    exit_with(main)
