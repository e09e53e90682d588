"""A drop-in for `triton.tools.disasm`, and a way to launch what Triton compiled on the CPU.

It imports neither Triton nor any of NVIDIA's tools.
"""

import functools
import math
import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ._native import Error, Kernel, Launch, TensorMap, first_triton_function, load

__all__ = ["extract", "get_sass", "launch"]

# As Triton numbers the elements of a descriptor.
_TENSOR_TYPES = ("u8", "u16", "u32", "i32", "u64", "i64", "f16", "f32", "f32_ftz", "f64", "bf16")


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


def launch(
    compiled: Any,
    grid: int | Sequence[int],
    arguments: Sequence[Any],
    *,
    kernel: Kernel | None = None,
    **options: Any,
) -> Launch:
    """Runs what `triton.compile` returned, as `compiled[grid](*arguments)` would on a GPU.

    `arguments` leave out the constexpr ones. A pointer or a tensor descriptor takes an array.
    `kernel` runs in its place: that of `unkern.load(compiled.kernel)`, after edits. `options` are
    those of `Kernel.launch`.
    """
    metadata = compiled.metadata
    kernel = kernel or load(compiled.kernel).kernel(metadata.name)
    signature = {name: own for name, own in compiled.src.signature.items() if own != "constexpr"}
    if len(arguments) != len(signature):
        raise Error(
            f"{metadata.name}: it takes {len(signature)} arguments ({', '.join(signature)}), "
            f"and was given {len(arguments)}"
        )
    descriptors = iter(getattr(metadata, "tensordesc_meta", None) or ())
    parameters = list(_parameters(signature.values(), arguments, descriptors))

    first, *others = [grid] if isinstance(grid, int) else grid
    blocks = (first * metadata.num_ctas, *others)
    # Triton appends a pointer for each kind of scratch memory that its release has.
    for name in ("global_scratch_size", "profile_scratch_size"):
        if hasattr(metadata, name):
            parameters.append(bytearray((getattr(metadata, name) or 0) * math.prod(blocks)) or None)
    return kernel.launch(
        blocks,
        32 * metadata.num_warps,
        parameters,
        metadata.shared,
        cluster=metadata.num_ctas if metadata.num_ctas > 1 else None,
        cooperative=bool(getattr(metadata, "launch_cooperative_grid", False)),
        **options,
    )


def _parameters(
    types: Iterable[Any], arguments: Iterable[Any], descriptors: Iterator[dict[str, Any]]
) -> Iterator[object]:
    for kind, argument in zip(types, arguments, strict=True):
        if isinstance(kind, tuple):
            yield from _parameters(kind, argument, descriptors)
        elif kind.startswith("tensordesc"):
            yield from _descriptor(argument, next(descriptors, None))
        elif kind == "bf16":
            yield struct.pack("<f", argument)[2:]  # Triton's launcher cuts it short too
        elif kind in ("fp16", "fp32", "fp64"):
            yield float(argument)
        elif isinstance(argument, float) and kind != "constexpr":
            raise Error(f"{argument} does not fit a parameter of the type {kind}")
        elif kind != "constexpr":
            yield argument


def _descriptor(array: Any, layout: dict[str, Any] | None) -> list[object]:
    """Before Hopper it has no layout, and is a plain pointer with its shape and two flags."""
    view = memoryview(array)
    shape = [*(view.shape or ()), *(stride // view.itemsize for stride in view.strides or ())]
    if layout is None:
        return [array, *shape, False, False, *shape]
    if layout["fp4_padded"] or layout.get("is_im2col"):
        raise Error("only tiled descriptors of whole bytes are implemented")
    swizzle = 16 << layout["swizzle"] if layout["swizzle"] else 0
    element = _TENSOR_TYPES[layout["elem_type"]]
    return [TensorMap(array, layout["block_size"], swizzle=swizzle, type=element), *shape]
