"""Learns a table from the listings of 2 MB of a library's cubins, then from three rounds of probes.

After each step, other cubins of that library are read with it, and held against the built-in table,
which `python3 -m conformance` holds against the vendor. The exit status is 1 if a target is missed.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

from conformance.nvidia import listing, oracle
from conformance.nvidia.command import Unkern
from conformance.support.script import argument_parser, draw, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, Reference, ToolError, find_library, run

UNKERN = Unkern()
ARCHS = ["sm_35", "sm_50", "sm_70", "sm_80", "sm_90", "sm_120"]
LEARNED_BYTES = 2_000_000
READ_BYTES = 25_000_000
ROUNDS = 3


def split_library(arch: str, seed: int) -> tuple[list[Path], list[Path]]:
    """Cubins to learn from, which are small so that they are many, and cubins to read."""
    library = find_library("cublas", arch)
    images = [image for image in UNKERN.cubins(library) if image.arch == arch] if library else []
    if not images:
        raise ToolError(f"no libcublas with code for {arch} was found")
    random.Random(seed).shuffle(images)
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


def score(tables: list[Path], cubins: list[Path]) -> tuple[list[float], int]:
    """The share that each table reads, and the number of words that they read wrongly."""
    count = 0
    same: Counter[Path] = Counter()
    wrong: dict[Path, Counter[tuple[bytes, bytes]]] = {table: Counter() for table in tables}
    for cubin in cubins:
        expected = texts(cubin)
        count += len(expected)
        for table in tables:
            for ours, right in zip(texts(cubin, "--table", table), expected, strict=True):
                if ours == right:
                    same[table] += 1
                elif not listing.is_raw(ours.decode()):
                    wrong[table][ours, right] += 1
    for table in tables:
        for (ours, right), _ in wrong[table].most_common(10):
            print(f"{table.name}: {ours.decode()} for {right.decode()}", file=sys.stderr)
    return [same[table] / count for table in tables], sum(w.total() for w in wrong.values())


def learn_tables(arch: str, learned: list[Path], rounds: int, folder: Path) -> list[Path]:
    """The table that the listings give, and the table after each round of probes."""
    tables = [folder / f"{arch}.{number}.table" for number in range(rounds + 1)]
    text, probes = folder / "listing", folder / "probes"
    learn: list[str | Path] = [UNKERN.path, "learn", "--arch", arch]
    text.write_bytes(b"".join(oracle.cuobjdump(arch, cubin) for cubin in learned))
    run(*learn, "--listing", text, "-o", tables[0])
    for before, after in pairwise(tables):
        run(*learn, "--table", before, "--probes", probes)
        script, nvdisasm = ROOT / "examples" / "answer_probes.py", Reference.of(arch).nvdisasm
        text.write_bytes(run(sys.executable, script, arch, probes, nvdisasm))
        run(*learn, "--table", before, "--listing", text, "-o", after)
    return tables


def check(options: argparse.Namespace, arch: str) -> list[str]:
    learned, others = split_library(arch, options.seed)
    others = draw(others, options.sample, options.seed)
    with tempfile.TemporaryDirectory() as folder:
        shares, wrong = score(learn_tables(arch, learned, options.rounds, Path(folder)), others)
    met = shares[0] >= 0.9 and (options.rounds < ROUNDS or shares[-1] >= 0.999) and wrong == 0
    return [arch, *(f"{share:.3%}" for share in shares), str(wrong), "" if met else "MISSED"]


def main() -> bool:
    parser = argument_parser(__doc__)
    add = partial(parser.add_argument, type=int, metavar="N")
    parser.add_argument("archs", nargs="*", default=ARCHS, metavar="ARCH")
    add("--rounds", default=ROUNDS, help=f"of probes; the last target needs {ROUNDS}")
    add("--sample", help="read only N of the other cubins")
    add("--seed", default=0, help="chooses the cubins")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(partial(check, options), options.archs))
    rounds = [f"round {number + 1}" for number in range(options.rounds)]
    print_table("Other code that is read", [["arch", "listings", *rounds, "wrong", ""], *rows])
    return not any(row[-1] for row in rows)


if __name__ == "__main__":
    exit_with(main)
