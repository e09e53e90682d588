"""Holds `cfg --live` against `nvdisasm -bbcfg` and `nvdisasm -plr`, on code not learned from.

All edges must agree, no register that nvdisasm calls live may be free, and the live ones must be
the same on 99.9% of instructions. nvdisasm takes a call to follow the ABI even where the callee
does not, so kernels with calls are counted apart, and there only the second holds. The exit status
is 1 if a target is missed.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from conformance.nvidia import libraries
from conformance.nvidia.command import Unkern
from conformance.nvidia.words import Layout
from conformance.support.cache import cached, identity
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, Reference, ToolError, run, sm_number

UNKERN = Unkern()
COLUMNS = ["edges", "differ", "instructions", "other live", "with calls", "others", "called free"]
NODE = re.compile(r'^"([^"]+)"\n\[label="(.*)', re.MULTILINE)
EDGE = re.compile(r'^"([^"]+)":\w+:\w -> "([^"]+)"', re.MULTILINE)
OFFSET = re.compile(r"(?:\\l|>)([0-9a-f]{4,}):\\ ")
FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
RANGE = re.compile(r"(U?[RP])(\d+)(?:-U?[RP](\d+))?")

Edge = tuple[int, int]  # from the last instruction of a block to the first of another, by index


def vendor(arch: str, cubin: Path, *options: str) -> str:
    def make(draft: Path) -> None:
        draft.write_bytes(run(Reference.of(arch).nvdisasm, *options, cubin))

    return cached("analyses", [identity(cubin), *options], make).read_text()


def vendor_edges(arch: str, cubin: Path, kernels: set[str]) -> dict[str, dict[Edge, str]]:
    """With the text of the block that each leaves."""
    layout = Layout.of(arch)
    found: dict[str, dict[Edge, str]] = {}
    edges: dict[Edge, str] = {}
    for cluster in vendor(arch, cubin, "-bbcfg", "-poff").split('subgraph "cluster_')[1:]:
        if (name := cluster[: cluster.index('"')]) in kernels:
            edges = found.setdefault(name, {})
        labels = dict(NODE.findall(cluster))
        steps = {
            n: [layout.index(int(o, 16)) for o in OFFSET.findall(t)] for n, t in labels.items()
        }
        for name, text in labels.items():
            if text.endswith(r'\}\l}"]'):
                steps[name].append(steps[name][-1] + 1)  # the second of a pair has no offset
        for source, target in EDGE.findall(cluster):
            if steps.get(source) and steps.get(target):
                edges[steps[source][-1], steps[target][0]] = labels[source][-80:]
    return found


def compare_edges(arch: str, cubin: Path, counts: Counter[str]) -> Iterator[str]:
    layout = Layout.of(arch)
    kernels = json.loads(run(UNKERN.path, "cfg", cubin, "--format", "json"))["kernels"]
    all_theirs = vendor_edges(arch, cubin, {kernel["name"] for kernel in kernels})
    for kernel in kernels:
        ours = {
            (layout.index(block["end"]) - 1, layout.index(successor))
            for block in kernel["blocks"]
            for successor in block["successors"]
            if block.get("reached", True)
        }
        # nvdisasm draws a call as an edge if it is of the function itself.
        calls = {
            (layout.index(c["offset"]), layout.index(c["target"] or 0)) for c in kernel["calls"]
        }
        theirs = all_theirs.get(kernel["name"], {})
        # Where the two cut a straight run differently, there is no other edge.
        ends = {layout.index(block["end"]) - 1 for block in kernel["blocks"]}
        their_ends = {a for a, _ in theirs}
        for a, b in sorted((ours ^ theirs.keys()) - calls):
            is_cut = b == a + 1 and (a not in their_ends if (a, b) in ours else a not in ends)
            counts["cut otherwise" if is_cut else "differ"] += 1
            side = "only ours" if (a, b) in ours else "only theirs"
            edge = f"{layout.address(a):#x} -> {layout.address(b):#x}"
            yield f"{cubin} {kernel['id']} {side}: {edge} {theirs.get((a, b), '')}"
        counts["edges"] += len(theirs)


def column_names(heading: list[str]) -> dict[int, str]:
    """The first row has the files, and the others each column's number from top to bottom."""
    files = [FILES.get(title.strip()) for title in heading[0].split("|")]
    names = {}
    for column, digits in enumerate(zip(*heading[1:], strict=False)):
        number, file = "".join(digits).strip(), files[heading[0].count("|", 0, column)]
        if file and number.isdigit():
            names[column] = f"{file}{int(number)}"
    return names


