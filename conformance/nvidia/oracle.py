"""What NVIDIA's disassemblers say."""

import re
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from conformance.nvidia import listing
from conformance.nvidia.words import Layout
from conformance.support.cache import cached, identity
from conformance.support.tools import Reference, ToolError, run


def cuobjdump(arch: str, cubin: Path) -> bytes:
    tools = Reference.of(arch)
    inputs = (identity(tools.cuobjdump), identity(tools.nvdisasm), cubin.read_bytes())
    return _cached_text(
        "listings", inputs, lambda: run(tools.cuobjdump, "-sass", cubin, env=tools.env)
    )


def nvdisasm_listing(arch: str, cubin: Path, *options: str) -> bytes:
    program = Reference.of(arch).nvdisasm
    inputs: list[str | bytes] = [identity(program), *options, cubin.read_bytes()]
    return _cached_text("nvdisasm", inputs, lambda: run(program, *options, cubin))


def nvdisasm(arch: str, candidates: list[int]) -> tuple[list[int], dict[int, str]]:
    """Returns the words that it accepts as one file, and by index the texts that it has for them.

    One illegal word and it prints nothing, so those are dropped and the question is put again.
    """
    # Kepler's control word is an error in the place of an instruction, and one with no address.
    layout = Layout.of(arch)
    code = [w for w in candidates if not layout.marker or w & 0xF8 << 56 | w & 3 != layout.marker]
    while code:
        answer = _ask(arch, code)
        if answer.returncode == 0:
            return layout.padded(code), listing.texts(answer.stdout, layout)
        addresses = _named(answer) or {_first_crash(arch, code), *_addresses(answer)}
        illegal = set(map(layout.index, addresses))
        code = [word for index, word in enumerate(code) if index not in illegal]
    return [], {}


def _cached_text(kind: str, inputs: Iterable[str | bytes], make: Callable[[], bytes]) -> bytes:
    path = cached(kind, inputs, lambda draft: draft.write_bytes(zlib.compress(make(), level=1)))
    return zlib.decompress(path.read_bytes())


def _ask(arch: str, code: list[int]) -> subprocess.CompletedProcess[bytes]:
    machine = arch.replace("sm_", "SM")
    with tempfile.NamedTemporaryFile() as file:
        file.write(Layout.of(arch).pack(code))
        file.flush()
        command = [str(Reference.of(arch).nvdisasm), "-b", machine, "-ndf", "-novliw", file.name]
        answer = subprocess.run(command, capture_output=True)
    if answer.returncode != 0 and machine.encode() in answer.stderr and not _named(answer):
        raise ToolError(answer.stderr.decode().strip())
    return answer


def _named(answer: subprocess.CompletedProcess[bytes]) -> set[int]:
    """The illegal words. A fatal error, whose address is always 0, may have cut the list short."""
    return set() if b"fatal" in answer.stderr else _addresses(answer)


def _addresses(answer: subprocess.CompletedProcess[bytes]) -> set[int]:
    addresses = re.findall(rb"error.* at address 0x([0-9a-fA-F]+)", answer.stderr)
    return {int(address, 16) for address in addresses}


def _first_crash(arch: str, code: list[int]) -> int:
    """It names the illegal words that it passes, so one after each word marks how far it got."""
    layout = Layout.of(arch)
    marked = [each for word in code for each in (word, 2**layout.bits - 1)]
    passed = map(layout.index, _addresses(_ask(arch, marked)))
    return layout.address((max(passed, default=-1) + 1) // 2)
