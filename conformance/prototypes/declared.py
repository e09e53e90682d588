"""Measures `unkern prototypes` on declared functions, with their headers withheld."""

import json
import random
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.prototypes.truth import Signature, declared, exports
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import REFERENCE, UNKERN, ToolError, find_library, run, toolkit

SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
SEED = 1

# In percent, for the GPU libraries. The last is an upper bound.
TARGETS = {
    "exact": 95,
    "no fewer": 99,
    "return": 95,
    "pointers": 85,
    "ints as pointers": 5,
}


@dataclass(frozen=True)
class Library:
    name: str
    headers: tuple[str, ...]
    is_of_cuda: bool = True
    home: Path | None = None  # with lib and include, if it is not in the toolkit

    @property
    def path(self) -> Path:
        if self.home:
            return min(self.home.glob(f"lib*/lib{self.name}.so*"))
        found = find_library(self.name) if self.is_of_cuda else SYSTEM / f"lib{self.name}.so"
        if found is None or not found.exists():
            raise ToolError(f"lib{self.name} is not installed")
        return found

    def truth(self) -> dict[str, Signature]:
        options = [f"-I{toolkit()}/include"] if self.is_of_cuda else []
        options += [f"-I{self.home}/include"] if self.home else []
        return declared(self.headers, options, exports(self.path))


DEVELOPED_ON = [
    Library("cublasLt", ("cublasLt.h",)),
    Library("cublas", ("cublas_v2.h", "cublasXt.h")),
    Library("cufft", ("cufftXt.h",)),
    *(Library(f"cudnn{part}", ("cudnn.h",)) for part in ("", "_graph", "_ops", "_cnn", "_adv")),
]
SET_ASIDE = [
    Library("cusparse", ("cusparse.h",)),
    Library("curand", ("curand.h",)),
    Library("cusolver", ("cusolverDn.h", "cusolverSp.h", "cusolverRf.h")),
    Library("sqlite3", ("sqlite3.h",), is_of_cuda=False),
    Library("png16", ("png.h",), is_of_cuda=False),
]


def npp_libraries(home: Path) -> list[Library]:
    """Nearly all of their functions end in the same struct, by value."""
    names = {path.name.split(".")[0].removeprefix("lib") for path in home.glob("lib*/libnpp*.so*")}
    if not names:
        raise ToolError(f"{home} has no lib/libnpp*.so")
    return [Library(name, ("npp.h",), home=home) for name in sorted(names)]


def as_signature(function: dict[str, Any]) -> Signature:
    signature = Signature(function["returns"]["class"], function.get("confidence") == "high")
    for parameter in function["params"]:
        signature.add(parameter["location"], parameter["class"], parameter["size"])
    return signature


def by_unkern(library: Path) -> dict[str, Signature]:
    functions = json.loads(run(UNKERN, "prototypes", library, "--json"))["functions"]
    return {each["name"]: as_signature(each) for each in functions if each["default"]}


def by_angr(library: Path, names: list[str], seconds: float) -> tuple[dict[str, Signature], float]:
    """As many of `names`, in order, as it gets through in `seconds`; and the CPU time it took."""
    program = [sys.executable, "-m", "conformance.prototypes.angr", str(library), str(seconds)]
    found = json.loads(run(*program, *names, env={"PYTHONPATH": str(REFERENCE / "angr")}))
    return {each["name"]: as_signature(each) for each in found["functions"]}, found["seconds"]


def shuffled(names: set[str]) -> list[str]:
    return random.Random(SEED).sample(sorted(names), len(names))


def kind_of_return(signature: Signature) -> str:
    """What a caller must know: where the result is, if there is one."""
    return "int" if signature.returns in ("pointer", "memory") else signature.returns


class Score:
    def __init__(self, truth: dict[str, Signature], found: dict[str, Signature]) -> None:
        self.hits: Counter[str] = Counter()
        self.totals: Counter[str] = Counter()
        self.misses: list[str] = []
        for name in sorted(truth.keys() & found.keys()):
            self.compare(name, truth[name], found[name])

    def count(self, figure: str, holds: bool) -> bool:
        self.hits[figure] += holds
        self.totals[figure] += 1
        return holds

    def compare(self, name: str, right: Signature, ours: Signature) -> None:
        has_all = all(a >= b for a, b in zip(ours.counts, right.counts, strict=True))
        self.count("no fewer", has_all)
        if self.count("high", ours.is_sure):
            name += " (high)"
            has_result = kind_of_return(right) in ("void", kind_of_return(ours))
            self.count("high but short", not (has_all and has_result))
        if not self.count("exact", ours.counts == right.counts):
            verdict = "more" if has_all else "fewer"
            self.misses.append(f"{name}: {verdict}: {ours.counts} for {right.counts}")
        if not self.count("return", kind_of_return(ours) == kind_of_return(right)):
            self.misses.append(f"{name}: returns {ours.returns} for {right.returns}")
        for location, kind in right.classes.items():
            is_pointer = ours.classes.get(location) == "pointer"
            if kind in ("pointer", "int"):
                self.count("pointers" if kind == "pointer" else "ints as pointers", is_pointer)
                if is_pointer != (kind == "pointer"):
                    self.misses.append(f"{name}: {location}: {kind} not seen")

    def percent(self, figure: str) -> float:
        return 100 * self.hits[figure] / max(self.totals[figure], 1)

    def row(self, title: str, has_targets: bool = False) -> list[str]:
        *floors, ceiling = TARGETS
        missed = [figure for figure in floors if self.percent(figure) < TARGETS[figure]]
        missed += [ceiling] * (self.percent(ceiling) > TARGETS[ceiling])
        verdict = f"MISSED: {', '.join(missed)}" if missed else "ok"
        figures = (f"{self.percent(figure):.1f}" for figure in [*TARGETS, "high"])
        functions, short = str(self.totals["exact"]), str(self.hits["high but short"])
        return [title, functions, *figures, short, verdict if has_targets else ""]


def main() -> None:
    libraries = {library.name: library for library in DEVELOPED_ON + SET_ASIDE}
    parser = argument_parser(__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--library", action="append", choices=libraries, help="default: all")
    which.add_argument("--npp", type=Path, help="instead: the folder with NPP's lib and include")
    parser.add_argument("--angr", type=float, default=0, help="its CPU seconds for each library")
    parser.add_argument("--misses", action="store_true", help="list what is wrong")
    options = parser.parse_args()
    if options.npp:
        libraries = {library.name: library for library in npp_libraries(options.npp)}

    heading = ["library", "functions", *TARGETS, "high", "high but short", ""]
    whole, sampled = [heading], [heading]
    for name in options.library or libraries:
        library = libraries[name]
        truth, ours = library.truth(), by_unkern(library.path)
        score = Score(truth, ours)
        whole.append(score.row(name, library.is_of_cuda))
        if options.misses:
            print(*score.misses, sep="\n")
        if options.angr:
            theirs, seconds = by_angr(library.path, shuffled(set(truth)), options.angr)
            sample = {function: truth[function] for function in theirs}
            sampled.append(Score(sample, ours).row(f"{name}, unkern"))
            sampled.append(Score(sample, theirs).row(f"{name}, angr ({seconds:.0f} s)"))
    print_table("Prototypes, in percent", whole)
    if options.angr:
        print_table("Beside angr, on a sample", sampled)


if __name__ == "__main__":
    exit_with(main)
