#!/usr/bin/env python3
"""Puts the words of `unkern learn --probes` through nvdisasm, for `unkern learn --listing`.

Usage: answer_probes.py ARCH PROBES [NVDISASM] > LISTING

One illegal word and nvdisasm prints nothing, but it names them all. So this puts a legal word in
their places and asks again. It needs nothing of unkern, and runs wherever nvdisasm does.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

# By the first sm of each generation: the bytes of a word, the words of a bundle, and a NOP.
GENERATIONS = {
    70: (16, 1, 0x000FC000000000000000000000007918),
    50: (8, 4, 0x50B0000000070F00),
    32: (8, 8, 0x85800000001C3C02),
    0: (8, 8, 0x4000000000001DE4),
}


def answer(command: list[str], sm: int, code: bytearray, folder: Path) -> bytes:
    size, bundle, nop = GENERATIONS[max(first for first in GENERATIONS if first <= sm)]
    while True:
        (folder / "probes").write_bytes(code)
        done = subprocess.run([*command, str(folder / "probes")], capture_output=True)
        if done.returncode == 0:
            return done.stdout
        before = bytes(code)
        for address in re.findall(rb"error.* at address 0x(\w+)", done.stderr):
            at = int(address, 16)
            code[at : at + size] = nop.to_bytes(size, "little")
            if size == 8 and sm >= 50:  # the NOP must not keep the word's `.reuse`
                start = at - at % 32
                control = int.from_bytes(code[start : start + 8], "little")
                control &= ~(0xF << 21 * (at % 32 // 8) - 4)
                code[start : start + 8] = control.to_bytes(8, "little")
        if code == before:
            break
    # Some words make it give up without saying where. Halve the code until they stand alone.
    half = len(code) // (2 * size * bundle) * size * bundle
    parts = [code[:half], code[half:]] if half else []
    return b"".join(answer(command, sm, part, folder) for part in parts)


def main(arch: str, probes: str, nvdisasm: str = "nvdisasm") -> None:
    command = [nvdisasm, "-b", arch.replace("sm_", "SM"), "-hex", "-ndf"]
    sm, code = int(re.sub(r"\D", "", arch)), bytearray(Path(probes).read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "probes").write_bytes(b"")
        refusal = subprocess.run([*command, f"{folder}/probes"], capture_output=True).stderr
        if command[2].encode() in refusal:
            sys.exit(refusal.decode().strip())
        sys.stdout.buffer.write(answer(command, sm, code, Path(folder)))


if __name__ == "__main__":
    if not 3 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
