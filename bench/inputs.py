"""Chooses the code to time, from the libraries that no table was learned from."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.nvidia.command import Unkern
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.tools import UNKERN, ToolError, run

BYTES_PER_INSTRUCTION = [12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 80]
INSTRUCTION = re.compile(rb"^    (?:\[|[a-z]).*\n", re.M)
NEEDS_ITS_MODULE = re.compile(rb"@rel|reloc\(|symbol\(|^\.extern", re.M)


@dataclass(frozen=True)
class Cubin:
    path: Path
    arch: str
    instructions: int


def nearest(unkern: Unkern, files: list[Path], instructions: int, archs: list[str]) -> Cubin:
    """An image's size only hints at its code, so a few likely ones are unpacked and counted."""
    images = [image for file in files for image in unkern.cubins(file) if image.arch in archs]
    if not images:
        raise ToolError("there is no library to take cubins from")
    cubins = []
    for ratio in BYTES_PER_INSTRUCTION:
        image = min(images, key=lambda image: abs(image.size - instructions * ratio))
        path = unkern.extract(image)
        cubins.append(Cubin(path, image.arch, Layout.of(image.arch).index(len(elf.code(path)))))
    return min(cubins, key=lambda cubin: abs(cubin.instructions - instructions))


def nearest_kernel(unkern: Unkern, files: list[Path], arch: str, size: int) -> tuple[Path, str]:
    """Its file and its id."""
    _, file, name = min(
        (abs(kernel["code_size"] - size), file, kernel["id"])
        for file in files
        for image in json.loads(run(unkern.path, "ls", file, "--arch", arch, "--json"))["images"]
        for kernel in image["kernels"]
    )
    return file, name


def kernels(library: Path, target: str, instructions: int) -> list[bytes]:
    """Listings of kernels that refer to nothing outside themselves, each name once."""
    found: dict[bytes, bytes] = {}
    for index in (index for index, arch, _ in rocm.images(library) if arch == target):
        listing = run(UNKERN, "dis", library, "--image", index, accept=(0, 2))
        for kernel in listing.removesuffix(b".end\n").split(b"\n.kernel ")[1:]:
            name = kernel.split(None, 1)[0]
            is_entry = target.startswith("sm_") or b".amdhsa_kernel" in kernel
            if NEEDS_ITS_MODULE.search(kernel) or not is_entry or name in found:
                continue
            found[name] = b"\n.kernel " + kernel
            instructions -= len(INSTRUCTION.findall(kernel))
            if instructions <= 0:
                return list(found.values())
    return list(found.values())
