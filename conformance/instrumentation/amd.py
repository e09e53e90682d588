"""Runs instrumented AMD kernels on tinygrad's emulator, also with spills forced.

Each must give the original's results, and leave something in its globals if it has anything to
tell. The first block's count must be the number of waves. The emulator knows nothing of waits.
"""

import array
import ctypes
import importlib
import logging
import mmap
import struct
from collections import Counter, defaultdict
from pathlib import Path

import unkern

from conformance.instrumentation import TOOLS, apply
from conformance.proofs import amd_mutants
from conformance.proofs.trials import INPUTS, THREADS
from conformance.support.script import argument_parser, draw, exit_with
from conformance.support.table import print_counts

COLUMNS = ["kernels", "spill", "recorded", "refused", "wrong"]
HEADER = struct.Struct("<32xQ16xH")  # offset and number of the program headers
SEGMENT = struct.Struct("<IIQQ8xQQ8x")  # type, flags, offset, address, sizes in file and memory
LOAD, EXECUTES, WRITES = 1, 1, 2


class Loaded:
    """A code object of one kernel, with its segments where a loader would put them."""

    def __init__(self, image: bytes) -> None:
        table, count = HEADER.unpack_from(image)
        headers = SEGMENT.iter_unpack(image[table : table + count * SEGMENT.size])
        segments = [rest for kind, *rest in headers if kind == LOAD]
        self.memory = mmap.mmap(-1, max(at + size for _, _, at, _, size in segments) + 16)
        for flags, offset, at, stored, size in segments:
            self.memory[at : at + stored] = image[offset : offset + stored]
            if flags & EXECUTES:
                self.code = at, stored
            if flags & WRITES:
                self.data = slice(at, at + size)
        self.image = image

    def run(self) -> list[bytes]:
        scratch, resources = amd_mutants.settings_of(self.image)
        base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        run_asm = importlib.import_module("test.mockgpu.amd.emu").run_asm
        results = []
        for given in INPUTS:
            arrays = given.arrays()
            arguments = array.array("Q", [*map(amd_mutants.address, arrays), given.n])
            launch = (1, 1, 1, THREADS, 1, 1, amd_mutants.address(arguments), resources, scratch)
            family = amd_mutants.FAMILIES[self.image[amd_mutants.FLAGS]]
            run_asm(base + self.code[0], self.code[1], *launch, family)
            results += [one.tobytes() for one in arrays]
        return results


def trial(path: Path, tool: str, spill: bool, expected: list[bytes]) -> Counter[str]:
    binary = unkern.load(path)
    kernel = binary.kernels()[0]
    try:
        apply(TOOLS[tool], kernel, spill)
        image = binary.to_bytes()
    except unkern.Error as error:
        print(f"{path.name}, {tool}: {error}")
        return Counter(kernels=1, refused=1)
    loaded = Loaded(image)
    before = loaded.memory[loaded.data]
    is_right = loaded.run() == expected
    data = loaded.memory[loaded.data]
    if tool == "count_blocks":
        first = len(data) - 8 * len(unkern.load(path).kernels()[0].blocks)
        waves = len(INPUTS) * -(-THREADS // kernel.wave_size)
        is_right &= struct.unpack_from("<Q", data, first) == (waves,)
    if not is_right:
        print(f"{path.name}, {tool}: wrong")
    spills = unkern.load(image).kernels()[0].frame_size > kernel.frame_size
    return Counter(kernels=1, spill=spills, recorded=data != before, wrong=not is_right)


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("tinygrad", type=Path, help="a checkout of github.com/tinygrad/tinygrad")
    parser.add_argument("--sample", type=int, metavar="N", help="kernels for each processor")
    options = parser.parse_args()
    amd_mutants.use_tinygrad(options.tinygrad)
    logging.getLogger("unkern").addHandler(logging.NullHandler())

    results: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for target in amd_mutants.TARGETS:
        for path in draw(amd_mutants.code_objects(target), options.sample, seed=1):
            expected = Loaded(path.read_bytes()).run()
            for tool in TOOLS:
                for spill in (False, True):
                    name = f"{target} {tool}{' spilling' * spill}"
                    results[name] += trial(path, tool, spill, expected)
    total = print_counts("Instrumented kernels on tinygrad's emulator", results, COLUMNS)
    return total["refused"] == total["wrong"] == 0


if __name__ == "__main__":
    exit_with(main)
