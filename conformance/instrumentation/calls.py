"""Runs calls of compiled code, and the trace of addresses, in tinygrad's emulator.

A kernel with a call at each instruction must give the results that it gave without, and its trace
must hold the addresses that its source says. The exit status is 1 if one differs.
"""

import ctypes
import importlib
import logging
import struct
from array import array
from collections.abc import Callable
from pathlib import Path

import unkern

from conformance.instrumentation import TOOLS
from conformance.instrumentation.amd import Loaded
from conformance.proofs.amd_mutants import (
    FAMILIES,
    FLAGS,
    TARGETS,
    address,
    settings_of,
    use_tinygrad,
)
from conformance.support.script import argument_parser, exit_with

ROOT = Path(__file__).parents[2]
CALLERS, CALLEES = (ROOT / f"tests/fixtures/amd/{name}.hipfb" for name in ("callers", "callees"))
SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, link
SYMBOL = struct.Struct("<I4xQ8x")  # name, value
SYMTAB = 2
THREADS, BOUND = 40, 37


class Launch:
    """Loads a code object as it is linked, and runs its kernel."""

    def __init__(self, image: bytes) -> None:
        table, count = struct.unpack_from("<40xQ12xH", image)
        sections = list(SECTION.iter_unpack(image[table : table + count * SECTION.size]))
        self.memory = Loaded(image).memory
        self.symbols = {
            image[sections[link][1] + name :].partition(b"\0")[0].decode(): value
            for kind, offset, size, link in sections
            if kind == SYMTAB
            for name, value in SYMBOL.iter_unpack(image[offset : offset + size])
        }
        base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))

        self.given = array("I", (i * 2654435761 % 2**32 for i in range(64)))
        self.out = array("I", [0] * 64)
        arguments = array("Q", [address(self.given), address(self.out), BOUND])
        scratch, resources = settings_of(image)
        importlib.import_module("test.mockgpu.amd.emu").run_asm(
            *(base + self.symbols["diverge"], 0, 1, 1, 1, THREADS, 1, 1),
            *(address(arguments), resources, scratch, FAMILIES[image[FLAGS]]),
        )

    def read(self, name: str, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{count}Q", self.memory, self.symbols[name])

    def accessed(self) -> list[int]:
        """What the kernel's source says, but for the load in its loop, which is a scalar one."""
        loads = [address(self.given) + (i + k) % 64 * 4 for i in range(THREADS) for k in range(12)]
        return sorted(loads + [address(self.out) + 4 * i for i in range(BOUND)])


def launch(target: str, edit: Callable[[unkern.Kernel], object], spill: bool = False) -> Launch:
    image = unkern.assemble(unkern.disassemble(CALLERS, arch=target, module=True))
    binary = unkern.load(image)
    kernel = binary.kernel("diverge")
    if spill:
        kernel.limit_registers(kernel.registers)
    edit(kernel)
    return Launch(binary.to_bytes())


def link(kernel: unkern.Kernel, name: str) -> unkern.LinkedFunction:
    return kernel.link(unkern.load(CALLEES).kernel(name, arch=kernel.arch))


def call_everywhere(kernel: unkern.Kernel) -> None:
    churn = link(kernel, "churn")
    for number, one in enumerate(kernel.instructions):
        kernel.call(one, churn, ["v0"], after=number % 2 == 1)


def add_up_accesses(kernel: unkern.Kernel) -> None:
    add_up = link(kernel, "add_up")
    for one in kernel.instructions:
        if one.memory and one.memory.space == "global":
            arguments = [unkern.Site.GUARD, unkern.Site.ADDRESS, -1, 0.5, ctypes.c_double(2), 3]
            kernel.call(one, add_up, arguments, after=True)


def check(target: str) -> dict[str, bool]:
    expected = launch(target, lambda _: None).out
    results = {}
    for name, spill in {"calls": False, "calls that spill": True}.items():
        called = launch(target, call_everywhere, spill)
        results[name] = called.out == expected and called.read("calls", 1)[0] > 50 * THREADS

    traced = launch(target, TOOLS["trace_addresses"])
    count = len(traced.accessed())
    results["count of the trace"] = (traced.out, traced.read("address_count", 1)) == (
        expected,
        (count,),
    )
    # Only with `glc` does an atomic return anything in the emulator.
    if target == "gfx1100":
        results["trace"] = sorted(traced.read("address_trace", 2 * count)[::2]) == traced.accessed()

    summed = launch(target, add_up_accesses)
    sums = (count, sum(summed.accessed()), 2**64 - count, 2 * count, 2 * count, 3 * count)
    results["arguments"] = summed.out == expected and summed.read("sums", 6) == sums
    return results


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("tinygrad", type=Path, help="a checkout of github.com/tinygrad/tinygrad")
    use_tinygrad(parser.parse_args().tinygrad)
    logging.getLogger("unkern").addHandler(logging.NullHandler())
    agrees = True
    for target in TARGETS:
        for name, is_right in check(target).items():
            print(f"{target}: {name}: {'right' if is_right else 'WRONG'}", flush=True)
            agrees &= is_right
    return agrees


if __name__ == "__main__":
    exit_with(main)
