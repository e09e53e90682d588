# Triton is installed only beside the reference tools, where the type checker does not look.
# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Compiles Triton kernels for the tensor cores, with no GPU. Arguments: CAPABILITY FOLDER"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    """Descriptors become TMA copies, and the product wgmma or tcgen05, where those exist."""
    left = tl.make_tensor_descriptor(a, [n, n], [n, 1], [TILE, 64])
    right = tl.make_tensor_descriptor(b, [n, n], [n, 1], [TILE, 64])
    result = tl.make_tensor_descriptor(c, [n, n], [n, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), result.dtype)
    for k in range(0, n, 64):
        total = tl.dot(left.load([row, k]), right.load([column, k]).T, total, out_dtype=total.dtype)
    result.store([row, column], total)


@triton.jit
def attention(
    q: tl.tensor, kv: tl.tensor, out: tl.tensor, n: tl.tensor, TILE: tl.constexpr
) -> None:
    """Its second product takes an operand from registers or tensor memory."""
    tile = tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :]
    mine = tl.program_id(0) * TILE * TILE + tile
    queries = tl.load(q + mine)
    peak = tl.full((TILE,), float("-inf"), tl.float32)
    weight = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, TILE * TILE):
        keys = tl.load(kv + start + tile, mask=start + tile < n, other=0.0)
        scores = tl.dot(queries, keys.T)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        total = tl.dot(shares.to(keys.dtype), keys, total * decay[:, None])
        weight, peak = weight * decay + tl.sum(shares, 1), new_peak
    tl.atomic_add(out + mine, total / weight[:, None], sem="relaxed")


# Kernel, type of the inputs, type of the result, tile, first compute capability that has it.
VARIANTS = [
    (matmul, "fp16", "fp32", 128, 80),
    (matmul, "fp32", "fp32", 64, 80),
    (matmul, "i8", "i32", 128, 80),
    (matmul, "fp8e4nv", "fp32", 128, 89),
    (attention, "bf16", "fp32", 64, 80),
]


def compile_for(
    target: GPUTarget, kernel: triton.JITFunction, types: list[str], constants: list[int | str]
) -> bytes:
    """The binary of a kernel whose last parameters are constants."""
    names = kernel.arg_names
    source = ASTSource(
        kernel,
        signature=dict(zip(names, types + ["constexpr"] * len(constants), strict=True)),
        constexprs=dict(zip(names[len(types) :], constants, strict=True)),
        attrs={(index,): [["tt.divisibility", 16]] for index in range(len(types))},
    )
    return bytes(triton.compile(source, target=target).kernel)


def build(kernel: triton.JITFunction, types: list[str], tile: int, capability: int) -> bytes:
    """The cubin of a kernel whose last parameter is TILE."""
    return compile_for(GPUTarget("cuda", capability, 32), kernel, types, [tile])


def main() -> None:
    capability, folder = int(sys.argv[1]), Path(sys.argv[2])
    for kernel, inputs, result, tile, first in VARIANTS:
        if capability >= first:
            cubin = build(
                kernel, [f"*{inputs}", f"*{inputs}", f"*{result}", "i32"], tile, capability
            )
            (folder / f"{kernel.__name__}.{inputs}.cubin").write_bytes(cubin)


if __name__ == "__main__":
    main()
