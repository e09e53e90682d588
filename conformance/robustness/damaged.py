"""Damaged files of every kind end in a result, or in a message that names the file.

Each is a fuzz seed with a few seeded changes, and goes through some of the commands that read its
kind, under a cap on memory and on processor time. Those that fail are kept in build/damaged.
"""

import os
import random
import re
import resource
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, UNKERN
from fuzz.seeds import KINDS, Seed, unkern

KEPT = ROOT / "build" / "damaged"
MOST_BYTES = 2_000_000_000
MOST_SECONDS = 5
PATIENCE = 120  # seconds by the clock, for a command that waits and so uses no time
COMMANDS_PER_FILE = 3

# BAD is the damaged one, and WHOLE the same before that.
FOR_BINARIES = [
    "ls BAD --json",
    "extract BAD -o OUT",
    "dis BAD --hex --lines --live",
    "dis BAD --module --image 0",
    "verify BAD",
    "cfg BAD --live",
    "check BAD",
    "diff WHOLE BAD",
    "report BAD -o OUT",
    "patch BAD LISTING -o OUT",
]
NVIDIA_STYLES = [f"dis BAD --style {style}" for style in ("cuobjdump", "triton", "bin2asm")]
AMD_STYLES = ["dis BAD --style llvm", "dis BAD --style clrx --all --config"]
COMMANDS = {
    "containers": FOR_BINARIES + NVIDIA_STYLES[:1] + AMD_STYLES,
    "cubins": FOR_BINARIES + NVIDIA_STYLES + ["patch WHOLE --image 0 BAD -o OUT"],
    "code_objects": FOR_BINARIES + AMD_STYLES + ["patch WHOLE --image 0 BAD -o OUT"],
    "listings": [
        "asm BAD -o OUT",
        "asm BAD --reschedule -o OUT",
        "asm BAD --raw --arch ARCH -o OUT",
        "dis BAD --arch ARCH",
        "check BAD",
        "learn --arch ARCH --listing BAD -o OUT",
        "patch BINARY BAD -o OUT",
    ],
    "prototypes": ["prototypes BAD", "prototypes BAD --json"],
    "tables": ["forms --table BAD --arch ARCH", "dis --raw --table BAD --arch ARCH CODE"],
    "words": ["dis --raw --arch ARCH BAD", "dis --raw --arch ARCH BAD --hex"],
}
EXTREMES = [0, 1, 0x7F, 0xFF, 0xFFFF, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF, 2**63, 2**64 - 1]


def overwrite_bytes(content: bytearray, chance: random.Random) -> None:
    for _ in range(chance.randint(1, 8)):
        content[chance.randrange(len(content))] = chance.randrange(256)


def overwrite_field(content: bytearray, chance: random.Random) -> None:
    """Headers lie mostly at the two ends of a file."""
    size = chance.choice([2, 4, 8])
    reach = chance.choice([128, 2048, len(content)])
    at = chance.randrange(-reach, reach) % len(content) // size * size
    value = chance.choice([*EXTREMES, len(content), chance.randrange(len(content))])
    content[at : at + size] = value.to_bytes(8, "little")[:size]


def cut_short(content: bytearray, chance: random.Random) -> None:
    del content[chance.randint(1, len(content)) :]


def copy_piece(content: bytearray, chance: random.Random) -> None:
    start, at = chance.randrange(len(content)), chance.randrange(len(content))
    piece = content[start : start + chance.randint(1, 256)]
    content[at : at + chance.choice([0, len(piece)])] = piece


def change_number(content: bytearray, chance: random.Random) -> None:
    if numbers := list(re.finditer(rb"0x[0-9a-f]+|\d+", bytes(content))):
        found = chance.choice(numbers)
        content[found.start() : found.end()] = b"%d" % chance.choice(EXTREMES)


def move_line(content: bytearray, chance: random.Random) -> None:
    lines = content.splitlines(keepends=True)
    line = lines.pop(chance.randrange(len(lines)))
    lines.insert(chance.randint(0, len(lines)), line * chance.choice([0, 1, 2, 1000]))
    content[:] = b"".join(lines) or b"\n"


Damage = Callable[[bytearray, random.Random], None]
TO_BYTES: list[Damage] = [overwrite_bytes, *[overwrite_field] * 4, cut_short, copy_piece]
TO_TEXT: list[Damage] = [overwrite_bytes, *[change_number, move_line] * 2, cut_short, copy_piece]


