# mypy: disable-error-code="import-not-found"
"""unkern.triton against triton.tools.disasm, on kernels that Triton compiles.

The texts must be equal on at least 20 kernels for each architecture, and ours 100 times faster.
Both must choose the same function from files that hold several, and cuobjdump must see the edit
that examples/triton_edit.py makes. The exit status is 1 if any of that is missed.
Needs PYTHONPATH=build/python:build/reference/triton:examples.
"""

import re
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import triton_edit
import unkern
from triton import knobs
from triton.tools import disasm as theirs
from unkern import triton as ours

from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT
from conformance.triton_kernels import from_triton

ARCHS = ["sm_80", "sm_90a", "sm_100a"]
COLUMNS = ["kernels", "over 64 KiB", "instructions", "differing", "Triton ms", "unkern ms"]
COLUMNS += ["times", "least", "by the clock"]

FIXTURES = ROOT / "tests" / "fixtures" / "built"
FILES = ["kernels.fatbin", "mixed.fatbin", "libsmall.a", "libsmall.so", "program", "rdc.o"]


@dataclass(frozen=True)
class Call:
    text: str | None
    processor_seconds: float
    seconds: float


def processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(get_sass: Callable[[bytes], str | None], cubin: bytes) -> Call:
    start, processor_start = time.perf_counter(), processor_seconds()
    text = get_sass(cubin)
    return Call(text, processor_seconds() - processor_start, time.perf_counter() - start)


def compare(arch: str, cubins: list[Path]) -> list[str]:
    """Each sees each kernel once, so that neither's cache answers."""
    slow, fast, differing = [], [], 0
    for path in cubins:
        slow.append(timed(theirs.get_sass, path.read_bytes()))
        fast.append(timed(ours.get_sass, path.read_bytes()))
        if not slow[-1].text == fast[-1].text == ours.extract(path, None):
            differing += 1
            print(f"{path}: the texts differ", file=sys.stderr)

    sizes = [(call.text or "").count(";") for call in slow]
    ratios = [a.processor_seconds / b.processor_seconds for a, b in zip(slow, fast, strict=True)]
    times = sum(c.processor_seconds for c in slow) / sum(c.processor_seconds for c in fast)
    by_the_clock = sum(c.seconds for c in slow) / sum(c.seconds for c in fast)
    is_met = len(cubins) >= 20 and min(sizes) > 0 and differing == 0 and times >= 100
    counts = [len(cubins), sum(16 * size > 1 << 16 for size in sizes), sum(sizes), differing]
    medians = [statistics.median(c.processor_seconds for c in calls) for calls in (slow, fast)]
    return [
        arch,
        *(f"{count:,}" for count in counts),
        *(f"{1000 * median:.2f}" for median in medians),
        *(f"{ratio:.0f}" for ratio in (times, min(ratios), by_the_clock)),
        "" if is_met else "missed",
    ]


def compare_choices(path: Path) -> list[str]:
    names = sorted({kernel.name for kernel in unkern.load(path).kernels()})
    choices = [None, *names, ",".join(names[-2:]), "absent", "scale", "*"]
    cut_short = differing = 0
    for fun in choices:
        expected, text = theirs.extract(str(path), fun), ours.extract(path, fun)
        # With -fun, cuobjdump may repeat .headerflags, and Triton then returns the heading alone.
        if expected and text and ";" not in expected:
            cut_short += 1
            text = text.partition("\n")[0] + "\n\n"
        differing += text != expected
    counts = [len(choices), cut_short, differing]
    return [path.name, *map(str, counts), "missed" if differing else ""]


def try_example(arch: str) -> list[str]:
    """The second compilation of each kind comes from Triton's cache."""
    capability = int(arch.strip("sm_a"))
    cubins = []
    for _ in range(2):
        cubins.append(triton_edit.compiled(capability))
        with triton_edit.editing(triton_edit.three_to_five):
            cubins.append(triton_edit.compiled(capability))
    expected, count = re.subn(r"(FMUL .*), 3;", r"\1, 5;", theirs.get_sass(cubins[0]))
    is_met = count > 0 and theirs.get_sass(cubins[1]) == expected and cubins[2:] == cubins[:2]
    return [arch, str(count), "" if is_met else "missed"]


def main() -> bool:
    argument_parser(__doc__).parse_args()
    kernels = [
        compare(arch, from_triton("tensor_cores", arch) + from_triton("everyday", arch))
        for arch in ARCHS
    ]
    print_table("get_sass, against Triton's", [["", *COLUMNS, ""], *kernels])

    choices = [compare_choices(FIXTURES / name) for name in FILES]
    heading = ["", "values of fun", "Triton's cut short", "differing", ""]
    print_table("extract, against Triton's", [heading, *choices])

    with tempfile.TemporaryDirectory() as knobs.cache.dir:
        edits = [try_example(arch) for arch in ARCHS]
    print_table("The example's edit, read by cuobjdump", [["", "lines changed", ""], *edits])
    return not any(row[-1] for row in kernels + choices + edits)


if __name__ == "__main__":
    exit_with(main)
