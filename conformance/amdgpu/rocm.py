"""LLVM's tools, and AMD code to measure on."""

import json
from pathlib import Path

from conformance.support.cache import cached
from conformance.support.tools import REFERENCE, ROOT, UNKERN, run

LIBRARY = REFERENCE / "rocm" / "usr" / "lib" / "x86_64-linux-gnu" / "librocsparse.so.0"
SOURCES = [ROOT / "conformance" / "kernels.hip", ROOT / "tests/fixtures/src/kernels.hip"]

# A target, and options for the compiler.
BUILDS = [
    "gfx801",
    "gfx802",
    "gfx803 -gdwarf-4",
    "gfx900:xnack- -g",
    "gfx906 -mcode-object-version=4",
    "gfx908",
    "gfx90a:xnack+ -g",
    "gfx942 -mllvm -amdgpu-kernarg-preload-count=8",
    "gfx950 -mcode-object-version=5",
    "gfx9-generic",
    "gfx1010",
    "gfx1030 -mwavefrontsize64",
    "gfx1030 -O0 -g",
    "gfx1100 -g",
    "gfx1100 -mwavefrontsize64 -mcumode",
    "gfx1151",
    "gfx11-generic",
    "gfx1201 -g",
    "gfx1200 -mwavefrontsize64",
    "gfx1250 -g",
    "gfx1250 -mllvm -amdgpu-kernarg-preload-count=8",
]


def llvm(tool: str) -> str:
    return f"llvm-{tool}-22"


def assembler(target: str) -> list[str]:
    """llvm-mc for a target such as gfx90a:xnack+."""
    processor, *features = target.split(":")
    attributes = [f"-mattr={feature[-1]}{feature[:-1]}" for feature in features]
    triple = "-triple=amdgcn-amd-amdhsa"
    return [llvm("mc"), triple, f"-mcpu={processor}", *attributes, "-filetype=obj"]


def compiled(build: str) -> tuple[Path, Path]:
    """The code object, and the relocatable one that it was linked from."""
    target, *options = build.split()
    clang = ["clang-22", "-x", "hip", "-O2", "-nogpulib", "-nogpuinc", "--cuda-device-only"]
    clang += [f"--offload-arch={target}", *options, "--no-gpu-bundle-output", str(SOURCES[0])]

    def make(folder: Path) -> None:
        folder.mkdir()
        run(*clang, "-save-temps=obj", "-o", folder / "linked.co")
        next(folder.glob("*.o")).rename(folder / "relocatable.o")

    folder = cached("hip", [*clang, *(source.read_bytes() for source in SOURCES)], make)
    return folder / "linked.co", folder / "relocatable.o"


def images(file: Path) -> list[tuple[int, str, int]]:
    """The index, the target and the size of each."""
    listed = json.loads(run(UNKERN, "ls", file, "--images", "--json"))["images"]
    return [(image["index"], image["arch"], image["size"]) for image in listed]


def extract(file: Path, index: int, folder: Path) -> Path:
    return Path(run(UNKERN, "extract", file, "--image", index, "-o", folder).decode().strip())
