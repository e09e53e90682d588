from collections.abc import Sequence
import os


def version() -> str: ...

class Error(Exception):
    """Bad input. The message is the command's: where, and then what."""

class Binary:
    """A file that holds GPU code."""

    @property
    def name(self) -> str:
        """What messages call it."""

def load(data: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Binary:
    """Opens a file, given by its path or by its bytes."""

def disassemble(data: str | os.PathLike[str] | bytes | bytearray | memoryview, style: str = 'source', *, name: str | Sequence[str] | None = None, arch: str | Sequence[str] | None = None, image: int | Sequence[int] | None = None, id: str | Sequence[str] | None = None, hex: bool = False, lines: bool = False, live: bool = False, module: bool = False, threads: int = 0) -> str:
    """
    What `unkern dis` prints for a file, given by its path or by its bytes.

    `name`, `arch`, `image` and `id` select kernels, each by one value or by a list. The other
    keywords are the command's options; `threads=0` uses all.
    """

def assemble(text: str, *, arch: str | None = None, raw: bool = False, allow_hazards: bool = False, reschedule: bool = False, threads: int = 0) -> bytes:
    """
    What `unkern asm` writes for a listing: a cubin or a code object.

    `raw` gives bare instruction bytes. `arch` is for a listing with no `.target` line.
    """
