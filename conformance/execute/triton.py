# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Runs what Triton compiles on the CPU, and holds the results to NumPy's.

Each kernel runs as compiled, with a NOP behind every instruction, and rescheduled. The edited ones
must give the same bits. Blackwell's products through tensor memory are not implemented.
"""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton
import triton.language as tl
import unkern
import unkern.triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import REFERENCE, sm_number
from conformance.triton_kernels.everyday import softmax
from conformance.triton_kernels.tensor_cores import attention
from conformance.triton_kernels.tensor_cores import matmul as matmul_making_descriptors

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100a", "sm_120a"]
PASSED, NEEDS_TENSOR_MEMORY = "ok", "tensor memory"


@triton.jit
def layer_norm(
    x: tl.tensor, weight: tl.tensor, y: tl.tensor, n: tl.tensor, eps: tl.tensor, TILE: tl.constexpr
) -> None:
    columns = tl.arange(0, TILE)
    inside, places = columns < n, tl.program_id(0) * n + columns
    row = tl.load(x + places, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / n, 0)
    normal = centred / tl.sqrt(tl.sum(centred * centred) / n + eps)
    tl.store(y + places, normal * tl.load(weight + columns, mask=inside), mask=inside)


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + rows * n + k[None, :], mask=(rows < n) & (k[None, :] < n), other=0)
        right = tl.load(
            b + k[:, None] * n + columns, mask=(k[:, None] < n) & (columns < n), other=0
        )
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < n) & (columns < n))


@triton.jit
def matmul_of_descriptors(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, n: tl.tensor, TILE: tl.constexpr
) -> None:
    """From Hopper on, its loads and stores are TMA's."""
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, 32):
        total = tl.dot(a.load([row, k]), b.load([k, column]), total)
    c.store([row, column], total)


@dataclass
class Case:
    title: str
    function: Any
    types: list[str]
    tile: int
    grid: tuple[int, ...]
    arguments: list[Any]  # None stands for the result
    expected: Any
    tolerance: float  # as a share of the greatest result

    def compile(self, arch: str) -> Any:
        names = self.function.arg_names
        is_aligned = [
            kind[0] == "*" or (kind == "i32" and argument % 16 == 0)
            for kind, argument in zip(self.types, self.arguments, strict=True)
        ]
        source = ASTSource(
            self.function,
            signature=dict(zip(names, [*self.types, "constexpr"], strict=True)),
            constexprs={names[-1]: self.tile},
            attrs={(i,): [["tt.divisibility", 16]] for i, yes in enumerate(is_aligned) if yes},
        )
        return triton.compile(source, target=GPUTarget("cuda", sm_number(arch), 32))

    def run(self, compiled: Any, kernel: unkern.Kernel) -> Any:
        result = np.zeros(self.expected.shape, np.float32)
        arguments = [result if argument is None else argument for argument in self.arguments]
        unkern.triton.launch(compiled, self.grid, arguments, kernel=kernel, races=True)
        return result


