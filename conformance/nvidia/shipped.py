"""Puts a NOP into the kernels of shipped libraries, and has NVIDIA's tools check a sample of them.

The libraries are the toolkit's cuBLASLt and those that are named, such as sgl-kernel's; and our
Triton kernels. Each kernel is patched three times, with default options: the NOP goes behind its
first instruction, at a random place, and at an awkward one. The exit status is 1 if fewer than
99.9% of the edits are taken for some architecture of a library, or if an address is wrong.
Needs `scripts/reference-tools triton`.
"""

import hashlib
import random
import re
import struct
import sys
import tempfile
from argparse import Namespace
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from conformance.nvidia import listing
from conformance.nvidia.command import Image, Unkern
from conformance.nvidia.edits import BRANCHES, NUMBER, Mismatch, expect, vendor
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.script import exit_with, library_parser
from conformance.support.table import print_table
from conformance.support.tools import UNKERN, ToolError, find_library, run, sm_number
from conformance.triton_kernels import from_triton

TRITON_ARCHS = ["sm_80", "sm_90a", "sm_100a"]
PLACES = ["first", "random", "awkward"]
COLUMNS = ["images", "kernels", *(f"refused {place}" for place in PLACES), "witnessed", "wrong"]
WORD = 16
LARGEST_WITNESSED = 12_000  # instructions

# An instruction's line, and no other, starts so.
INDENT = re.compile(r"\n    (?=\[|\.inst)")
# An LEPC or a call, with the place behind it; or a label that an attribute names.
BEHIND = re.compile(r" (?:LEPC|CALL)\b.*\n")
NAMED = re.compile(r"[A-Z]\((\.L\d+)\)")


@dataclass(frozen=True)
class Edit:
    """A kernel's listing with a NOP before the instruction of this index."""

    text: str
    index: int
    follows_labels: bool

    def instruction(self, offset: int) -> int:
        return offset + WORD * (offset >= WORD * self.index)

    def target(self, offset: int) -> int:
        stays = self.follows_labels and offset == WORD * self.index
        return offset if stays else self.instruction(offset)


def with_nop(kernel: str, place: str, chooser: random.Random) -> Edit:
    """A kernel with no awkward place gets another random one."""
    starts = [match.start() + 1 for match in INDENT.finditer(kernel)]
    ends = [kernel.index("\n", starts[0]) + 1]
    if place == "awkward":
        ends = [match.end() for match in BEHIND.finditer(kernel)]
        for label in NAMED.findall(kernel, starts[-1])[:100]:
            ends.append(kernel.index("\n", kernel.index(f"\n{label}:") + 1) + 1)
    if place == "random" or not ends:
        start = chooser.choice(starts)
        ends = [start, kernel.index("\n", start) + 1]
    at = chooser.choice(ends)
    follows_labels = not INDENT.match(kernel, kernel.rindex("\n", 0, at - 1))
    index = sum(start < at for start in starts)
    return Edit(f"{kernel[:at]}    NOP ;\n{kernel[at:]}", index, follows_labels)


def patch(unkern: Unkern, cubin: Path, heading: str, edits: dict[int, Edit], output: Path) -> None:
    """Takes the refused ones out of `edits`."""
    source = output.with_suffix(".sass")
    while edits:
        source.write_text(heading + "".join(edit.text for edit in edits.values()) + ".end\n")
        try:
            run(unkern.path, "patch", cubin, source, "-o", output)
            return
        except ToolError as error:
            blamed = re.findall(r"\.sass:(\d+):\d+: (.*)", str(error))
            if not blamed:
                raise
        first = heading.count("\n")
        for number, edit in list(edits.items()):
            last = first + edit.text.count("\n")
            if reasons := [reason for line, reason in blamed if first < int(line) <= last]:
                where = f"{cubin.name}, kernel {number + 1}, NOP at {WORD * edit.index:#x}"
                print(f"{where}: {reasons[0]}", file=sys.stderr)
                del edits[number]
            first = last


