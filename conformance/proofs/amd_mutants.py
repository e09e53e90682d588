"""Looks for false proofs among seeded mutants of AMD kernels, which tinygrad's emulator runs.

A mutant that is proved must give the original's results. A sample of the others is run too, to
show that the judge can tell. The emulator knows nothing of waits or races. The exit status is 1
after a false proof.
"""

import array
import importlib
import os
import re
import struct
import sys
import tempfile
from functools import partial
from pathlib import Path

from conformance.proofs.mutations import COMMON
from conformance.proofs.trials import INPUTS, THREADS, Trials, trial_parser
from conformance.support import elf, program_counter
from conformance.support.cache import cached
from conformance.support.script import exit_with
from conformance.support.tools import ToolError, run

SOURCE, PORTABLE = (Path(__file__).with_name(name) for name in ("kernels.hip", "kernels.cu"))
TARGETS = ["gfx942", "gfx1100", "gfx1200"]
FAMILIES = {0x4C: "cdna", 0x41: "rdna3", 0x48: "rdna4"}  # by the low byte of the ELF flags
FLAGS = 48
DESCRIPTOR = struct.Struct("<4xI44xI8x")  # bytes of scratch, COMPUTE_PGM_RSRC2
ALL_LDS = 128 << 15  # The emulator reads LDS in idle lanes too, past what the kernel has.


def compile_each(target: str, folder: Path) -> None:
    folder.mkdir()
    clang = ["clang-22", "-x", "hip", "-O2", "-w", "-nogpulib", "-nogpuinc", "--cuda-device-only"]
    clang += [f"--offload-arch={target}", "--no-gpu-bundle-output", "-fno-strict-aliasing"]
    clang += ["-mcumode"]  # The emulator lacks `buffer_gl0_inv`.
    text = PORTABLE.read_text().rpartition("#ifndef __HIP__")[0] + SOURCE.read_text()
    for name in re.findall(r"^SUBJECT\((\w+)", text, re.M):
        run(*clang, f"-DNAME={name}", SOURCE, "-o", folder / f"{name}-{target}.co")


def code_objects(target: str) -> list[Path]:
    """There is one for each kernel."""
    inputs = [SOURCE.read_text(), PORTABLE.read_text(), target]
    return sorted(cached("amd-mutants", inputs, partial(compile_each, target)).glob("*.co"))


def address(words: "array.array[int]") -> int:
    return words.buffer_info()[0]


def section_of(image: bytes, name: str) -> bytes:
    with tempfile.NamedTemporaryFile() as file:
        (path := Path(file.name)).write_bytes(image)
        return elf.sections(path, name)[0]


def settings_of(image: bytes) -> tuple[int, int]:
    """The bytes of scratch, and the resources to launch it with."""
    scratch, resources = DESCRIPTOR.unpack_from(section_of(image, ".rodata"))
    return scratch, resources | ALL_LDS


def use_tinygrad(checkout: Path) -> None:
    if not (checkout / "test/mockgpu/amd/emu.py").exists():
        raise ToolError(f"{checkout} has no test/mockgpu/amd/emu.py")
    sys.path.insert(0, str(checkout))
    sys.dont_write_bytecode = True
    os.environ.setdefault("CC", "clang-22")
    program_counter.teach(importlib.import_module("test.mockgpu.amd.emu"))


def emulate(image: bytes) -> list[bytes] | str:
    text = section_of(image, ".text")
    scratch, resources = settings_of(image)
    code, results = array.array("B", text + bytes(16)), []
    run_asm = importlib.import_module("test.mockgpu.amd.emu").run_asm
    for given in INPUTS:
        arrays = given.arrays()
        arguments = array.array("Q", [*map(address, arrays), given.n])
        launch = (1, 1, 1, THREADS, 1, 1, address(arguments), resources, scratch)
        run_asm(address(code), len(text), *launch, FAMILIES[image[FLAGS]])
        results += [one.tobytes() for one in arrays]
    return results


def main() -> bool:
    parser = trial_parser(__doc__, 2_000)
    parser.add_argument("tinygrad", type=Path, help="a checkout of github.com/tinygrad/tinygrad")
    parser.set_defaults(seconds=3)
    options = parser.parse_args()
    use_tinygrad(options.tinygrad)
    images = [path for target in TARGETS for path in code_objects(target)]
    return Trials(COMMON, emulate, options).run("Mutants for AMD", images)


if __name__ == "__main__":
    exit_with(main)
