# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Compiles Triton kernels for an AMD processor, with no GPU. Arguments: PROCESSOR FOLDER"""

import sys
from collections.abc import Iterator
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from conformance.triton_kernels import everyday
from conformance.triton_kernels.everyday import load_row, store_row
from conformance.triton_kernels.tensor_cores import attention, compile_for, matmul


@triton.jit
def load_tile(x: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    return tl.load(x + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :])


@triton.jit
def store_tile(y: tl.tensor, tile: tl.tensor, TILE: tl.constexpr) -> None:
    tl.store(y + tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :], tile)


@triton.jit
def dot(a: tl.tensor, b: tl.tensor, c: tl.tensor, TILE: tl.constexpr, DEPTH: tl.constexpr) -> None:
    left, right = load_tile(a, TILE, DEPTH), load_tile(b, DEPTH, TILE)
    store_tile(c, tl.dot(left, right, out_dtype=c.dtype.element_ty), TILE)


@triton.jit
def scaled_dot(
    a: tl.tensor, b: tl.tensor, scales: tl.tensor, c: tl.tensor, A: tl.constexpr, B: tl.constexpr
) -> None:
    """A and B are formats. A byte holds two numbers of e2m1, and 32 numbers share a scale."""
    left = load_tile(a, 64, 64 if A == "e2m1" else 128)
    right = load_tile(b, 64 if B == "e2m1" else 128, 64)
    left_scale = None if A == "bf16" else load_tile(scales, 64, 4)
    store_tile(c, tl.dot_scaled(left, left_scale, A, right, load_tile(scales + 256, 64, 4), B), 64)


@triton.jit
def convert(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    store_row(y, n, tl.load(x + tl.arange(0, TILE)).to(y.dtype.element_ty), TILE)


@triton.jit
def arithmetic(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    """It stays in the type of its elements. Odd lengths keep the halves of registers apart."""
    a, b = load_row(x, n, TILE), load_row(y + 1, n, TILE)
    row = tl.where(a > b, tl.maximum(a * b + 3, a), tl.abs(a - b))
    if a.dtype.is_floating():
        row = tl.clamp(tl.fma(row, a, -b), 0, 1) + tl.minimum(a, b, tl.PropagateNan.ALL)
    else:
        row = (row << (b & 7)) ^ (a >> 3) | a // b
    store_row(y, n, row + tl.max(row, 0), TILE)


@triton.jit
def atomics(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    cells, row = y + tl.arange(0, TILE), load_row(x, n, TILE)
    row = tl.atomic_add(cells, row, sem="acq_rel", scope="sys")
    tl.atomic_add(cells + n, row, sem="relaxed")
    if row.dtype.primitive_bitwidth > 16:
        row = tl.atomic_min(cells, tl.atomic_max(cells + n, row))
    if row.dtype.is_int():
        row = tl.atomic_and(cells, tl.atomic_or(cells + n, tl.atomic_xor(cells, row)))
        row = tl.atomic_xchg(cells + n, row)
    store_row(x, n, row, TILE)


Variant = tuple[triton.JITFunction, list[str], list[int | str]]


def variants(processor: str) -> Iterator[Variant]:
    """A kernel, the types of its arguments, and its constants."""
    e4m3, e5m2 = ("fp8e4b8", "fp8e5b16") if processor == "gfx942" else ("fp8e4nv", "fp8e5")
    for kernel, element, tile in everyday.VARIANTS:
        yield kernel, [f"*{element}", f"*{element}", "i32"], [min(tile, 512)]
    yield matmul, ["*fp16", "*fp16", "*fp32", "i32"], [64]
    for element in ("fp16", "bf16", e4m3):
        yield attention, [f"*{element}", f"*{element}", "*fp32", "i32"], [64]

    products = [(one, one, "fp32") for one in ("fp16", "bf16", "fp32")]
    products += [(a, b, "fp32") for a in (e4m3, e5m2) for b in (e4m3, e5m2)]
    for types in [*products, ("fp16", "fp16", "fp16"), ("i8", "i8", "i32")]:
        for tile, depth in [(16, 32), (64, 32 if types[0] == "fp32" else 128)]:
            yield dot, [f"*{one}" for one in types], [tile, depth]
    stored = {"e2m1": "*u8", "e4m3": "*fp8e4nv", "e5m2": "*fp8e5", "bf16": "*bf16"}
    for a, b in [("e2m1", "e2m1"), ("e4m3", "e2m1"), ("e2m1", "e5m2"), ("bf16", "e2m1")]:
        yield scaled_dot, [stored[a], stored[b], "*u8", "*fp32"], [a, b]

    pairs = [(narrow, wide) for narrow in (e4m3, e5m2) for wide in ("fp16", "bf16", "fp32")]
    pairs += [("fp16", "fp32"), ("bf16", "fp32"), ("fp16", "bf16"), ("fp16", "fp64")]
    for pair in [*pairs, ("i8", "fp16"), ("u16", "fp16"), ("i16", "bf16"), ("i64", "fp32")]:
        for source, result in (pair, pair[::-1]):
            yield convert, [f"*{source}", f"*{result}", "i32"], [1024]
    for element in ("fp16", "bf16", "i16", "u16", "i8"):
        yield arithmetic, [f"*{element}", f"*{element}", "i32"], [1024]
    for element in ("fp16", "bf16", "fp32", "fp64", "i32", "u64"):
        yield atomics, [f"*{element}", f"*{element}", "i32"], [512]


def main() -> None:
    processor, folder = sys.argv[1], Path(sys.argv[2])
    target = GPUTarget("hip", processor, 64 if processor.startswith("gfx9") else 32)
    for kernel, types, constants in variants(processor):
        name = ".".join(map(str, [kernel.__name__, *types, *constants])).replace("*", "")
        (folder / f"{name}.hsaco").write_bytes(compile_for(target, kernel, types, constants))


if __name__ == "__main__":
    main()