def disassemble(arch: str, codes: list[bytes], file: Path) -> list[list[str]]:
    """nvdisasm is slow to start, so it gets them all at once. Each has its own addresses."""
    file.write_bytes(b"".join(codes))
    name = arch.replace("sm_", "SM").rstrip("f")
    texts = listing.texts(vendor("nvdisasm", "-b", name, "-ndf", file).encode(), Layout.of(arch))

    def from_start(index: int, start: int) -> str:
        text = texts.get(index, "")
        return NUMBER.sub(lambda n: hex(int(n[0], 16) - start), text) if is_relative(text) else text

    results, start = [], 0
    for code in codes:
        indices = range(start // WORD, (start + len(code)) // WORD)
        results.append([from_start(index, start) for index in indices])
        start += len(code)
    return results


def is_relative(text: str) -> bool:
    return any(name in text for name in BRANCHES) and "BRX" not in text


def check_code(old: list[str], new: list[str], edit: Edit) -> None:
    expect(len(new) == len(old) + 1 and new[edit.index] == "NOP", "no NOP at", edit.index)
    calls = [i for i, text in enumerate(old) if "CALL." in text]
    counters = [i for i, text in enumerate(old) if re.fullmatch(r"LEPC R\d+", text)]
    # What a move of each of these numbers must become. It may as well be a constant, and stay.
    addresses = {WORD * (i + 1): edit.target(WORD * (i + 1)) for i in calls}
    addresses |= {WORD * i: edit.instruction(WORD * i) for i in counters if i + 1 not in calls}
    # Before a call that never returns, ptxas may count from just before the LEPC.
    near = {WORD * (i - 1) for i in counters}
    unmoved, moved = set[int](), set[int]()
    for index, before in enumerate(old):
        offset = edit.instruction(WORD * index)
        after = new[offset // WORD]
        expect(NUMBER.sub("", before) == NUMBER.sub("", after), before, "became", after)
        a, b = ([int(n, 16) for n in NUMBER.findall(text)] for text in (before, after))
        if "BRX" in before:
            is_right = b == [-(offset + WORD)]
        elif is_relative(before):
            is_right = b == [n and edit.target(n) for n in a]
        elif "MOV" in before and a and a[0] in addresses:
            is_right = b in (a, [addresses[a[0]]])
            (moved if b == [addresses[a[0]]] else unmoved).add(a[0])
        else:
            is_right = a == b or ("MOV" in before and a[0] in near and b == [edit.target(a[0])])
        expect(is_right, before, "became", after)
    expect(unmoved <= moved, "return addresses stayed:", *map(hex, unmoved - moved))
    for index in counters:
        if index + 1 in calls:
            expect("CALL." in new[edit.instruction(WORD * index) // WORD + 1], "a parted LEPC")


def read_attributes(cubin: Path, name: str) -> list[list[int]]:
    """The exits, other instructions and branch targets that cuobjdump finds in the attributes."""
    dump = vendor("cuobjdump", "-elf", cubin).partition(f"\n.nv.info.{name}\n")[2]
    own = dump.partition("\n.")[0]
    patterns = [
        r"EXIT_INSTR_OFFSETS\n.*\n\tValue:(.*)",
        r"(?<!EXIT_INSTR)_OFFSETS\n.*\n\tValue:(.*)|(?:Branch|[Oo]ffset) ?: (0x\w+)|\t(0x\w+)\t:",
        r"Targets: (.*)",
    ]
    found = (" ".join(m[m.lastindex or 0] for m in re.finditer(p, own)) for p in patterns)
    return [[int(number, 16) for number in NUMBER.findall(text)] for text in found]


def witness(arch: str, name: str, cubin: Path, results: dict[Path, Edit]) -> None:
    def own(file: Path, prefix: str) -> bytes:
        return b"".join(elf.sections(file, f"{prefix}.{name}\0"))

    codes = [own(file, ".text") for file in (cubin, *results)]
    old, *news = disassemble(arch, codes, cubin.with_name("code"))
    _, instructions, targets = read_attributes(cubin, name)
    for new, (file, edit) in zip(news, results.items(), strict=True):
        # A NOP between an LEPC and its call goes before both.
        pair = " ".join(old[max(edit.index - 1, 0) : edit.index + 1])
        if re.match(r"LEPC R\d+ CALL", pair):
            edit = replace(edit, index=edit.index - 1, follows_labels=True)
        check_code(old, new, edit)
        exits = [WORD * i for i, text in enumerate(new) if listing.mnemonic(text) == "EXIT"]
        wanted = [exits, [*map(edit.instruction, instructions)], [*map(edit.target, targets)]]
        expect(read_attributes(file, name) == wanted, "attributes")
        banks = (struct.iter_unpack("<I", own(one, ".nv.constant2")) for one in (cubin, file))
        for (a,), (b,) in zip(*banks, strict=True):
            expect(b == (edit.target(a) if a in targets else a), "bank 2:", a, "became", b)


def try_cubin(unkern: Unkern, arch: str, cubin: Path, is_witnessed: bool) -> Counter[str]:
    chooser = random.Random(hashlib.sha256(cubin.read_bytes()).digest())
    text = run(unkern.path, "dis", cubin).decode().removesuffix(".end\n")
    heading, *kernels = re.split(r"(?<=\n)(?=\.kernel )", text)
    counts = Counter(images=1, kernels=len(kernels))
    results = {}
    for place in PLACES:
        edits = {number: with_nop(kernel, place, chooser) for number, kernel in enumerate(kernels)}
        patch(unkern, cubin, heading, edits, output := cubin.with_name(place))
        counts[f"refused {place}"] = len(kernels) - len(edits)
        results[output] = edits

    # Kernels with calls or jump tables have most to go wrong.
    fit = [
        number
        for number, kernel in enumerate(kernels if is_witnessed else [])
        if kernel.count("\n") <= LARGEST_WITNESSED and all(number in e for e in results.values())
    ]
    hard = [number for number in fit if re.search(" (CALL|BRX)", kernels[number])]
    if fit:
        number = chooser.choice(hard or fit)
        name = kernels[number].split(maxsplit=2)[1]
        counts["witnessed"] += 1
        try:
            witness(arch, name, cubin, {file: edits[number] for file, edits in results.items()})
        except Mismatch as error:
            counts["wrong"] += 1
            print(f"{cubin.name}, kernel {number + 1}: {error}", file=sys.stderr)
    return counts


def try_images(options: Namespace, images: list[Image], half: str | None) -> Counter[str]:
    """Those of one architecture in one library."""
    unkern, counts, room = Unkern(options.unkern), Counter[str](), options.megabytes << 20
    seen = set()
    for image in random.Random(0).sample(images, len(images)):
        if room <= 0:
            break
        with tempfile.TemporaryDirectory() as folder:
            run(unkern.path, "extract", image.file, "--image", image.index, "-o", folder)
            cubin = next(Path(folder).iterdir())
            digest = hashlib.sha256(cubin.read_bytes()).digest()
            if digest in seen or half == ("even" if digest[0] % 2 else "odd"):
                continue
            seen.add(digest)
            counts += try_cubin(unkern, image.arch, cubin, counts["witnessed"] < options.witnessed)
            room -= image.size
    return counts


def row_of(name: str, counts: Counter[str]) -> list[str]:
    refused = max(counts[f"refused {place}"] for place in PLACES)
    is_met = 1000 * refused <= counts["kernels"] and not counts["wrong"]
    return [name, *(f"{counts[column]:,}" for column in COLUMNS), "" if is_met else "missed"]


def main() -> bool:
    parser = library_parser(__doc__)
    parser.add_argument("--megabytes", type=int, default=30, help="of images, for each row")
    parser.add_argument("--witnessed", type=int, default=5, help="kernels, for each row")
    parser.add_argument("--unkern", type=Path, default=UNKERN)
    options = parser.parse_args()

    files = [f for p in options.paths for f in (sorted(p.rglob("*.so")) if p.is_dir() else [p])]
    files += filter(None, [find_library("cublasLt")])
    sources = [(file.name.partition(".")[0], file) for file in files]
    for arch in TRITON_ARCHS:
        cubins = from_triton("tensor_cores", arch) + from_triton("everyday", arch)
        sources += (("Triton", cubin) for cubin in cubins)

    piles: defaultdict[tuple[str, str], list[Image]] = defaultdict(list)
    for name, file in sources:
        for image in Unkern(options.unkern).cubins(file):
            if sm_number(image.arch) >= 75:
                piles[name, image.arch].append(image)
    halves = [None if name == "Triton" else options.half for name, _ in piles]
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(partial(try_images, options), piles.values(), halves))

    rows = [
        row_of(", ".join(key), c) for key, c in zip(piles, results, strict=True) if c["kernels"]
    ]
    rows = [*sorted(rows), row_of("all", sum(results, Counter[str]()))]
    print_table("An inserted NOP", [["", *COLUMNS, ""], *rows])
    if not options.paths:
        print("sgl-kernel was skipped: give the path of its folder.")
    return not any(row[-1] for row in rows)


if __name__ == "__main__":
    exit_with(main)
