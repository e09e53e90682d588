"""The program under test, used as any script would use it."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from conformance.nvidia import listing
from conformance.nvidia.words import Layout
from conformance.support.cache import cached, identity
from conformance.support.tools import UNKERN, run


@dataclass(frozen=True)
class Image:
    file: Path
    index: int
    arch: str
    size: int


@dataclass(frozen=True)
class Unkern:
    path: Path = UNKERN

    def archs(self) -> list[str]:
        """Those that a vendor's tool reads."""
        archs = json.loads(run(self.path, "archs", "--json"))["archs"]
        return [arch["name"] for arch in archs if arch["oracle"].startswith("nvdisasm")]

    def mnemonics(self, arch: str) -> set[str]:
        return set(run(self.path, "forms", "--arch", arch).decode().split())

    def cubins(self, file: Path) -> list[Image]:
        images = json.loads(run(self.path, "ls", file, "--images", "--json"))["images"]
        return [
            Image(file, i["index"], i["arch"], i["size"]) for i in images if i["kind"] == "cubin"
        ]

    def extract(self, image: Image) -> Path:
        folder = cached(
            "images",
            [identity(image.file), str(image.index)],
            lambda draft: run(
                self.path, "extract", image.file, "--image", image.index, "-o", draft
            ),
        )
        return next(folder.glob("*.cubin"))

    def listing(self, cubin: Path) -> bytes:
        return run(self.path, "dis", cubin, "--style", "cuobjdump")

    def verify(self, cubin: Path) -> dict[str, int]:
        counts: dict[str, int] = json.loads(
            run(self.path, "verify", cubin, "--json", accept=(0, 1))
        )
        return counts

    def texts(self, arch: str, code: list[int]) -> dict[int, str]:
        """The text of each word, by its index."""
        layout = Layout.of(arch)
        command = ["dis", "--raw", "--arch", arch, "--style", "cuobjdump", "-"]
        return (
            listing.texts(run(self.path, *command, stdin=layout.pack(code)), layout) if code else {}
        )

    def reassemble(self, arch: str, code: list[int]) -> list[int]:
        source = run(
            self.path, "dis", "--raw", "--arch", arch, "-", stdin=Layout.of(arch).pack(code)
        )
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch) / "words"
            run(self.path, "asm", "--raw", "--arch", arch, "-", "-o", output, stdin=source)
            return Layout.of(arch).unpack(output.read_bytes())