def shares(scores: Any) -> Any:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def cases() -> Iterator[Case]:
    """No size is a multiple of its tile, so every mask matters."""
    chance = np.random.default_rng(0)

    def normal(kind: Any, *shape: int) -> tuple[Any, Any]:
        values = chance.standard_normal(shape).astype(kind)
        return values, values.astype(np.float64)

    x, exact = normal(np.float32, 12, 781)
    types = ["*fp32", "*fp32", "i32"]
    yield Case("softmax", softmax, types, 1024, (12,), [x, None, 781], shares(exact), 1e-5)

    (x, exact), (weight, _) = normal(np.float16, 12, 1200), normal(np.float32, 1200)
    centred = exact - exact.mean(axis=1, keepdims=True)
    expected = centred / np.sqrt(exact.var(axis=1, keepdims=True) + 0.01) * weight
    types, arguments = ["*fp16", "*fp32", "*fp32", "i32", "fp32"], [x, weight, None, 1200, 0.01]
    yield Case("layer norm", layer_norm, types, 2048, (12,), arguments, expected, 1e-5)

    # Tiles of 32 are too small for the products of a warpgroup, or of tensor memory.
    n = 208
    (a, left), (b, right) = normal(np.float16, n, n), normal(np.float16, n, n)
    for tile in (32, 64):
        common = tile, (-(-n // tile),) * 2, [a, b, None, n], left @ right, 1e-5
        yield Case(f"matmul, {tile}", matmul, ["*fp16", "*fp16", "*fp32", "i32"], *common)
        boxes = [f"fp16[{tile},32]", f"fp16[32,{tile}]", f"fp32[{tile},{tile}]"]
        types = [*(f"tensordesc<{box}>" for box in boxes), "i32"]
        yield Case(f"matmul of descriptors, {tile}", matmul_of_descriptors, types, *common)
        types, transposed = ["*fp16", "*fp16", "*fp32", "i32"], [a, b.T.copy(), None, n]
        title, function = f"matmul making descriptors, {tile}", matmul_making_descriptors
        yield Case(title, function, types, tile, common[1], transposed, left @ right, 1e-5)

    # Its shares are rounded to halves before the second product.
    for tile in (32, 64):
        (q, queries), (kv, keys) = normal(np.float16, 2 * tile, tile), normal(np.float16, 256, tile)
        expected = shares(queries @ keys.T * np.log(2)) @ keys
        types, arguments = ["*fp16", "*fp16", "*fp32", "i32"], [q, kv, None, kv.size]
        yield Case(f"attention, {tile}", attention, types, tile, (2,), arguments, expected, 1e-3)


def add_nops(kernel: unkern.Kernel) -> None:
    for instruction in kernel.instructions:
        kernel.insert_after(instruction, "NOP ;")


EDITS: dict[str, Callable[[unkern.Kernel], None]] = {
    "with NOPs": add_nops,
    "rescheduled": unkern.Kernel.reschedule,
}


def check(case: Case, arch: str) -> str:
    """PASSED, NEEDS_TENSOR_MEMORY, or what is wrong."""
    compiled = case.compile(arch)
    kernel, stage = unkern.load(compiled.kernel).kernel(), "as compiled"
    try:
        result = case.run(compiled, kernel)
        error = np.abs(result - case.expected).max() / np.abs(case.expected).max()
        if not error <= case.tolerance:
            return f"{stage}: the error is {error:.3g}"
        for stage, edit in EDITS.items():
            edit(edited := unkern.load(compiled.kernel).kernel())
            if case.run(compiled, edited).tobytes() != result.tobytes():
                return f"{stage}: the results differ"
    except unkern.Error as error:
        is_missing = isinstance(error, unkern.KernelFault) and error.kind == "not-implemented"
        if is_missing and any(one.mnemonic == "LDTM" for one in kernel.instructions):
            return NEEDS_TENSOR_MEMORY
        return f"{stage}: {error}"
    return PASSED


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--arch", action="append", help="may be repeated; by default six")
    parser.add_argument("-k", default="", help="only the kernels whose titles have this")
    options = parser.parse_args()
    os.environ.setdefault("TRITON_CACHE_DIR", str(REFERENCE / "cache" / "triton-compiled"))
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
    logging.getLogger("unkern").setLevel(logging.ERROR)

    archs = options.arch or ARCHITECTURES
    rows, failures = [["", *archs, ""]], 0
    for case in (case for case in cases() if options.k in case.title):
        verdicts = {arch: check(case, arch) for arch in archs}
        for arch, verdict in verdicts.items():
            if verdict not in (PASSED, NEEDS_TENSOR_MEMORY):
                print(f"{case.title}, {arch}, {verdict}", flush=True)
                verdicts[arch], failures = "WRONG", failures + 1
        rows.append([case.title, *verdicts.values(), ""])
    print_table("Triton's kernels against NumPy: as compiled, with NOPs, and rescheduled", rows)
    return failures == 0


if __name__ == "__main__":
    exit_with(main)
