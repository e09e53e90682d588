"""The clrx style and AMD's legacy containers, against CLRadeonExtender.

CASES is a folder with cases.tsv, whose lines name a file of binaries/, a file of expected/ and
clrxdisasm's options. With --peer, each binary is also compared with clrxdisasm itself under many
options, grown by `patch` and read back by it, and rebuilt by clrxasm for other GPUs and drivers.
"""

import difflib
import itertools
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from conformance.support.script import argument_parser, exit_with
from conformance.support.tools import UNKERN, Argument

SWITCHES = "metadata data calNotes setup floats hexcode all config buggyFPLit wave32"
OPTION_SETS = [
    [],
    *([f"--{switch}"] for switch in SWITCHES.split()),
    ["--all", "--config"],
    ["--data", "--config"],
    ["--metadata", "--setup", "--buggyFPLit", "--floats"],
]
OPENCL2_OPTION_SETS = [
    *(
        [*base, *more]
        for base in ([], ["--all"], ["--config"], ["--all", "--config"])
        for more in (["--HSAConfig"], ["--HSALayout"], ["--HSAConfig", "--HSALayout"])
    ),
    *(["--all", f"--driverVersion={version}"] for version in (191205, 203603, 234800, 258000)),
]
GPUS = "Tahiti Hainan Bonaire Hawaii Tonga Fiji Carrizo Stoney Baffin GFX804 GFX900 GFX906 GFX1010"
DRIVERS = [180005, 191205, 200406, 203603, 223600, 226400, 234800, 244200, 248200, 252700, 258000]

NOPS = 100
WIDE_MOVE = "v_mov_b32_e32 v255, s79"


def output(*command: Argument) -> str | None:
    """None if the program refuses."""
    done = subprocess.run([str(argument) for argument in command], capture_output=True)
    return done.stdout.decode("latin-1") if done.returncode == 0 else None


def ours(binary: Path, options: list[str]) -> str | None:
    return output(UNKERN, "dis", binary, "--style", "clrx", *options)


def with_growth(listing: str) -> str:
    lines = "    s_nop 7\n" * NOPS + f"    s_mov_b32 s79, 0\n    {WIDE_MOVE}\n"
    head, *kernels = re.split(r"(?m)^(?=\.kernel )", listing)
    first_line = re.compile(r"(?m)^(?=    [a-z]+_\w+\b(?! =)|    \.inst |\.L\d+:|\.reloc )")
    return head + "".join(first_line.sub(lines, kernel, count=1) for kernel in kernels)


def instructions(text: str) -> list[str]:
    """Without the padding, the numbers of labels, distances, and what `with_growth` adds."""
    lines = (re.sub(r"\.L\d+_", ".L", line) for line in re.findall(r"(?m)^/\*\w+\*/ (.*)", text))
    lines = (re.sub(r"(s_addc?_u32 .*)0x\w+", r"\1", line) for line in lines)
    added = re.compile(
        r"s_nop |s_code_end|\.fill |\.int 0x0+$|s_mov_b32 +s79, 0$|v_mov_b32 +v255, s79"
    )
    return [line for line in lines if not added.match(line)]


