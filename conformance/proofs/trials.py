"""Mutates kernels, asks `prove` about each mutant, and has a judge run those that are proved.

Half of the mutants start from the last one that was proved, so that edits pile up. Each is held
to the original.
"""

import array
import logging
import os
import pickle
import random
import re
import signal
import traceback
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import unkern

from conformance.execute.random_kernels import random_word
from conformance.proofs.mutations import Mutation, Mutator
from conformance.support.script import argument_parser
from conformance.support.table import print_counts
from conformance.support.tools import ToolError

T = TypeVar("T")
THREADS, WORDS = 128, 4096
COLUMNS = ["mutants", "errors", "proved", "not judged", "false proofs", "others run", "differ"]
BEYOND_THE_JUDGE = re.compile(r"not implemented|Failed to compile|unknown \w+ format")


@dataclass(frozen=True)
class Input:
    words: bytes  # what `in` holds; `out` and `other` start as parts of it in another order
    n: int
    is_aliased: bool  # whether `other` is `out`

    def arrays(self) -> "list[array.array[int]]":
        given = array.array("I", self.words)
        out = given[::-1]
        return [out, out if self.is_aliased else given[2:] + given[:2], given]


def draw_input(n: int, is_aliased: bool, nans: float) -> Input:
    """Integers and floats, with their edge cases, and so many NaNs with payloads."""
    chance, words = random.Random(n), array.array("Q")
    for _ in range(WORDS // 2):
        kind = chance.choice(["u32", "f32", "f32", "u64", "f64"])
        word = random_word(chance, kind)
        word |= random_word(chance, kind) << 32 if kind.endswith("32") else 0
        nan = chance.getrandbits(64) | 0x7FF0_0000_7F80_7C00
        words.append(nan if chance.random() < nans else word)
    return Input(words.tobytes(), n, is_aliased)


INPUTS = [
    draw_input(*row) for row in [(3, True, 0), (6, False, 0), (0, False, 0.1), (1, True, 0.6)]
]

# Runs the one kernel of an image on each input, and returns the arrays or else what went wrong.
Judge = Callable[[bytes], list[bytes] | str]


def isolated(work: Callable[[], T], seconds: int) -> T | str:
    """Does the work in a child, which may crash or hang. Then the result is text that says so."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(seconds)
            with os.fdopen(writer, "wb") as pipe:
                try:
                    pickle.dump(work(), pipe)
                except Exception:
                    pickle.dump(traceback.format_exc(0).strip(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as source:
        answer = source.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        return "it does not end" if status == -signal.SIGALRM else f"it ends with status {status}"
    result: T | str = pickle.loads(answer)
    return result


def mutate(image: bytes, mutation: Mutation, chance: random.Random) -> bytes | None:
    """Returns nothing if the kernel seems to have no place for such an edit."""
    is_control = mutation is Mutator.change_control
    for _ in range(3):
        binary = unkern.load(image)
        kernel = binary.kernel()
        mutator, listing = Mutator(kernel, chance), str(kernel)
        try:
            for _ in range(20):
                try:
                    mutation(mutator)
                except (unkern.Error, IndexError):
                    if str(kernel) != listing:
                        raise
                if str(kernel) != listing:
                    reschedule = not is_control and chance.random() < 0.9
                    return binary.to_bytes(allow_hazards=True, reschedule=reschedule)
        except (unkern.Error, IndexError):
            continue
    return None


def ask(original: bytes, mutant: bytes) -> tuple[bool, str]:
    proofs = unkern.prove(original, mutant)
    return proofs.proved, proofs.message


@dataclass
class Trials:
    mutations: Mapping[str, Mutation]
    judge: Judge
    options: Namespace

    def report(self, name: str, what: str, original: bytes, mutant: bytes) -> None:
        print(f"{name}: {what}", flush=True)
        if folder := self.options.keep:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.original").write_bytes(original)
            (folder / f"{name}.mutant").write_bytes(mutant)

    def difference(self, mutant: bytes, expected: list[bytes], seconds: int) -> str:
        found = isolated(partial(self.judge, mutant), seconds)
        return found if isinstance(found, str) else "another result" * (found != expected)

    def try_kernel(self, path: Path, count: int, rows: Mapping[str, Counter[str]]) -> None:
        original = latest = path.read_bytes()
        expected, (is_proved, message) = self.judge(original), ask(original, original)
        if isinstance(expected, str) or not is_proved:
            raise ToolError(f"{path}: {expected if is_proved else message}")
        chance, seen = random.Random(f"{self.options.seed} {path.stem}"), {hash(original)}
        for _ in range(10 * count):
            if len(seen) > count:
                break
            kind = chance.choice(list(rows))
            mutant = mutate(chance.choice([original, latest]), self.mutations[kind], chance)
            if mutant is None or hash(mutant) in seen:
                continue
            name, counts = f"{path.stem}-{len(seen)}", rows[kind]
            seen.add(hash(mutant))
            counts["mutants"] += 1
            answer = isolated(partial(ask, original, mutant), 60)
            if isinstance(answer, str):
                counts["errors"] += 1
                self.report(name, f"`prove` fails ({kind}): {answer}", original, mutant)
            elif answer[0]:
                counts["proved"] += 1
                difference = self.difference(mutant, expected, 30)
                if BEYOND_THE_JUDGE.search(difference):
                    counts["not judged"] += 1
                    self.report(name, f"not judged ({kind}): {difference}", original, mutant)
                elif difference:
                    counts["false proofs"] += 1
                    self.report(name, f"false proof ({kind}): {difference}", original, mutant)
                else:
                    latest = mutant
            elif len(seen) % self.options.every == 0:
                difference = self.difference(mutant, expected, self.options.seconds)
                if not BEYOND_THE_JUDGE.search(difference):
                    counts.update({"others run": 1, "differ": bool(difference)})
                if self.options.unproved and not difference:
                    self.report(name, f"not proved ({kind}): {answer[1]}", original, mutant)

    def run(self, title: str, images: Sequence[Path]) -> bool:
        logging.getLogger("unkern").setLevel(logging.ERROR)
        rows = {kind: Counter[str]() for kind in self.mutations if self.options.kind in kind}
        for place, path in enumerate(images):
            if self.options.only in path.stem:
                self.try_kernel(path, len(range(place, self.options.count, len(images))), rows)
        total = print_counts(f"{title}, from {len(images)} kernels", rows, COLUMNS)
        return total["false proofs"] == total["errors"] == 0 < total["differ"]


def trial_parser(description: str | None, count: int) -> ArgumentParser:
    parser = argument_parser(description)
    parser.add_argument("--count", type=int, default=count, help="of mutants")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="TEXT", help="kernels whose names have it")
    parser.add_argument("--kind", default="", metavar="TEXT", help="mutations whose names have it")
    parser.add_argument("--every", type=int, default=5, metavar="N", help="run 1 in N unproved")
    parser.add_argument("--seconds", type=int, default=1, help="for which one of those may run")
    parser.add_argument("--unproved", action="store_true", help="name those that do not differ")
    parser.add_argument("--keep", type=Path, help="a folder for the mutants that are named")
    return parser