@dataclass
class Tally:
    files: int = 0
    results: int = 0
    messages: int = 0
    out_of_memory: int = 0
    failures: int = 0
    most_seconds: float = 0
    most_megabytes: float = 0


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(PATIENCE)


def fault_of(arguments: list[str], files: dict[str, bytes], tally: Tally) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files, arguments)
        with subprocess.Popen(
            [UNKERN, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=cap,
        ) as process:
            assert process.stderr
            message = process.stderr.read().decode(errors="replace")
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
    tally.most_seconds = max(tally.most_seconds, usage.ru_utime + usage.ru_stime)
    tally.most_megabytes = max(tally.most_megabytes, usage.ru_maxrss / 1000)
    if process.returncode < 0:
        return signal.Signals(-process.returncode).name
    if process.returncode in (0, 1):
        tally.results += 1
    elif process.returncode == 2 and "BAD" in message:
        tally.messages += 1
        tally.out_of_memory += "out of memory" in message
    else:
        return f"exit status {process.returncode}: {message[:200]!r}"
    return None


@cache
def companions(kind: str, seed: Seed) -> dict[str, bytes]:
    files = {"WHOLE": seed.content, "CODE": seed.code, "BINARY": seed.origin}
    if "patch BAD LISTING -o OUT" in COMMANDS[kind]:
        listing = unkern("dis", "-", "--id", "0.1", stdin=seed.content)
        longer = re.sub(rb"\n    \[", rb"\nNOP\g<0>", listing, count=1)
        files["LISTING"] = re.sub(rb"\n    s_", rb"\ns_nop 0\g<0>", longer, count=1)
    return files


@cache
def commands_for(kind: str, seed: Seed) -> list[list[str]]:
    """Those that take the seed while it is whole."""
    files = {"BAD": seed.content, **companions(kind, seed)}
    commands = []
    for command in COMMANDS[kind]:
        arguments, tally = command.replace("ARCH", seed.arch).split(), Tally()
        fault_of(arguments, files, tally)
        if tally.results:
            commands.append(arguments)
    return commands


def try_damaged(kind: str, seed: Seed, name: str, tally: Tally) -> None:
    chance = random.Random(name)
    content = bytearray(seed.content)
    for _ in range(chance.randint(1, 3)):
        chance.choice(TO_TEXT if kind in ("listings", "tables") else TO_BYTES)(content, chance)
    files = {"BAD": bytes(content), **companions(kind, seed)}
    commands = commands_for(kind, seed)
    tally.files += 1
    for arguments in chance.sample(commands, min(COMMANDS_PER_FILE, len(commands))):
        fault = fault_of(arguments, files, tally)
        if fault:
            tally.failures += 1
            write(KEPT / name, files, arguments)
            print(f"(cd {KEPT / name}; unkern {shlex.join(arguments)})  # {fault}", flush=True)


def write(folder: Path, files: dict[str, bytes], names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in files.keys() & names:
        (folder / name).write_bytes(files[name])


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kind", action="append", choices=COMMANDS, help="default: all")
    options = parser.parse_args()
    tallies = {kind: Tally() for kind in options.kind or COMMANDS}
    for turn, (kind, tally) in enumerate(tallies.items()):
        seeds = [seed for seed in KINDS[kind]() if commands_for(kind, seed)]
        for number in range(turn, options.files, len(tallies)):
            name = f"{kind}.{options.seed}.{number}"
            try_damaged(kind, random.Random(f"{name} seed").choice(seeds), name, tally)

    rows = [
        [
            "kind",
            "files",
            "results",
            "messages",
            "of them, no memory",
            "most CPU s",
            "most MB",
            "failures",
        ]
    ]
    for kind, tally in tallies.items():
        figures = tally.files, tally.results, tally.messages, tally.out_of_memory
        counts = (f"{figure:,}" for figure in figures)
        peaks = f"{tally.most_seconds:.2f}", f"{tally.most_megabytes:.0f}"
        rows.append([kind, *counts, *peaks, str(tally.failures)])
    print_table("Damaged files", rows)
    return not any(tally.failures for tally in tallies.values())


if __name__ == "__main__":
    exit_with(main)
