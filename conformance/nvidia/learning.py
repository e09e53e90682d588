"""Learns a table from the listings of 2 MB of a library's cubins, then from three rounds of probes.

After each step, other cubins of that library are read with it, and held against the built-in table,
which `python3 -m conformance` holds against the vendor. The exit status is 1 if a target is missed.
"""

import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from conformance.nvidia import listing, oracle
from conformance.nvidia.command import Unkern
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, Reference, find_library, run

UNKERN = Unkern()
ARCHS = ["sm_35", "sm_50", "sm_70", "sm_80", "sm_90", "sm_120"]
LEARNED_BYTES = 2_000_000
READ_BYTES = 25_000_000
ROUNDS = 3


def split_library(arch: str) -> tuple[list[Path], list[Path]]:
    """Cubins to learn from, which are small so that they are many, and cubins to read."""
    library = find_library("cublas", arch)
    images = [image for image in UNKERN.cubins(library) if image.arch == arch] if library else []
    random.Random(0).shuffle(images)
    learned: list[Path] = []
    others: list[Path] = []
    room = [LEARNED_BYTES, READ_BYTES]
    for image in images:
        side = 0 if image.size <= min(room[0], LEARNED_BYTES // 4) else 1
        if image.size <= room[side]:
            room[side] -= image.size
            (learned, others)[side].append(UNKERN.extract(image))
    return learned, others


def texts(cubin: Path, *options: str | Path) -> list[bytes]:
    lines = run(UNKERN.path, "dis", cubin, "--style", "cuobjdump", *options).splitlines()
    return [
        line[18 : line.rfind(b"/*")].strip() for line in lines if line.startswith(b"        /*")
    ]


def score(table: Path, cubins: list[Path]) -> tuple[float, int]:
    """The share that it reads, and the number of words that it reads wrongly."""
    same = count = 0
    wrong: Counter[tuple[bytes, bytes]] = Counter()
    for cubin in cubins:
        for ours, right in zip(texts(cubin, "--table", table), texts(cubin), strict=True):
            count += 1
            same += ours == right
            if ours != right and not listing.is_raw(ours.decode()):
                wrong[ours, right] += 1
    for (ours, right), _ in wrong.most_common(10):
        print(f"{table.name}: {ours.decode()} for {right.decode()}", file=sys.stderr)
    return same / count, wrong.total()


def steps(arch: str, learned: list[Path], folder: Path) -> Iterator[Path]:
    table, text, probes = folder / f"{arch}.table", folder / "listing", folder / "probes"
    learn: list[str | Path] = [UNKERN.path, "learn", "--arch", arch]
    text.write_bytes(b"".join(oracle.cuobjdump(arch, cubin) for cubin in learned))
    run(*learn, "--listing", text, "-o", table)
    yield table
    for _ in range(ROUNDS):
        run(*learn, "--table", table, "--probes", probes)
        script, nvdisasm = ROOT / "examples" / "answer_probes.py", Reference.of(arch).nvdisasm
        text.write_bytes(run(sys.executable, script, arch, probes, nvdisasm))
        run(*learn, "--table", table, "--listing", text, "-o", table)
        yield table


def check(arch: str) -> list[str]:
    learned, others = split_library(arch)
    with tempfile.TemporaryDirectory() as folder:
        scores = [score(table, others) for table in steps(arch, learned, Path(folder))]
    wrong = sum(count for _, count in scores)
    met = scores[0][0] >= 0.9 and scores[-1][0] >= 0.999 and wrong == 0
    return [arch, *(f"{share:.3%}" for share, _ in scores), str(wrong), "" if met else "MISSED"]


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("archs", nargs="*", default=ARCHS, metavar="ARCH")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(check, options.archs))
    rounds = [f"round {number + 1}" for number in range(ROUNDS)]
    print_table("Other code that is read", [["arch", "listings", *rounds, "wrong", ""], *rows])
    return not any(row[-1] for row in rows)


if __name__ == "__main__":
    exit_with(main)
