"""Chooses the cubins to time, from the libraries that no table was learned from."""

import json
from dataclasses import dataclass
from pathlib import Path

from conformance import elf
from conformance.program import Unkern
from conformance.tools import ToolError, run
from conformance.words import Layout

BYTES_PER_INSTRUCTION = [12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 80]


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
