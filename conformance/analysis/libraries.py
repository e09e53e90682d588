"""`check` on whole libraries, and `--reschedule` on a sample of each architecture of each.

The libraries are those that are set aside for measuring, our Triton kernels, and any that are
named, such as sgl-kernel's. Of each, the images of one half are taken, and identical ones once.
The exit status is 1 if a vendor's code has more than one finding in ten million instructions, if
`--reschedule` refuses an image or leaves a finding, or if its stalls for a library add up to more
than 1.05 times the compiler's. The findings are in build/libraries.txt.
Needs `scripts/reference-tools triton rocm`.
"""

import hashlib
import json
import random
import re
import tempfile
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Any, TextIO

from conformance.amdgpu import rocm
from conformance.amdgpu.raw_words import TRITON
from conformance.nvidia import libraries
from conformance.nvidia.shipped import TRITON_ARCHS
from conformance.support.script import exit_with, library_parser
from conformance.support.table import print_table
from conformance.support.tools import UNKERN, ToolError, run
from conformance.triton_kernels import from_triton

COLUMNS = ["instructions", "findings", "unchecked", "rescheduled", "refused", "findings after"]
STALL = re.compile(rb"\[B.{6}:R.:W.:.:S(\d\d)\]")
PRODUCT = re.compile(rb" [A-Z]+MMA\.")


def check(path: Path) -> Any:
    return json.loads(run(UNKERN, "check", "--json", path, accept=(0, 1)))


def stalls(listing: bytes, only: set[int] | None = None) -> int:
    kernels = enumerate(listing.split(b"\n.kernel "))
    return sum(sum(map(int, STALL.findall(k))) for i, k in kernels if only is None or i in only)


def reschedule(image: Path, log: TextIO) -> Counter[str]:
    listing, output = run(UNKERN, "dis", image), image.with_suffix(".rescheduled")
    counts = Counter(rescheduled=listing.count(b"\n.kernel "))
    if not counts["rescheduled"]:
        return counts
    try:
        run(UNKERN, "patch", image, "-", "--reschedule", "-o", output, stdin=listing)
    except ToolError as error:
        print(error, file=log)
        return counts + Counter(refused=1)
    ours = run(UNKERN, "dis", output)
    tensor = {i for i, text in enumerate(listing.split(b"\n.kernel ")) if PRODUCT.search(text)}
    counts.update(compiler=stalls(listing), ours=stalls(ours))
    counts.update(compiler_tensor=stalls(listing, tensor), ours_tensor=stalls(ours, tensor))
    counts["findings after"] = len(check(output)["findings"])
    output.unlink()
    return counts


def unpack(files: list[Path], half: str | None, folder: Path) -> dict[str, list[Path]]:
    """The images of machine code, in a folder for each architecture."""
    piles = defaultdict[str, list[Path]](list)
    for file in files:
        run(UNKERN, "extract", file, "-o", folder / "all")
        for image in sorted((folder / "all").iterdir()):
            content = image.read_bytes()
            digest = hashlib.sha256(content)
            arch = re.findall(r"sm_\d+[af]?|gfx[\da-f]+", image.name)
            other = "even" if digest.digest()[0] % 2 else "odd"
            if not content.startswith(b"\x7fELF") or not arch or half == other:
                image.unlink()
                continue
            place = folder / arch[-1] / f"{digest.hexdigest()[:16]}{image.suffix}"
            place.parent.mkdir(exist_ok=True)
            piles[arch[-1]] += [] if place.exists() else [place]
            image.replace(place)
    return piles


def measure(images: list[Path], options: Namespace, log: TextIO) -> Counter[str]:
    result = check(images[0].parent)
    counts = Counter({key: result[key] for key in ("instructions", "unchecked")})
    counts["findings"] = len(result["findings"])
    log.writelines(json.dumps(finding) + "\n" for finding in result["findings"])
    sample, room = [], options.megabytes << 20
    for image in random.Random(0).sample(images, len(images)):
        if room > 0 and image.stat().st_size < 4 * options.megabytes << 20:
            sample.append(image)
            room -= image.stat().st_size
    with ThreadPoolExecutor(cpu_count()) as pool:
        return sum(pool.map(lambda image: reschedule(image, log), sample), counts)


def sources(paths: list[Path]) -> Iterator[tuple[str, list[Path]]]:
    named = [f for p in paths for f in (sorted(p.rglob("*.so")) if p.is_dir() else [p])]
    for file in [*named, *libraries.present(), rocm.LIBRARY]:
        yield file.name.partition(".")[0], [file]
    kinds = ["tensor_cores", "everyday"]
    yield "Triton", [f for kind in kinds for arch in TRITON_ARCHS for f in from_triton(kind, arch)]
    yield "Triton", [f for processor in TRITON for f in from_triton("amdgpu", processor)]


def row_of(name: str, c: Counter[str]) -> list[str]:
    shares = (
        f"{c['ours' + kind] / c['compiler' + kind]:.3f}" if c["compiler" + kind] else ""
        for kind in ("", "_tensor")
    )
    return [name, *(f"{c[column]:,}" for column in COLUMNS), *shares]


def is_well_scheduled(c: Counter[str]) -> bool:
    return not (c["refused"] or c["findings after"]) and all(
        c["ours" + kind] <= 1.05 * c["compiler" + kind] for kind in ("", "_tensor")
    )


def main() -> bool:
    parser = library_parser(__doc__)
    parser.add_argument("--megabytes", type=int, default=4, help="to reschedule, for each row")
    parser.add_argument("--only", default="", metavar="TEXT", help="libraries whose names have it")
    options = parser.parse_args()

    rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
    vendors: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with (UNKERN.parent / "libraries.txt").open("w") as log:
        for name, files in sources(options.paths):
            if options.only not in name:
                continue
            with tempfile.TemporaryDirectory() as folder:
                half = None if name == "Triton" else options.half
                for arch, images in sorted(unpack(files, half, Path(folder)).items()):
                    counts = measure(images, options, log)
                    rows[f"{name}, {arch}"] += counts
                    vendors["AMD" if arch.startswith("gfx") else "NVIDIA"] += counts

    table = [row_of(name, counts) for name, counts in (rows | vendors).items()]
    print_table("Compiled code", [["", *COLUMNS, "stalls", "with products"], *table])
    return all(map(is_well_scheduled, rows.values())) and all(
        c["findings"] * 10**7 <= c["instructions"] for c in vendors.values()
    )


if __name__ == "__main__":
    exit_with(main)
