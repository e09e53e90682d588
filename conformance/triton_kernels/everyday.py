# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Compiles Triton kernels of the kinds that people write daily. Arguments: CAPABILITY FOLDER"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.language.extra import libdevice

from conformance.triton_kernels.tensor_cores import build


@triton.jit
def load_row(x: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> tl.tensor:
    columns = tl.arange(0, TILE)
    return tl.load(x + tl.program_id(0) * n + columns, mask=columns < n, other=0)


@triton.jit
def store_row(y: tl.tensor, n: tl.tensor, row: tl.tensor, TILE: tl.constexpr) -> None:
    columns = tl.arange(0, TILE)
    tl.store(y + tl.program_id(0) * n + columns, row, mask=columns < n)


@triton.jit
def add(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    store_row(y, n, load_row(x, n, TILE) + load_row(y, n, TILE), TILE)


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    row = load_row(x, n, TILE).to(tl.float32)
    shares = tl.exp(tl.where(tl.arange(0, TILE) < n, row - tl.max(row), float("-inf")))
    store_row(y, n, shares / tl.sum(shares), TILE)


@triton.jit
def layer_norm(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    row = load_row(x, n, TILE).to(tl.float32)
    centred = row - tl.sum(row) / n
    store_row(y, n, centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-5), TILE)


@triton.jit
def gelu(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    row = load_row(x, n, TILE).to(tl.float32)
    store_row(y, n, 0.5 * row * (1 + tl.erf(row * 0.70710678)), TILE)


@triton.jit
def dropout(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    keep = tl.rand(n, tl.program_id(0) * n + tl.arange(0, TILE)) > 0.1
    store_row(y, n, tl.where(keep, load_row(x, n, TILE) / 0.9, 0.0), TILE)


@triton.jit
def rotate(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    """Its slow paths are loops and calls, and it is over 64 KiB long."""
    row = load_row(x, n, TILE)
    store_row(y, n, libdevice.sin(row) + libdevice.cos(load_row(y, n, TILE)), TILE)


@triton.jit
def divide(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    store_row(y, n, load_row(x, n, TILE) % load_row(y, n, TILE), TILE)


@triton.jit
def prefix_sum(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    store_row(y, n, tl.cumsum(load_row(x, n, TILE), 0), TILE)


@triton.jit
def sort(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    store_row(y, n, tl.sort(load_row(x, n, TILE)), TILE)


@triton.jit
def histogram(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    tl.atomic_add(y + tl.arange(0, 64), tl.histogram(load_row(x, n, TILE), 64))


@triton.jit
def argmax(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    for start in range(0, n, TILE):
        tl.store(y + start // TILE, tl.argmax(tl.load(x + start + tl.arange(0, TILE)), 0))


@triton.jit
def transpose(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    tile = tl.arange(0, TILE)[:, None] * n + tl.arange(0, TILE)[None, :]
    tl.store(y + tile, tl.load(x + tile).T)


@triton.jit
def locked_add(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    while tl.atomic_cas(x, 0, 1) == 1:
        pass
    store_row(y, n, load_row(y, n, TILE) + 1, TILE)
    tl.atomic_xchg(x, 0)


@triton.jit
def trace(x: tl.tensor, y: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    """Its calls are relocated."""
    if tl.program_id(0) == n:
        tl.device_print("row", load_row(x, n, TILE))


# Kernel, type of the elements, tile.
VARIANTS = [
    (add, "fp16", 1024),
    (add, "fp64", 256),
    (softmax, "bf16", 2048),
    (softmax, "fp32", 512),
    (layer_norm, "fp16", 4096),
    (gelu, "bf16", 1024),
    (dropout, "fp32", 512),
    (rotate, "fp32", 4096),
    (rotate, "fp64", 128),
    (divide, "i64", 256),
    (prefix_sum, "i32", 1024),
    (sort, "fp32", 256),
    (histogram, "i32", 512),
    (argmax, "fp32", 512),
    (transpose, "fp16", 64),
    (locked_add, "i32", 128),
    (trace, "fp32", 128),
]


def main() -> None:
    capability, folder = int(sys.argv[1]), Path(sys.argv[2])
    for kernel, element, tile in VARIANTS:
        cubin = build(kernel, [f"*{element}", f"*{element}", "i32"], tile, capability)
        (folder / f"{kernel.__name__}.{element}.cubin").write_bytes(cubin)


if __name__ == "__main__":
    main()
