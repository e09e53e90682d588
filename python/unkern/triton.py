"""A drop-in for `triton.tools.disasm`, which needs neither Triton nor cuobjdump."""

import functools
import os

from ._native import first_triton_function

__all__ = ["extract", "get_sass"]


@functools.lru_cache
def get_sass(cubin_asm: bytes, fun: str | None = None) -> str | None:
    """The text of a cubin's first function, or None if it has none.

    `fun` is a mangled name, or several between commas; other functions are then passed over.
    """
    return first_triton_function(cubin_asm, _names(fun))


def extract(file_path: str | os.PathLike[str], fun: str | None = None) -> str | None:
    """`get_sass` for any file that holds cubins."""
    return first_triton_function(file_path, _names(fun))


def _names(fun: str | None) -> list[str] | None:
    return None if fun is None else fun.split(",")
