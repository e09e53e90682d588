"""Edits a program's kernels with unkern, and has NVIDIA's tools say what has changed.

The exit status is 1 if a check fails.
"""

import re
import struct
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import TypeVar

from conformance.nvidia import listing
from conformance.nvidia.compilers import find_nvcc
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.cache import cached, identity
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, UNKERN, Reference, ToolError, run

T = TypeVar("T")

SOURCE = ROOT / "conformance" / "program.cu"
ARCHS = ["sm_75", "sm_86", "sm_90a", "sm_100a", "sm_120a"]
BUILDS = {
    "plain": ["--no-compress", "-Xlinker=-no-pie"],
    "lineinfo": ["-lineinfo", "--compress-mode=speed", "-Xfatbin=-compress-all", "-Xlinker=-s"],
    "debug": ["-G"],
    "rdc": ["-rdc=true", "-lineinfo"],
}

NOP = "    [B------:R-:W-:-:S09] NOP ;\n"
INSTRUCTION_LINE = re.compile(r"^    \[.*;\n", re.MULTILINE)
NUMBER = re.compile(r"-?0x[0-9a-f]+")
BRANCHES = ("BRA", "BSSY", "CALL.REL", "RET.REL", "BRX", "LEPC", "WARPSYNC.COLLECTIVE")


class Mismatch(Exception):
    pass


def expect(condition: bool, *facts: object) -> None:
    if not condition:
        raise Mismatch(" ".join(map(str, facts))[:300])


def build(arch: str, options: list[str]) -> Path:
    nvcc, code = find_nvcc(), f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}"
    wrap = "-Xlinker=--wrap=__cudaRegisterFatBinary"
    inputs: list[str | bytes] = [identity(nvcc), SOURCE.read_bytes(), arch, *options]
    return cached(
        "programs", inputs, lambda out: run(nvcc, code, wrap, *options, SOURCE, "-o", out)
    )


def vendor(*command: str | Path) -> str:
    tools = Reference()
    return run(tools.folder / command[0], *command[1:], env=tools.env).decode()


