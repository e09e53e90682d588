"""Whole source files, by `unkern asm` and by llvm-mc with ld.lld.

They are what clang writes for HIP and OpenCL, Triton's `.amdgcn`, the hand-written file of the
tests, and any that are named, such as the src folder of github.com/seb-v/fp32_sgemm_amd. Every
loaded section must have the same address and bytes, and the symbols and segments must be the same.
The exit status is 1 if not. Needs `scripts/reference-tools triton llvm`.
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.amdgpu.rocm import llvm
from conformance.support.cache import cached
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_counts
from conformance.support.tools import ROOT, UNKERN, Argument, ToolError, run
from conformance.triton_kernels import from_triton

OPENCL = Path(__file__).with_name("variables.cl")
HAND_WRITTEN = ROOT / "tests/fixtures/src/whole.s"
TRITON = ["gfx942", "gfx1201"]
FAULTS = ["refused", "headers", "bytes", "symbols"]
SECTION = re.compile(r"\] (\S+) +\S+ +(\w{16}) (\w+) (\w+) \w\w +(\w*A\w*) ")
SYMBOL = re.compile(r"^ +\d+: (\w+ +\d+ .*?) +(?:\d+|(ABS|UND)) (?!\.amdgcn\.)(\S+)$", re.M)


def from_clang(build: str) -> list[Path]:
    target, *options = build.split()
    hip = ["-x", "hip", "-nogpuinc", "--cuda-device-only", f"--offload-arch={target}"]
    opencl = ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-cl-std=CL2.0", "-cl-no-stdinc"]
    commands = {
        "hip.s": [*hip, str(rocm.SOURCES[0])],
        "opencl.s": [*opencl, str(OPENCL)],
        "exported.s": [*opencl, "-fvisibility=default", "-ffunction-sections", str(OPENCL)],
    }

    def make(folder: Path) -> None:
        folder.mkdir()
        for name, command in commands.items():
            run("clang-22", "-S", "-O2", "-nogpulib", *options, *command, "-o", folder / name)

    inputs = [build, repr(commands), *(source.read_text() for source in [*rocm.SOURCES, OPENCL])]
    return sorted(cached("assembly", inputs, make).iterdir())


def llvm_commands(source: Path, output: Path) -> list[list[Argument]]:
    """llvm-mc must be told what the file says of its target, its waves and its 16-bit operands."""
    text = source.read_text()
    target = re.findall(r'\.amdgcn_target\s+"[^"]*?-(gfx.*)"', text)[0]
    waves = ["-mattr=+wavefrontsize64"] if re.search(r"wavefront_size32\s+0", text) else []
    halves = ["-mattr=+real-true16"] if re.search(r"\bv\d+\.[lh]\b", text) else []
    # Triton's LLVM is later than 22, with another triple and a function for a descriptor's field.
    text = re.sub(r'"amdgpu[\d.]+-amd-amdhsa-unknown-', '"amdgcn-amd-amdhsa--', text)
    text = re.sub(r"instprefsize\((.*?)\)", r"(255 - max(0, 255 - (\1 + 127) / 128))", text)
    source, relocatable = output.with_suffix(".s"), output.with_suffix(".o")
    source.write_text(text)
    return [
        [*rocm.assembler(target), *waves, *halves, source, "-o", relocatable],
        ["ld.lld-22", "-shared", relocatable, "-o", output],
    ]


def describe(file: Path) -> dict[str, object]:
    def readelf(option: str) -> str:
        return run(llvm("readelf"), "-W", option, file).decode()

    data, sections = file.read_bytes(), SECTION.findall(readelf("-S"))
    stored = [section for section in sections if section[0] not in (".bss", ".relro_padding")]
    return {
        "headers": (data[:40], data[48:52], sections, readelf("-l").partition("Section to")[0]),
        "bytes": [data[int(at, 16) :][: int(size, 16)] for _, _, at, size, _ in stored],
        "symbols": sorted(SYMBOL.findall(readelf("-s"))),
    }


def compare(source: Path, scratch: Path) -> Counter[str]:
    theirs, ours = scratch / "theirs.co", scratch / "ours.co"
    try:
        run(UNKERN, "asm", source, "-o", ours)
    except ToolError as error:
        print(str(error)[:500], file=sys.stderr)
        return Counter(files=1, refused=1)
    try:
        for command in llvm_commands(source, theirs):
            run(*command)
    except ToolError:
        return Counter({"refused by LLVM": 1})
    wanted, got = describe(theirs), describe(ours)
    differing = [part for part in wanted if wanted[part] != got[part]]
    if differing:
        print(f"{source}: {', '.join(differing)} differ", file=sys.stderr)
    return Counter(["files", *differing])


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="more files, or folders of .s files")
    parser.add_argument("--only", default="", help="the rows whose names have this in them")
    options = parser.parse_args()
    sets = {"hand-written": [HAND_WRITTEN]}
    for path in options.paths:
        sets[str(path)] = sorted(path.rglob("*.s")) if path.is_dir() else [path]
    sets |= {f"clang {b}": from_clang(b) for b in rocm.BUILDS if options.only in f"clang {b}"}
    for processor in TRITON:
        if options.only in (name := f"Triton {processor}"):
            sets[name] = from_triton("amdgpu", processor, assembly=True)
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            name: sum((compare(file, Path(scratch)) for file in files), Counter[str]())
            for name, files in sets.items()
            if options.only in name
        }
    total = print_counts("Files that differ", results, ["files", *FAULTS, "refused by LLVM"])
    return total["files"] > 0 and not any(total[key] for key in FAULTS)


if __name__ == "__main__":
    exit_with(main)
