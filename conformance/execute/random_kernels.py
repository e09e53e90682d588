"""Holds seeded random kernels, run on the CPU, to their twins that the host's compiler made.

nvcc makes PTX of a batch of them, which ptxas compiles at -O0 and at -O3. The batches take turns
among the architectures. `--first SEED --count 1 --arch A --keep FOLDER` leaves one to look at.
"""

import array
import ctypes
import logging
import os
import random
import struct
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import unkern

from conformance.execute.random_source import TYPES, VARIABLES, Writer
from conformance.support.cache import cached, identity
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_counts
from conformance.support.tools import ToolError, run, toolkit

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100a", "sm_120a"]
LEVELS = ["-O0", "-O3"]
TWINS = Path(__file__).with_name("twins.h")
BATCH, THREADS, ROW = 100, 64, 16

FLOATS = [0.0, 1.0, 0.5, 1.5, 2.5, 65504.0, 6e-8, 1e-40, 1.17549435e-38, 3.4e38, float("inf")]
FLOATS += [2.0**31, 2.0**32, 2.0**63, 2.0**64, 2.0**24 + 1, float("nan")]


def random_word(chance: random.Random, kind: str) -> int:
    width, roll = int(kind[1:]), chance.random()
    if roll < 0.25:
        return chance.getrandbits(width)
    if kind[0] == "u":
        near = chance.choice([0, 0, 1 << 31, 1 << 32, 1 << width - 1, chance.getrandbits(16)])
        return (near + chance.randint(-3, 3)) % (1 << width)
    number = chance.choice(FLOATS) if roll < 0.45 else chance.random() * 10 ** chance.randint(-2, 4)
    packed = struct.pack("<f" if width == 32 else "<d", chance.choice([number, -number]))
    return int.from_bytes(packed, "little")


def inputs(seed: int) -> "array.array[int]":
    chance = random.Random(seed)
    columns = [kind for kind in TYPES for _ in VARIABLES[kind]]
    columns += ["u64"] * (ROW - len(columns))
    return array.array("Q", (random_word(chance, kind) for _ in range(THREADS) for kind in columns))


@dataclass
class Batch:
    seeds: range
    arch: str

    def source(self) -> str:
        return TWINS.read_text().replace("#pragma once", "") + "".join(
            Writer(seed).kernel() for seed in self.seeds
        )

    def compile(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        source, ptx = folder / "kernels.cu", folder / "kernels.ptx"
        source.write_text(self.source())
        run(nvcc(), "-w", "-fmad=false", f"-arch={self.arch}", "-ptx", source, "-o", ptx)
        for level in LEVELS:
            cubin = folder / f"kernels{level}.cubin"
            run(nvcc().with_name("ptxas"), "-w", level, f"-arch={self.arch}", ptx, "-o", cubin)
        exact = ["-O0", "-ffp-contract=off", "-frounding-math"]
        run("c++", "-w", *exact, "-shared", "-fPIC", "-xc++", source, "-o", folder / "twins.so")

    def compiled(self, keep: Path | None) -> Path:
        if keep is None:
            return cached("random", [self.source(), self.arch, identity(nvcc())], self.compile)
        self.compile(folder := keep / str(self.seeds[0]))
        return folder


def nvcc() -> Path:
    if home := toolkit():
        return home / "bin" / "nvcc"
    raise ToolError("there is no nvcc")


def compare(kernel: unkern.Kernel, given: "array.array[int]", twin: bytes) -> str | None:
    """What is wrong, if anything."""
    results = array.array("Q", bytes(len(twin)))
    try:
        kernel.launch(1, THREADS, [memoryview(given).toreadonly(), results], threads=1, races=True)
    except unkern.KernelFault as fault:
        return str(fault)
    for place, (ours, theirs) in enumerate(zip(results, array.array("Q", twin), strict=True)):
        if ours != theirs:
            thread, column = divmod(place, ROW)
            return f"out[{column}] of thread {thread} is {ours:#x}, and its twin's {theirs:#x}"
    return None


def check(batch: Batch, folder: Path) -> Counter[str]:
    twins = ctypes.CDLL(str(folder / "twins.so"))
    cubins = {level: unkern.load(folder / f"kernels{level}.cubin") for level in LEVELS}
    counts = Counter(kernels=len(batch.seeds))
    for seed in batch.seeds:
        name, given = f"kernel_{seed}", inputs(seed)
        twin = ctypes.create_string_buffer(8 * len(given))
        twins[name](given.tobytes(), twin, THREADS)
        for level, cubin in cubins.items():
            if problem := compare(cubin.kernel(name), given, twin.raw):
                print(f"seed {seed}, {batch.arch} {level}: {problem}", flush=True)
            else:
                counts[f"equal at {level}"] += 1
    return counts


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="of kernels")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--arch", action="append", help="may be repeated; by default six")
    parser.add_argument("--keep", type=Path, help="a folder for the sources and the cubins")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="compilers at once")
    options = parser.parse_args()
    logging.getLogger("unkern").setLevel(logging.ERROR)  # exact division starts from MUFU.RCP
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)

    archs, seeds = (
        options.arch or ARCHITECTURES,
        range(options.first, options.first + options.count),
    )
    batches = [
        Batch(seeds[start : start + BATCH], archs[seeds[start] // BATCH % len(archs)])
        for start in range(0, len(seeds), BATCH)
    ]
    results = defaultdict[str, Counter[str]](Counter)
    with ThreadPoolExecutor(options.jobs) as pool:
        folders = pool.map(lambda batch: batch.compiled(options.keep), batches)
        for batch, folder in zip(batches, folders, strict=True):
            results[batch.arch] += check(batch, folder)
    columns = ["kernels", *(f"equal at {level}" for level in LEVELS)]
    total = print_counts("Random kernels against their twins, bit for bit", results, columns)
    return all(total[column] == options.count for column in columns)


if __name__ == "__main__":
    exit_with(main)
