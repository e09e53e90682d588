"""`check` and the scheduler, on code that was not learned from.

Compiled code must have no finding. Of the hazards that planted.py puts into it, 99% of each kind
must be found. With every prefix stripped, the stalls that are worked out must pass `check`, and add
up to at most 1.05 times the compiler's. The exit status is 1 if a target is missed.
"""

import json
import random
import re
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from conformance.amdgpu import rocm
from conformance.analysis import planted
from conformance.nvidia import libraries
from conformance.nvidia.command import Unkern
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import UNKERN, ToolError, run, sm_number

PLANTS_PER_IMAGE = 25
END = ".end\n"  # unkern refuses a listing that has lost it
PREFIX = re.compile(r"\[B.{6}:R.:W.:.:S(\d\d)\]")


def check(*arguments: str | Path, listing: str = "") -> Any:
    return json.loads(
        run(UNKERN, "check", "--json", *arguments, stdin=listing.encode(), accept=(0, 1))
    )


def plant(head: str, kernels: list[str], counts: Counter[str], log: list[str]) -> None:
    """Each hazard gets a copy of its kernel to itself."""
    shuffler = random.Random(len(kernels))
    for kind, planter in (planted.AMD if "gfx" in head else planted.NVIDIA).items():
        for kernel in shuffler.sample(kernels, min(len(kernels), PLANTS_PER_IMAGE)):
            lines = kernel.splitlines()
            if sites := list(planter(lines)):
                index, line = shuffler.choice(sites)
                context, lines[index] = lines[max(index - 2, 0) : index + 3], line
                copy = head + "\n".join([*lines, END])
                is_found = bool(check("-", listing=copy)["findings"])
                counts[kind] += 1
                counts[kind + " found"] += is_found
                log += [] if is_found else [f"missed {kind}: {head.split()[-1]}", *context]


def total_stall(listing: str) -> int:
    return sum(map(int, PREFIX.findall(re.sub(r".*:S00\].*", "", listing))))


def reschedule(image: Path, text: str, counts: Counter[str], log: list[str]) -> None:
    is_amd = ".target gfx" in text
    # The padding behind a kernel has no stall, and keeps it.
    bare = re.sub(
        r" +s_(waitcnt|wait_\w+cnt|nop) .*\n"
        if is_amd
        else r"\[B.{6}:R.:W.:.:S(?!00\] +(NOP|BRA))..\]",
        "",
        text,
    )
    with tempfile.TemporaryDirectory() as folder:
        patched = Path(folder) / "patched"
        try:
            run(
                UNKERN,
                "patch",
                image,
                "-",
                "-o",
                patched,
                *["--reschedule"] * is_amd,
                stdin=bare.encode(),
            )
        except ToolError as error:
            counts["refused"] += 1
            log.append(str(error)[:1000])
            return
        counts["findings after"] += len(check(patched)["findings"])
        counts["compiler"] += total_stall(text)
        counts["ours"] += total_stall(run(UNKERN, "dis", patched).decode())


def examine(case: tuple[str, Path]) -> tuple[str, Counter[str], list[str]]:
    arch, image = case
    result = check(image)
    counts = Counter(
        instructions=result["instructions"],
        findings=len(result["findings"]),
        unchecked=result["unchecked"],
    )
    log = [
        f"{image} {f['id']} {f['offset']:#x} {f['instruction']}: {f['message']}"
        for f in result["findings"]
    ]
    text = run(UNKERN, "dis", image).decode()
    head, *kernels = re.split(r"(?=\n\.kernel )", text.removesuffix(END))
    plant(head, [kernel for kernel in kernels if len(kernel) < 400_000], counts, log)
    reschedule(image, text, counts, log)
    return arch, counts, log


def amd_sample(instructions: int, folder: Path) -> dict[str, list[Path]]:
    """Code objects of rocSPARSE, and our own kernels for the processors that it lacks."""
    images = rocm.images(rocm.LIBRARY)
    random.Random(7).shuffle(images)
    chosen = defaultdict(list)
    for index, target, size in images:
        if instructions > 0 and target.startswith("gfx") and size < 3_000_000:
            chosen[target.split(":")[0]].append(path := rocm.extract(rocm.LIBRARY, index, folder))
            instructions -= check(path)["instructions"]
    for build in rocm.BUILDS:
        chosen[re.split("[: ]", build)[0]].append(rocm.compiled(build)[0])
    return chosen


def main(folder: Path) -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("instructions", nargs="?", type=int, default=5_500_000, help="of libraries")
    parser.add_argument("archs", nargs="*", metavar="ARCH", help="or a prefix, such as gfx9")
    options = parser.parse_args()
    nvidia = libraries.sample(Unkern(), options.instructions, seed=7)
    sample = {arch: nvidia[arch] for arch in sorted(nvidia, key=sm_number) if sm_number(arch) >= 50}
    if all(not arch.startswith("sm_") for arch in options.archs):
        sample |= sorted(amd_sample(options.instructions, folder).items())
    cases = [
        (arch, image)
        for arch, images in sample.items()
        for image in images
        if re.match("|".join(options.archs), arch)
    ]
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    vendors = {"NVIDIA": Counter[str](), "AMD": Counter[str]()}
    with ProcessPoolExecutor() as pool, (UNKERN.parent / "hazards.txt").open("w") as log:
        for arch, counts, lines in pool.map(examine, cases):
            totals[arch] += counts
            vendors["AMD" if arch.startswith("gfx") else "NVIDIA"] += counts
            log.writelines(line + "\n" for line in lines)

    columns = ["instructions", "findings", "unchecked", "refused", "findings after"]
    rows = [
        [
            arch,
            *(f"{c[column]:,}" for column in columns),
            f"{c['ours'] / c['compiler']:.3f}" if c["compiler"] else "",
        ]
        for arch, c in (totals | vendors).items()
    ]
    print_table(
        "Compiled code; details are in build/hazards.txt", [["arch", *columns, "stalls"], *rows]
    )
    total = vendors["NVIDIA"] + vendors["AMD"]
    kinds = [*planted.NVIDIA, *planted.AMD]
    print_table(
        "Planted",
        [
            ["hazard", "planted", "found"],
            *([k, f"{total[k]:,}", f"{total[k + ' found']:,}"] for k in kinds),
        ],
    )
    is_clean = not (total["findings"] or total["findings after"] or total["refused"])
    return (
        is_clean
        and total["ours"] <= 1.05 * total["compiler"]
        and all(total[k + " found"] >= 0.99 * total[k] for k in kinds)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        exit_with(lambda: main(Path(scratch)))