class Checker:
    def __init__(self, peer: Path | None, scratch: Path) -> None:
        self.peer = peer
        self.scratch = scratch
        self.passed: Counter[str] = Counter()
        self.tried: Counter[str] = Counter()

    def note(self, check: str, what: str, is_sound: bool, detail: str = "") -> None:
        self.tried[check] += 1
        self.passed[check] += is_sound
        if not is_sound:
            print(f"{check}: {what}\n{detail}".rstrip())

    def compare(self, check: str, what: str, expected: str, found: str | None) -> None:
        lines = difflib.unified_diff(expected.splitlines(), (found or "").splitlines(), n=0)
        is_same = expected == found
        detail = "" if is_same else "\n".join(itertools.islice(lines, 3, 8))
        self.note(check, what, is_same, "refused" if found is None else detail)

    def theirs(self, binary: Path, options: list[str]) -> str | None:
        assert self.peer
        text = output(self.peer / "clrxdisasm", binary, *options)
        return text and text.partition("\n")[2]

    def round_trip(self, binary: Path, options: list[str]) -> None:
        listing, again = self.scratch / "module.s", self.scratch / "again.clo"
        is_same = (
            output(UNKERN, "dis", binary, "--module", *options, "-o", listing) is not None
            and output(UNKERN, "asm", listing, "-o", again) is not None
            and again.read_bytes() == binary.read_bytes()
        )
        self.note("round trips", f"{binary} {' '.join(options)}", is_same)

    def option_sets(self, binary: Path, needed: list[str], sets: list[list[str]]) -> None:
        for options in sets:
            if expected := self.theirs(binary, needed + options):
                what = f"{binary} {' '.join(needed + options)}"
                self.compare("listings", what, expected, ours(binary, needed + options))

    def growth(self, binary: Path, needed: list[str], arch: list[str]) -> None:
        listing, grown = self.scratch / "kernels.s", self.scratch / "grown.clo"
        text = output(UNKERN, "dis", binary, *arch) or ""
        if not (kernels := text.count("\n.kernel ")) or ".fixed " in text:
            return
        listing.write_text(with_growth(text), "latin-1")
        is_patched = output(UNKERN, "patch", binary, listing, "-o", grown) is not None
        before = self.theirs(binary, needed) or ""
        after = (is_patched and self.theirs(grown, needed)) or ""
        config = self.theirs(grown, [*needed, "--config"]) if after else None
        self.note(
            "grown",
            str(binary),
            instructions(after) == instructions(before)
            and after.count("v255, s79") >= kernels
            and (config is None or config.count(" .vgprsnum 256") == config.count(" .vgprsnum")),
        )

    def thoroughly(self, binary: Path, needed: list[str], is_brief: bool = False) -> None:
        if not (text := self.theirs(binary, needed)):
            return
        sets = OPTION_SETS + (OPENCL2_OPTION_SETS if text.startswith(".amdcl2") else [])
        brief = [["--all"], ["--all", "--config"], ["--all", "--config", "--HSAConfig"]]
        self.option_sets(binary, needed, brief if is_brief else sets)
        gpus = [o for o in needed if o.startswith("--gpuType") and text.startswith(".gallium")]
        arch = [option.replace("gpuType", "arch") for option in gpus]
        self.round_trip(binary, arch)
        # clrxasm marks each code object v3 as gfx1010, so one for another GPU would grow as that.
        if ".llvm10binfmt" not in text or ".gpu GFX1010" in text:
            self.growth(binary, needed, arch)

    def rebuilt(self, binary: Path, needed: list[str]) -> Iterator[tuple[Path, list[str]]]:
        """The same configuration around trivial code, for other GPUs and drivers."""
        assert self.peer
        text = self.theirs(binary, [*needed, "--all", "--config"]) or ""
        text = re.sub(r"(?m)^(\.L\d.*|\.arch_.*|\.eflags.*)\n", "", text)
        text = re.sub(r"(?m)(^/\*.*\n)+", "s_mov_b32 s1, s0\n" * 127 + "s_endpgm\n", text)
        if text.startswith(".gallium") and ".llvm_version" not in text:
            text = text.replace("bit\n", "bit\n.llvm_version 30800\n", 1)  # or it asks llvm-config
        drivers = DRIVERS if text.startswith(".amdcl2") else [0]
        for gpu, driver in itertools.product(GPUS.split(), drivers):
            source, made = (
                self.scratch / "rebuilt.s",
                self.scratch / f"{binary.name}.{gpu}.{driver}",
            )
            other = re.sub(r"(?m)^\.gpu .*", f".gpu {gpu}", text)
            if driver:
                other = re.sub(r"(?m)^\.driver_version .*", f".driver_version {driver}", other)
            source.write_text(other, "latin-1")
            if text and output(self.peer / "clrxasm", source, "-o", made) is not None:
                said = [f"--driverVersion={driver}"] if driver else [f"--gpuType={gpu}"]
                yield made, [o for o in needed if not o.startswith("--gpuType")] + said
                made.unlink()


def needed_for(binary: Path) -> list[str]:
    """What a Gallium file does not say."""
    content = binary.read_bytes()
    if content.startswith(b"\x7fELF"):
        return []
    has_headers = re.search(rb"(?s)\x01\0\0\0.{4}\x01\0.{6}\0\x01\0{6}", content)
    return ["--gpuType=CapeVerde", *(["--llvmVersion=40000"] if has_headers else [])]


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--peer", type=Path, help="a folder with clrxdisasm and clrxasm")
    parser.add_argument("--more", type=Path, nargs="*", default=[], help="binaries, for --peer")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        checker = Checker(arguments.peer, Path(scratch))
        binaries = set()
        for line in (arguments.cases / "cases.tsv").read_text().splitlines():
            name, expected, options = line.split("\t")
            binaries.add(binary := arguments.cases / "binaries" / name)
            text = (arguments.cases / "expected" / expected).read_text("latin-1")
            # A case that leans on clrxdisasm's default GPU must be refused until that is given.
            found = ours(binary, options.split())
            if found is None and "--gpuType" not in options and needed_for(binary):
                found = ours(binary, options.split() + needed_for(binary))
                checker.compare("cases that need --gpuType added", expected, text, found)
            else:
                checker.compare("cases", expected, text, found)
        for binary in sorted(binaries):
            checker.round_trip(binary, [])
        if arguments.peer:
            for binary in [*sorted(binaries), *arguments.more]:
                checker.thoroughly(binary, needed_for(binary))
            for binary in sorted(binaries):
                for made, needed in checker.rebuilt(binary, needed_for(binary)):
                    checker.thoroughly(made, needed, is_brief=True)

    for check, tried in checker.tried.items():
        print(f"{check}: {checker.passed[check]} of {tried}")
    return checker.passed == checker.tried


if __name__ == "__main__":
    exit_with(main)
