"""Chooses the cubins to time, from the libraries that no table was learned from."""

from dataclasses import dataclass
from pathlib import Path

from conformance import elf, words
from conformance.program import Unkern
from conformance.tools import ToolError

BYTES_PER_INSTRUCTION = [20, 24, 28, 32, 40, 48, 64, 80]


@dataclass(frozen=True)
class Cubin:
    path: Path
    arch: str
    instructions: int


def nearest(unkern: Unkern, files: list[Path], instructions: int) -> Cubin:
    """An image's size only hints at its code, so a few likely ones are unpacked and counted."""
    known = unkern.archs()
    images = [image for file in files for image in unkern.cubins(file) if image.arch in known]
    if not images:
        raise ToolError("there is no library to take cubins from")
    cubins = []
    for ratio in BYTES_PER_INSTRUCTION:
        image = min(images, key=lambda image: abs(image.size - instructions * ratio))
        path = unkern.extract(image)
        cubins.append(Cubin(path, image.arch, len(elf.code(path)) // words.SIZE))
    return min(cubins, key=lambda cubin: abs(cubin.instructions - instructions))