def vendor_registers(arch: str, cubin: Path) -> Iterator[dict[int, set[str]]]:
    """For each kernel, by offset, those that have a mark."""
    for section in vendor(arch, cubin, "-c", "-plr", "-lrm", "narrow").split(
        "\n\t.section\t.text."
    )[1:]:
        names: dict[int, str] = {}
        heading: list[str] = []
        found = {}
        for line in section.splitlines():
            text, _, marks = line.partition("// |")
            if offset := re.match(r"\s+/\*([0-9a-f]+)\*/", text):
                # At a call, ^ stands for all that the ABI lets the callee destroy.
                wanted = "[:vx]" if "CAL" in text else "[:^vx]"
                found[int(offset[1], 16)] = {
                    names[m.start()] for m in re.finditer(wanted, marks) if m.start() in names
                }
            elif marks and not names:
                heading.append(marks)
                names = column_names(heading) if "#" in marks else {}
        yield found


def compare_registers(arch: str, cubin: Path, counts: Counter[str]) -> Iterator[str]:
    kernels = run(UNKERN.path, "dis", cubin, "--live", "--hex").decode().split("\n.kernel ")[1:]
    for number, (text, theirs) in enumerate(
        zip(kernels, vendor_registers(arch, cubin), strict=True)
    ):
        has_calls = re.search(r" (CALL|J?CAL|RET)\b", text) is not None
        lines = re.findall(r"(\S.*?) +/\* ([0-9a-f]+): .*// \d+ live; free: (.*)", text)
        frees = {
            free: {
                f"{f}{n}" for f, a, b in RANGE.findall(free) for n in range(int(a), int(b or a) + 1)
            }
            for _, _, free in lines
        }
        # The kernel's are those that are ever free, or that it names. nvdisasm marks others too.
        known = set().union(*frees.values(), re.findall(r"\bU?[RP]\d+", text))
        for line, offset, free in lines:
            if not (live := theirs.get(int(offset, 16))):
                continue
            wrong, spare = live & frees[free], known - frees[free] - live
            counts["with calls" if has_calls else "instructions"] += 1
            counts["others" if has_calls else "other live"] += bool(wrong or spare)
            counts["called free"] += bool(wrong)
            if wrong or (spare and not has_calls):
                place = f"{cubin} 0.{number + 1} {offset} {line}"
                yield f"{place}: free {sorted(wrong)}, live {sorted(spare)}"


def check(case: tuple[str, Path]) -> tuple[str, Counter[str], list[str]]:
    counts: Counter[str] = Counter()
    try:
        lines = [*compare_edges(*case, counts), *compare_registers(*case, counts)]
    except ToolError as error:
        if "flow analysis is disabled" not in str(error):
            raise
        lines = [f"{case[1]}: nvdisasm cannot analyse it"]
    return case[0], counts, lines


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("instructions", nargs="?", type=int, default=400_000, help="of libraries")
    parser.add_argument("archs", nargs="*", metavar="ARCH")
    options = parser.parse_args()
    sample = libraries.sample(UNKERN, options.instructions, seed=7)
    archs = options.archs or sorted(sample, key=sm_number)
    totals: dict[str, Counter[str]] = {arch: Counter() for arch in [*archs, "all"]}
    with ProcessPoolExecutor() as pool, (ROOT / "build" / "analysis.txt").open("w") as log:
        for arch, counts, lines in pool.map(
            check, [(a, cubin) for a in archs for cubin in sample[a]]
        ):
            totals[arch] += counts
            totals["all"] += counts
            log.writelines(line + "\n" for line in lines)
    rows = [
        [arch, *(f"{counts[column]:,}" for column in COLUMNS)] for arch, counts in totals.items()
    ]
    print_table(
        "Graphs and live registers; differences are in build/analysis.txt",
        [["arch", *COLUMNS], *rows],
    )
    total = totals["all"]
    return (
        not total["differ"]
        and not total["called free"]
        and 1000 * total["other live"] <= total["instructions"]
    )


if __name__ == "__main__":
    exit_with(main)
