"""The code objects that a check looks at: our own builds, and the images of a library."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.support.script import argument_parser, draw


@dataclass(frozen=True)
class Selection:
    only: str | None
    library: Path
    step: int
    sample: int | None
    seed: int

    @staticmethod
    def from_command_line(description: str | None, step: int) -> "Selection":
        parser = argument_parser(description)
        add = parser.add_argument
        add("--only", choices=["compiled", "library"])
        add("--library", type=Path, default=rocm.LIBRARY)
        add("--step", type=int, default=step, help="take every so many of its images")
        add("--sample", type=int, metavar="N", help="draw N of those images, and N of the builds")
        add("--seed", type=int, default=1, help="chooses the sample")
        return Selection(**vars(parser.parse_args()))

    def builds(self) -> list[str]:
        return [] if self.only == "library" else draw(rocm.BUILDS, self.sample, self.seed)

    def images(self) -> Iterator[tuple[str, Path]]:
        """The target and the file of each. A file is deleted when the next is asked for."""
        if self.only == "compiled":
            return
        images = rocm.images(self.library)[:: self.step]
        for index, target, _ in draw(images, self.sample, self.seed):
            with tempfile.TemporaryDirectory() as scratch:
                yield target, rocm.extract(self.library, index, Path(scratch))
