"""Proves library kernels after a random renaming, a random reordering and a rescheduling.

The libraries are those that are set aside for measuring, our Triton kernels, and any that are
named: sgl-kernel's, or a folder of Tensile's code objects. Of each, a sample of the images of one
half is taken. The exit status is 1 unless 99% of each vendor's kernels are proved.
Needs `scripts/reference-tools triton rocm`.
"""

import logging
import random
import tempfile
from argparse import Namespace
from collections import Counter, defaultdict
from pathlib import Path

import unkern

from conformance.analysis.libraries import sources, unpack
from conformance.proofs.harmless import rename, reorder
from conformance.support.script import draw, exit_with, library_parser
from conformance.support.table import print_counts

COLUMNS = ["kernels", "instructions", "renamed", "moved", "proved"]


def measure(image: Path, options: Namespace) -> Counter[str]:
    counts = Counter[str]()
    ids = [kernel.id for kernel in unkern.load(image).kernels()]
    for number in draw(ids, options.kernels, options.seed):
        kernel = unkern.load(image).kernel(id=number)
        chance = random.Random(f"{options.seed} {kernel.name}")
        counts.update(kernels=1, instructions=len(kernel.instructions))
        try:
            counts["renamed"] += rename(kernel, chance)
            counts["moved"] += reorder(kernel, chance)
            kernel.reschedule()
            proof = kernel.prove()
            objection = "" if proof else proof.message
        except unkern.Error as error:
            objection = f"the edit was refused: {error}"
        counts["proved"] += not objection
        if objection:
            print(f"{image.name} {number} {kernel.arch}: {objection[:400]}", flush=True)
        if objection and options.keep:
            (options.keep / image.name).write_bytes(image.read_bytes())
            (options.keep / f"{image.stem}-{number}.s").write_text(str(kernel))
    return counts


def main() -> bool:
    parser = library_parser(__doc__)
    parser.add_argument("--images", type=int, default=8, help="of each library and architecture")
    parser.add_argument("--kernels", type=int, default=8, help="of each image")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="TEXT", help="libraries whose names have it")
    parser.add_argument("--keep", type=Path, help="a folder for what is not proved")
    options = parser.parse_args()
    logging.getLogger("unkern").setLevel(logging.ERROR)

    tensile = [file for path in options.paths for file in sorted(path.glob("*.co"))]
    rows = defaultdict[str, Counter[str]](Counter)
    vendors = defaultdict[str, Counter[str]](Counter)
    for name, files in [*sources(options.paths), ("Tensile", tensile)]:
        if options.only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            half = None if name == "Triton" else options.half
            for arch, images in sorted(unpack(files, half, Path(folder)).items()):
                vendor = "AMD" if arch.startswith("gfx") else "NVIDIA"
                for image in draw(images, options.images, options.seed):
                    counts = measure(image, options)
                    rows[f"{name}, {vendor}"] += counts
                    vendors[vendor] += counts
    print_counts("Kernels that are proved after harmless edits", rows, COLUMNS)
    return all(counts["proved"] >= 0.99 * counts["kernels"] for counts in vendors.values())


if __name__ == "__main__":
    exit_with(main)
