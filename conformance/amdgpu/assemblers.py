"""What llvm-mc and unkern say to each of many AMD lines, of which many are wrong."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from conformance.amdgpu.oracle import QUICK_CRASH, Target
from conformance.support.cache import cached, identity
from conformance.support.tools import UNKERN, ToolError

# An answer is the bytes in hexadecimal, or starts with one of these.
REFUSED = "error: "
INEXACT = "warning: "  # llvm-mc says that its bytes do not mean what the line does
SYMBOLIC = "symbolic"
CRASHED = "crashed"

SEPARATOR = bytes.fromhex("c0ffee11deadbeef")
MOST_ERRORS = 200  # unkern stops after so many
ENCODING = re.compile(r"encoding: \[(.*)\]")


def ask_llvm(command: list[str], lines: list[str]) -> list[str]:
    # After some errors llvm-mc skips a line.
    source = "".join(f'{line}\n\n.ident "{i}"\n' for i, line in enumerate(lines))
    env = {**os.environ, **QUICK_CRASH}
    done = subprocess.run(command, input=source, capture_output=True, text=True, env=env)
    parts = re.split(r'\.ident\s+"\d+"', done.stdout)[:-1]
    if done.returncode not in (0, 1) or len(parts) != len(lines):
        if len(lines) == 1:
            return [CRASHED]
        half = len(lines) // 2
        return ask_llvm(command, lines[:half]) + ask_llvm(command, lines[half:])
    answers = []
    for part in parts:
        found = ENCODING.search(part)
        answers.append(
            re.sub("0x|,", "", found[1]) if found and "fixup A" not in part else SYMBOLIC
        )
    complaints = re.findall(r"^<stdin>:(\d+):\d+: ((?:error|warning): .*)", done.stderr, re.M)
    for number, complaint in sorted(complaints, key=lambda one: one[1].startswith(REFUSED)):
        answers[(int(number) - 1) // 3] = complaint
    return answers


def llvm_answers(target: Target, lines: list[str]) -> list[str]:
    """From gfx11 on llvm-mc has a mode for `v1.l` and one for `v1`. Either may take a line."""

    def ask(path: Path) -> None:
        has_waves = re.match(r"gfx1\d(\d\d|-)", target.processor)
        wave = ["--mattr=+wavefrontsize32"] if has_waves and "/64" not in target.name else []
        command = [*target.llvm_mc, *wave, "--show-encoding"]
        answers = ask_llvm([*command, "--mattr=-real-true16"], lines)
        if has_waves and not target.processor.startswith("gfx10"):
            unknown = re.compile("invalid instruction|instruction not supported on this GPU")
            refused = [
                i
                for i, answer in enumerate(answers)
                if answer.startswith(REFUSED) and ("16" in lines[i] or not unknown.search(answer))
            ]
            again = ask_llvm([*command, "--mattr=+real-true16"], [lines[i] for i in refused])
            for i, answer in zip(refused, again, strict=True):
                if not answer.startswith(REFUSED) or re.search(r"\.[lh]\b", lines[i]):
                    answers[i] = answer
        path.write_text(json.dumps(answers))

    program = shutil.which("llvm-mc-22")
    if program is None:
        raise ToolError("llvm-mc-22 is missing: run `scripts/reference-tools llvm`")
    inputs = [identity(Path(program)), target.name, "\n".join(lines)]
    answers: list[str] = json.loads(cached("llvm-mc", inputs, ask).read_text())
    return answers


def our_answers(target: Target, lines: list[str], unkern: Path = UNKERN) -> list[str]:
    wave = ["--wave64"] if target.name.endswith("/64") else []
    command = [str(unkern), "asm", "--raw", "--arch", target.processor, *wave, "-", "-o", "-"]
    between = f"\n.byte {','.join(map(str, SEPARATOR))}\n"
    answers = [""] * len(lines)

    def attempt(indices: list[int]) -> int:
        """Answers all if none is refused. Returns how many it has looked at."""
        source = between.join(lines[i] for i in indices).encode()
        done = subprocess.run(command, input=source, capture_output=True)
        if done.returncode == 0:
            for i, code in zip(indices, done.stdout.split(SEPARATOR), strict=True):
                answers[i] = code.hex()
            return len(indices)
        errors = re.findall(r"standard input:(\d+):(\d+): (.*)", done.stderr.decode())
        if done.returncode != 2 or not errors:
            raise ToolError(f"{command}: exit status {done.returncode}\n{done.stderr.decode()}")
        for number, column, cause in errors:
            answers[indices[int(number) // 2]] = f"{REFUSED}{column}: {cause}"
        return int(errors[-1][0]) // 2 + 1 if len(errors) >= MOST_ERRORS else len(indices)

    while left := [i for i, answer in enumerate(answers) if not answer]:
        start = 0
        while start < len(left):
            start += attempt(left[start : start + 20 * MOST_ERRORS])
    return answers
