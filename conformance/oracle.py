"""What NVIDIA's disassemblers say."""

import re
import subprocess
import tempfile
import zlib
from pathlib import Path

from conformance import listing, words
from conformance.cache import cached, identity
from conformance.tools import Reference, ToolError, run

ILLEGAL = (1 << words.BITS) - 1


def cuobjdump(arch: str, cubin: Path) -> bytes:
    tools = Reference.of(arch)

    def make(draft: Path) -> None:
        text = run(tools.cuobjdump, "-sass", cubin, env=tools.env)
        draft.write_bytes(zlib.compress(text, level=1))

    inputs = (identity(tools.cuobjdump), identity(tools.nvdisasm), cubin.read_bytes())
    return zlib.decompress(cached("listings", inputs, make).read_bytes())


def nvdisasm(arch: str, candidates: list[int]) -> tuple[list[int], dict[int, str]]:
    """Returns the words that it accepts as one file, and by index the texts that it has for them.

    One illegal word and it prints nothing, so those are dropped and the question is put again.
    """
    code = candidates
    while code:
        answer = _ask(arch, code)
        if answer.returncode == 0:
            return code, listing.texts(answer.stdout)
        illegal = _named(answer) or {_first_crash(arch, code), *_addresses(answer)}
        code = [word for index, word in enumerate(code) if index not in illegal]
    return [], {}


def _ask(arch: str, code: list[int]) -> subprocess.CompletedProcess[bytes]:
    machine = arch.replace("sm_", "SM")
    with tempfile.NamedTemporaryFile() as file:
        file.write(words.pack(code))
        file.flush()
        command = [str(Reference.of(arch).nvdisasm), "-b", machine, "-ndf", file.name]
        answer = subprocess.run(command, capture_output=True)
    if answer.returncode != 0 and machine.encode() in answer.stderr and not _named(answer):
        raise ToolError(answer.stderr.decode().strip())
    return answer


def _named(answer: subprocess.CompletedProcess[bytes]) -> set[int]:
    """The illegal words. A fatal error, whose address is always 0, may have cut the list short."""
    return set() if b"fatal" in answer.stderr else _addresses(answer)


def _addresses(answer: subprocess.CompletedProcess[bytes]) -> set[int]:
    addresses = re.findall(rb"error.* at address 0x([0-9a-fA-F]+)", answer.stderr)
    return {int(address, 16) // words.SIZE for address in addresses}


def _first_crash(arch: str, code: list[int]) -> int:
    """It names the illegal words that it passes, so one after each word marks how far it got."""
    marked = [each for word in code for each in (word, ILLEGAL)]
    addresses = _addresses(_ask(arch, marked))
    return (max(addresses, default=-1) + 1) // 2