def instructions(file: Path) -> dict[str, list[str]]:
    """What cuobjdump prints, by function."""
    parts = re.split(r"\t\tFunction : (\S+)\n", vendor("cuobjdump", "-sass", file))
    return {
        name: list(listing.texts(text.encode(), Layout.of(ARCHS[0])).values())
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def source_lines(cubin: Path) -> list[tuple[str, int]]:
    """Each line note of `nvdisasm -g`, with the address that follows it."""
    notes = re.findall(
        r"(//## File .*)\n(?:.*\n)*?\s+/\*([0-9a-f]+)\*/", vendor("nvdisasm", "-c", "-gi", cubin)
    )
    return [(note, int(address, 16)) for note, address in notes]


def check_moved(old: list[str], new: list[str]) -> int:
    """Everything is at twice its address. Returns the number of moves that have changed."""
    expect(len(new) == 2 * len(old) and set(new[1::2]) == {"NOP"}, "lengths", len(old), len(new))
    after_calls = {16 * (i + 1) for i, text in enumerate(old) if "CALL." in text}
    counters = {16 * i for i, text in enumerate(old) if "LEPC" in text}
    moves = []
    for index, (before, after) in enumerate(zip(old, new[::2], strict=True)):
        expect(NUMBER.sub("", before) == NUMBER.sub("", after), before, "became", after)
        a, b = ([int(n, 16) for n in NUMBER.findall(text)] for text in (before, after))
        if "BRX" in before:
            expect(b == [-(32 * index + 16)], before, "became", after)
        elif any(name in before for name in BRANCHES):
            expect(b == [2 * n for n in a], before, "became", after)
        elif a != b:
            expect(
                "MOV" in before and b == [2 * a[0]] and a[0] in after_calls | counters,
                before,
                "became",
                after,
            )
            expect(
                not re.search(r" R[4-7],", before)
                or "R20" not in " ".join(old[index - 6 : index + 6]),
                "argument",
                before,
            )
            moves.append(a[0])
    expect(len(moves) == len(set(moves)), "an address moved twice", moves)
    return len(moves)


def check_tables(old: Path, new: Path) -> None:
    """Attributes, jump tables, relocations, frames and register ranges, as cuobjdump reads them."""

    def numbers(cubin: Path, pattern: str) -> list[int]:
        found = re.findall(pattern, vendor("cuobjdump", "-elf", cubin).partition("\n.nv.merc")[0])
        return [int(n, 16) for text in found for n in NUMBER.findall(text)]

    for pattern in [
        r"_OFFSETS\n.*\n\tValue:(.*)",
        r"Offset of Indirect Branch: (\S+)",
        r"Targets: (.*)",
        r"\(reg: \S+\) \S+, (.*)",
    ]:
        before, after = numbers(old, pattern), numbers(new, pattern)
        expect(after == [2 * n for n in before], pattern, before, after)

    targets = set(numbers(old, r"Targets: (.*)"))
    functions = {value for value, _ in elf.functions(old)} - {0}
    expect(elf.functions(new) == [(2 * a, 2 * b) for a, b in elf.functions(old)], "symbols")
    banks = [b"".join(elf.sections(cubin, ".nv.constant2")) for cubin in (old, new)]
    for (a,), (b,) in zip(*(struct.iter_unpack("<I", bank) for bank in banks), strict=True):
        expect(b == (2 * a if a in targets | functions else a), "bank 2:", hex(a), "became", hex(b))


class Trial:
    def __init__(self, arch: str, kind: str, folder: Path) -> None:
        self.program, self.folder = build(arch, BUILDS[kind]), folder
        self.text = run(UNKERN, "dis", self.program).decode()

    def patch(self, file: Path, text: str, name: str) -> Path:
        run(UNKERN, "patch", file, "-", "-o", self.folder / name, stdin=text.encode())
        return self.folder / name

    def cubins(self, file: Path) -> list[Path]:
        folder = self.folder / f"{file.name}.images"
        run(UNKERN, "extract", file, "-o", folder)
        return sorted(folder.iterdir())

    def registered(self, program: Path) -> Path:
        fatbins = self.folder / f"{program.name}.fatbin"
        expect(run(program, env={"FATBINS": str(fatbins)}) == b"ran\n", "the program did not run")
        return fatbins

    def round_trip(self) -> None:
        for cubin in self.cubins(self.program):
            text = re.sub(rb"//.*", b"", run(UNKERN, "dis", "--module", cubin))
            expect(run(UNKERN, "asm", "-", "-o", "-", stdin=text) == cubin.read_bytes(), cubin.name)
        same = self.patch(self.program, self.text, "same")
        expect(
            same.read_bytes() == self.program.read_bytes(), "an unchanged listing changed the file"
        )

    def witness(self) -> None:
        def change(line: str) -> str:
            line = re.sub(r"(?<![:\w])R([2-9]|1[0-9])\b", lambda m: f"R{int(m[1]) + 100}", line)
            line = line.replace("0x150, RZ", "0x12345, RZ").replace("ISETP.GT.", "ISETP.LE.")
            return line.replace("FADD ", "FADD.RZ ")

        edited = self.patch(
            self.program, INSTRUCTION_LINE.sub(lambda m: change(m[0]), self.text), "edited"
        )
        old, new = instructions(self.program), instructions(edited)
        expect(new != old, "nothing changed")
        for name, lines in old.items():
            for before, after in zip(lines, new[name], strict=True):
                expect(change(before) == after, before, "became", after)
        counts = re.findall(r"REG:(\d+)", vendor("cuobjdump", "-res-usage", edited))
        expect(max(map(int, counts)) > 100, "register counts", counts)

    def nops(self) -> None:
        grown = self.patch(self.program, INSTRUCTION_LINE.sub(rf"\g<0>{NOP}", self.text), "grown")
        old, new = instructions(self.program), instructions(grown)
        moves = sum(check_moved(lines, new[name]) for name, lines in old.items())
        expect(
            instructions(self.registered(grown)) == new, "the registered fatbin is not the new one"
        )
        pairs = list(zip(self.cubins(self.program), self.cubins(grown), strict=True))
        relocated = 0
        for before, after in pairs:
            check_tables(before, after)
            lines = source_lines(before)
            expect(source_lines(after) == [(note, 2 * at) for note, at in lines], "source lines")
            expect(not elf.sections(after, ".nv.capmerc"), "a stale companion")
            addends = [elf.code_addends(cubin) for cubin in (before, after)]
            expect(addends[1] == [(2 * at, 2 * addend) for at, addend in addends[0]], "relocations")
            relocated += len(addends[0])
        expect(moves + relocated > 5, "only", moves + relocated, "return addresses moved")

        text = run(UNKERN, "dis", grown).decode()
        shrunk = self.patch(grown, re.sub(r"    \[\S+:S09\] +NOP ;\n", "", text), "shrunk")
        expect(instructions(self.registered(shrunk)) == old, "removing the NOPs gave other code")
        for (before, _), again in zip(pairs, self.cubins(shrunk), strict=True):
            for prefix in (
                ".nv.info",
                ".nv.constant",
                ".rel",
                ".symtab",
                ".debug_frame",
                ".nv_debug_info",
            ):
                if prefix != ".rel" or not source_lines(before):
                    expect(
                        elf.sections(again, prefix) == elf.sections(before, prefix),
                        prefix,
                        "did not come back",
                    )
            expect(source_lines(again) == source_lines(before), "source lines did not come back")

    def module_nops(self) -> None:
        """A module listing takes an edit just as a kernel listing does."""
        for cubin in self.cubins(self.program):
            module, kernels = (
                INSTRUCTION_LINE.sub(rf"\g<0>{NOP}", run(UNKERN, "dis", cubin, *option).decode())
                for option in (["--module"], [])
            )
            assembled = run(UNKERN, "asm", "-", "-o", "-", stdin=module.encode())
            patched = self.patch(cubin, kernels, "cubin") if ".kernel" in kernels else cubin
            expect(assembled == patched.read_bytes(), cubin.name)


CHECKS: dict[str, Callable[[Trial], None]] = {
    "round trip": Trial.round_trip,
    "witness": Trial.witness,
    "NOPs": Trial.nops,
    "in a module": Trial.module_nops,
}


def run_checks(
    make_trial: Callable[[str, str, Path], T],
    checks: dict[str, Callable[[T], None]],
    case: tuple[str, str],
) -> list[str]:
    """A case is an architecture and a kind of build. Returns its row of the table."""
    row, failures = [" ".join(case)], []
    with tempfile.TemporaryDirectory() as folder:
        trial = make_trial(*case, Path(folder))
        for name, run_check in checks.items():
            try:
                run_check(trial)
                row.append("ok")
            except (Mismatch, ToolError) as error:
                row.append("FAILED")
                failures.append(f"{name}: {error}")
    return [*row, "; ".join(failures)]


def run_trials(
    title: str,
    make_trial: Callable[[str, str, Path], T],
    checks: dict[str, Callable[[T], None]],
    cases: Iterable[tuple[str, str]],
) -> bool:
    """Prints a table, and returns whether every check has passed."""
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(partial(run_checks, make_trial, checks), cases))
    print_table(title, [["build", *checks, ""], *rows])
    return not any(row[-1] for row in rows)


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("archs", nargs="*", default=ARCHS, metavar="ARCH")
    cases = product(parser.parse_args().archs, BUILDS)
    return run_trials("Edits, against cuobjdump and nvdisasm", Trial, CHECKS, cases)


if __name__ == "__main__":
    exit_with(main)
