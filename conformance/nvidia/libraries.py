"""A sample of the toolkit's libraries that are set aside for measuring, and never learned from."""

import heapq
import random
from collections import defaultdict
from pathlib import Path

from conformance.nvidia.command import Image, Unkern
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.tools import find_library, sm_number

NAMES = ["cusparse", "cusolver", "nccl", "cufft"]

# cuobjdump takes as long to start as to print 20,000 instructions. Each image is charged some of
# that, so that a library of tiny images does not take most of the time.
CHARGE = 5_000

# An image holds an instruction for every 20 to 50 bytes.
BYTES_PER_INSTRUCTION = 32


def present(arch: str = "sm_75") -> list[Path]:
    found = {name: find_library(name, arch) for name in NAMES if name != "nccl" or arch == "sm_75"}
    for name, path in found.items():
        if path is None:
            print(f"Skipping lib{name}: it is not in the CUDA toolkit (CUDA_HOME, or nvcc's).")
    return [path for path in found.values() if path]


def sample(unkern: Unkern, instructions: int, seed: int) -> dict[str, list[Path]]:
    """Cubins by architecture. Each architecture of each library is a pile, and all get a share."""
    known = unkern.archs()
    piles: defaultdict[tuple[Path, str], list[Image]] = defaultdict(list)
    for oldest, newest in ((75, 999), (35, 72)):
        for library in present(f"sm_{oldest}"):
            for image in unkern.cubins(library):
                if image.arch in known and oldest <= sm_number(image.arch) <= newest:
                    piles[library, image.arch].append(image)

    # An image that is larger than a whole share is a last resort.
    shuffler = random.Random(seed)
    share = instructions * BYTES_PER_INSTRUCTION // max(len(piles), 1)
    for pile in piles.values():
        shuffler.shuffle(pile)
        pile.sort(key=lambda image: max(image.size, share), reverse=True)

    chosen = defaultdict(list)
    queue = sorted((0, key) for key in piles)  # the pile that has given least comes first
    while queue and (instructions > 0 or queue[0][0] == 0):
        given, key = heapq.heappop(queue)
        image = piles[key].pop()
        cubin = unkern.extract(image)
        if count := Layout.of(image.arch).index(len(elf.code(cubin))):
            chosen[image.arch].append(cubin)
            instructions -= count
            given += count + CHARGE
        if piles[key]:
            heapq.heappush(queue, (given, key))
    return dict(chosen)
