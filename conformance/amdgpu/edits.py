"""A NOP goes behind every instruction of a code object, and LLVM's tools look at the result.

Where each old instruction has gone is read from llvm-objdump alone. Every branch, every address
that is made from the program counter, every symbol, relocation and entry offset, and every address
in the debug information must then lead to the same thing as before, and neither llvm-readelf nor
llvm-dwarfdump may have a new complaint. Each code object is edited twice: by `patch`, and as a
module listing. An edit that puts a branch's target out of its reach gets hops, and is only counted;
conformance.amdgpu.growth checks those. The exit status is 1 if anything is astray.
Needs `scripts/reference-tools rocm`.
"""

import json
import re
import subprocess
import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.amdgpu.code_objects import descriptors
from conformance.amdgpu.rocm import llvm
from conformance.amdgpu.selection import Selection
from conformance.support.script import exit_with
from conformance.support.table import print_counts
from conformance.support.tools import UNKERN, run

NOP = "s_nop 13"  # which no compiler writes, unless a hazard happens to need it
INSTRUCTION = re.compile(r"^    (?:[a-z]|\.inst ).*\n", re.M)
LINE = re.compile(r"^\t(\w.*?) *// (\w+): ([0-9A-F ]+?)(?: <.*>)?$", re.M)
BRANCH = re.compile(r"s_(branch|cbranch_\w+|call_[bi]64) ")
ADD = re.compile(r"s_add(_u32|_co_u32|c_u32|_co_ci_u32|_nc_u64) (\S+), \2, ")
# Each alternative starts with a literal, which `re` finds quickly in tens of megabytes.
DEBUG_ADDRESS = re.compile(r"(?:0x(?=[0-9a-f]{16}\b)|pc=|\.\.\.)([0-9a-f]{8,16})")
BRANCH_REACH = range(-128 << 10, 128 << 10)  # in bytes, from the end of the branch
PRELOAD_LENGTH = 0x7F << 464
COLUMNS = ["instructions", "branches", "addresses", "symbols", "relocations", "debug"]
COLUMNS += ["with hops", "astray"]

Place = tuple[str, int]


def with_nops(listing: str) -> str:
    """Within kernels only: a module's metadata has indented lines too."""
    head, mark, rest = listing.partition("\n.kernel ")
    return head + mark + INSTRUCTION.sub(rf"\g<0>    {NOP}\n", rest)


