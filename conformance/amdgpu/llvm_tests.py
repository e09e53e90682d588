"""The lines of LLVM's own assembler tests, as llvm-mc 22 and `unkern asm --raw` take them.

Each instruction line is judged on its own, once for each processor and wave size that a RUN line
of its file names. A test of the disassembler gives the lines that it expects. Of those that llvm-mc
takes, 99.8% must give its bytes and none other bytes; of those that it refuses, at most 0.5% may be
accepted. The exit status is 1 if a target is missed. Needs `scripts/reference-tools llvm-tests`.
"""

import random
import re
from collections import Counter, defaultdict
from pathlib import Path

from conformance.amdgpu.assemblers import (
    CRASHED,
    INEXACT,
    REFUSED,
    SYMBOLIC,
    llvm_answers,
    our_answers,
)
from conformance.amdgpu.mutants import mutants
from conformance.amdgpu.oracle import Target
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import REFERENCE, UNKERN, ToolError, run

TESTS = REFERENCE / "llvm-tests" / "llvm" / "test" / "MC"
DISAGREEMENTS = REFERENCE / "llvm-tests-disagreements.txt"
COLUMNS = ["valid", "refused", "other bytes", "invalid", "accepted", "left out"]
INSTRUCTION = re.compile(
    r"\s*((?:(?:s|v|ds|lds|flat|global|scratch|t?buffer|image|tensor|cluster)_\w+|exp|export)"
    r"\b(?!\s*[:=])[^\\]*?)\s*(?://.*|;.*)?",
    re.IGNORECASE,
)
EXPECTED = re.compile(r"^#[ \t]*[\w-]+:(?!.*(?:\{\{|\[\[))", re.M)  # a check with no pattern in it
# The tests use these names too.
PROCESSORS = {
    "tahiti": "gfx600",
    "verde": "gfx601",
    "kaveri": "gfx700",
    "hawaii": "gfx701",
    "kabini": "gfx703",
    "bonaire": "gfx704",
    "carrizo": "gfx801",
    "iceland": "gfx802",
    "tonga": "gfx802",
    "fiji": "gfx803",
    "stoney": "gfx810",
}

Answers = dict[Target, dict[str, str]]


def targets_of(text: str, known: set[str]) -> set[Target]:
    targets = set()
    for command in re.findall(r"RUN:.*?llvm-mc([^|\n]*)", text):
        named = re.search(r"-mcpu[= ](\S+)", command)
        processor = PROCESSORS.get(named[1], named[1]) if named else "gfx600"
        if processor in known:
            has_choice = re.match(r"gfx1\d(\d\d|-)", processor) and "gfx125" not in processor
            is_wave64 = "+wavefrontsize64" in command and "+wavefrontsize32" not in command
            targets.add(Target(processor + ("/64" if has_choice and is_wave64 else "")))
    return targets


def judge_files(files: list[Path]) -> Answers:
    known = set(re.findall(r"gfx[\w-]+", run(UNKERN, "archs").decode()))
    answers: Answers = defaultdict(dict)
    for path in files:
        text = path.read_text(errors="replace")
        if path.suffix == ".txt":
            text = EXPECTED.sub(lambda check: check[0] if "RUN" in check[0] else "", text)
        found = map(INSTRUCTION.fullmatch, re.sub(r"/\*.*?\*/", "", text).splitlines())
        lines = list(dict.fromkeys(one[1] for one in found if one))
        for target in targets_of(text, known) if lines else ():
            answers[target].update(zip(lines, llvm_answers(target, lines), strict=True))
    return answers


def judge_mutants(answers: Answers, count: int, seed: int) -> Answers:
    return {
        target: dict(zip(lines, llvm_answers(target, lines), strict=True))
        for target, lines in mutants(answers, count, random.Random(seed)).items()
    }


def compare(theirs: str, ours: str) -> list[str]:
    """The columns in which a line counts."""
    if theirs in (SYMBOLIC, CRASHED) or theirs.startswith(INEXACT):
        return ["left out"]
    if theirs.startswith(REFUSED):
        return ["invalid"] if ours.startswith(REFUSED) else ["invalid", "accepted"]
    if ours == theirs:
        return ["valid"]
    return ["valid", "refused" if ours.startswith(REFUSED) else "other bytes"]


def verdict(counts: Counter[str]) -> tuple[bool, str]:
    same = 1 - (counts["refused"] + counts["other bytes"]) / counts["valid"]
    accepted = counts["accepted"] / counts["invalid"]
    is_met = same >= 0.998 and counts["other bytes"] == 0 and accepted <= 0.005
    return is_met, f"{same:.3%} give LLVM's bytes, {accepted:.3%} of the invalid are accepted"


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("tests", nargs="?", type=Path, default=TESTS, help="llvm/test/MC")
    parser.add_argument("--mutants", type=int, default=0, help="so many changed lines instead")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unkern", type=Path, default=UNKERN)
    parser.add_argument("--disagreements", type=Path, default=DISAGREEMENTS)
    options = parser.parse_args()

    files = [
        path
        for path in sorted(options.tests.glob("**/AMDGPU/**/*"))
        if path.suffix in (".s", ".txt") and not re.search("crash|fuzz", path.name)
    ]
    if not files:
        raise ToolError(f"{options.tests} has no tests: run `scripts/reference-tools llvm-tests`")
    answers = judge_files(files)
    if options.mutants:
        answers = judge_mutants(answers, options.mutants, options.seed)

    rows = [["target", *COLUMNS, ""]]
    total: Counter[str] = Counter()
    disagreements = ["target\tkind\tline\ttheirs\tours\n"]
    for target, theirs in sorted(answers.items(), key=lambda item: item[0].name):
        counts: Counter[str] = Counter()
        for line, ours in zip(theirs, our_answers(target, [*theirs], options.unkern), strict=True):
            columns = compare(theirs[line], ours)
            counts.update(columns)
            if len(columns) > 1:
                fields = [target.name, columns[1], line.expandtabs(1), theirs[line], ours]
                disagreements.append("\t".join(fields) + "\n")
        rows.append([target.name, *(f"{counts[column]:,}" for column in COLUMNS), ""])
        total += counts
    is_met, summary = verdict(total)
    rows.append(
        ["all", *(f"{total[column]:,}" for column in COLUMNS), "ok" if is_met else "MISSED"]
    )
    print_table(f"Lines of {len(files)} of LLVM's tests", rows)
    print(summary)
    options.disagreements.write_text("".join(disagreements))
    return is_met


if __name__ == "__main__":
    exit_with(main)