def signed(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


class CodeObject:
    """A linked one. A place is a function and the number of an original instruction in it, or a
    section and an offset."""

    def __init__(self, file: Path, has_nops: bool) -> None:
        self.file, self.data = file, file.read_bytes()
        options = ["--elf-output-style=JSON", "--sections", "--symbols", "--dyn-symbols"]
        elf = json.loads(run(llvm("readobj"), *options, file))[0]
        sections = (entry["Section"] for entry in elf["Sections"])
        self.sections = [section for section in sections if section["Address"]]
        symbols = (entry["Symbol"] for entry in elf["Symbols"] + elf["DynamicSymbols"])
        self.symbols = [symbol for symbol in symbols if 0 < symbol["Section"]["Value"] < 0xFF00]
        lines = LINE.findall(run(llvm("objdump"), "-d", file).decode())
        self.addresses = [int(address, 16) for _, address, _ in lines]
        self.code: list[tuple[int, str, list[int]]] = []
        self.starts: dict[int, Place] = {}
        self.extents: list[tuple[int, int, str]] = []
        preloading = {name for name, bits in descriptors(file).items() if bits & PRELOAD_LENGTH}
        functions = (symbol for symbol in self.symbols if symbol["Type"]["Name"] == "Function")
        for start, size, name in sorted(
            {(f["Value"], f["Size"], f["Name"]["Name"]) for f in functions}
        ):
            first, end = (bisect_right(self.addresses, at - 1) for at in (start, start + size))
            own = self.original_lines(lines[first:end], start, name in preloading, has_nops)
            for number, (text, address, words) in enumerate(own):
                self.starts[int(address, 16)] = (name, number)
                self.code.append((int(address, 16), text, [int(w, 16) for w in words.split()]))
            self.extents.append((start, start + size, name))

    @staticmethod
    def original_lines(
        lines: list[tuple[str, str, str]], start: int, preloads: bool, has_nops: bool
    ) -> list[tuple[str, str, str]]:
        """Without the NOPs, and without the padding before a second entry, 256 bytes in."""
        entry = next((i for i, line in enumerate(lines) if int(line[1], 16) == start + 256), 0)
        padding = entry
        while padding > 0 and lines[padding - 1][0] == "s_nop 0":
            padding -= 1
        prologue = []  # it is a block of its own in a listing, and gets no NOPs
        if preloads and entry - padding > 8:
            prologue, lines = lines[:padding], lines[entry:]
        if has_nops and any(text != NOP for text, _, _ in lines[1::2]):
            raise ValueError(f"no NOP follows an instruction of the function at {start:#x}")
        return prologue + (lines[::2] if has_nops else lines)

    def place(self, address: int) -> Place:
        if address in self.starts:
            return self.starts[address]
        for section in self.sections:
            if 0 <= address - section["Address"] < section["Size"]:
                return section["Name"]["Name"], address - section["Address"]
        return "", address

    def places(self, address: int) -> set[Place]:
        """Debug information does not say if an address starts something or ends it, and an end
        may take in the padding behind a function."""
        before = bisect_right(self.extents, (address,))
        _, end, name = self.extents[max(before - 1, 0)]
        return {self.place(address), (name, -1) if end <= address else self.place(address)}

    def branch_addresses(self) -> Iterator[tuple[int, int]]:
        """The address of each branch, and that of its target."""
        for address, text, words in self.code:
            if BRANCH.match(text):
                yield address, address + 4 + 4 * signed(words[0], 16)

    def branches(self) -> Iterator[Place]:
        return (self.place(target) for _, target in self.branch_addresses())

    def outgrows_a_branch(self) -> bool:
        """Whether some branch cannot reach its target once a NOP follows every instruction."""
        moved = {address: address + 4 * i for i, (address, _, _) in enumerate(self.code)}
        return any(
            moved[target] - (moved[address] + 4) not in BRANCH_REACH
            for address, target in self.branch_addresses()
            if target in moved
        )

    def made_addresses(self) -> Iterator[Place]:
        counter, distance = 0, 0
        for address, text, words in self.code:
            literal = sum(word << 32 * i for i, word in enumerate(words[1:]))
            if text.startswith(("s_getpc_b64", "s_get_pc_i64")):
                counter, distance = address + 4, 0
            elif text.startswith("s_add_pc_i64"):
                yield self.place(address + 4 * len(words) + signed(literal, 32 * len(words) - 32))
            elif counter and (add := ADD.match(text)):
                is_high = add[1] in ("c_u32", "_co_ci_u32")
                literal = literal if len(words) > 1 else int(text.split()[-1])
                distance += literal << 32 * is_high
                if is_high or add[1] == "_nc_u64":
                    yield self.place(counter + signed(distance, 64))
                    counter = 0

    def symbol_places(self) -> Iterator[Place]:
        for symbol in self.symbols:
            name, offset = self.place(symbol["Value"])
            yield name, offset
            if symbol["Name"]["Name"].endswith(".kd"):
                section = next(s for s in self.sections if s["Name"]["Name"] == name)
                entry = self.data[section["Offset"] + offset + 16 :][:8]
                yield self.place(symbol["Value"] + int.from_bytes(entry, "little", signed=True))

    def relocations(self) -> Iterator[Place]:
        """As a loader finds them, through the dynamic section."""
        text = run(llvm("readelf"), "--dyn-relocations", self.file).decode()
        for offset, kind, last in re.findall(r"^(\w{16}) +\w+ (R_\w+).* (\w+)$", text, re.M):
            yield self.place(int(offset, 16))
            yield self.place(int(last, 16)) if kind.endswith("RELATIVE64") else (last, 0)

    @cached_property
    def debug_places(self) -> list[set[Place]]:
        options = ["--debug-info", "--debug-line", "--debug-frame", "--debug-aranges"]
        text = run(llvm("dwarfdump"), *options, self.file).decode(errors="replace")
        numbers = DEBUG_ADDRESS.findall(text)
        places = {number: self.places(int(number, 16)) for number in set(numbers)}
        return [places[number] for number in numbers]

    @cached_property
    def complaints(self) -> int:
        count = 0
        for tool, option in (("readelf", "--all"), ("dwarfdump", "--verify")):
            done = subprocess.run([llvm(tool), option, str(self.file)], capture_output=True)
            count += len(re.findall(rb"(warning|error): ", done.stdout + done.stderr))
        return count


def compare(old: CodeObject, new: CodeObject) -> Counter[str]:
    counts = Counter(instructions=len(old.code))
    counts["astray"] += new.complaints > old.complaints
    for column, find in {
        "branches": CodeObject.branches,
        "addresses": CodeObject.made_addresses,
        "symbols": CodeObject.symbol_places,
        "relocations": CodeObject.relocations,
    }.items():
        pairs = list(zip(find(old), find(new), strict=True))
        counts[column] += len(pairs)
        counts["astray"] += sum(before != after for before, after in pairs)
    debug = list(zip(old.debug_places, new.debug_places, strict=True))
    counts["debug"] += len(debug)
    counts["astray"] += sum(not before & after for before, after in debug)
    return counts


def measure(file: Path) -> Counter[str]:
    """A relocatable code object is linked before it is looked at."""
    with tempfile.TemporaryDirectory() as name:
        scratch, counts = Path(name), Counter[str]()

        def load(path: Path, has_nops: bool) -> CodeObject:
            if file.suffix != ".o":
                return CodeObject(path, has_nops)
            run("ld.lld-22", "-shared", path, "-o", linked := scratch / f"{path.name}.co")
            return CodeObject(linked, has_nops)

        old, output = load(file, has_nops=False), scratch / "edited"
        for options, command in (([], ["patch", str(file)]), (["--module"], ["asm"])):
            listing = with_nops(run(UNKERN, "dis", file, *options).decode())
            run(UNKERN, *command, "-", "-o", output, stdin=listing.encode())
            if old.outgrows_a_branch():
                counts["with hops"] += 1
            else:
                counts.update(compare(old, load(output, has_nops=True)))
        return counts


def main() -> bool:
    selection = Selection.from_command_line(__doc__, step=20)
    results: dict[str, Counter[str]] = defaultdict(Counter)
    for build in selection.builds():
        for file in rocm.compiled(build):
            results[build].update(measure(file))
    for target, file in selection.images():
        results[f"{selection.library.name} {target}"].update(measure(file))
    total = print_counts("A NOP behind every instruction", results, COLUMNS)
    return total["branches"] > 0 and total["astray"] == 0


if __name__ == "__main__":
    exit_with(main)
