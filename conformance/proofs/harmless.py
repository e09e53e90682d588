"""Edits that leave what a kernel computes: other registers, and another order within each block."""

import heapq
import random
from bisect import bisect_left
from collections import defaultdict

import unkern

FILES = ("R", "UR", "P", "UP", "v", "a", "s")
# The stack pointer, and all that a launch may set on AMD.
FIXED = {"R1", "v0", "v1", "v2", *(f"s{i}" for i in range(22))}


def rename(kernel: unkern.Kernel, chance: random.Random) -> bool:
    """Runs of registers that are used together change places with others of their shape.

    A function that is called, or that calls another, has its registers by the ABI. Returns whether
    any register got another name.
    """
    instructions = list(kernel.instructions)
    if not kernel.is_entry or not all(one.has_known_effects for one in instructions):
        return False
    used: set[unkern.Register] = set()
    tied, fixed, budgets = set(), set(FIXED), set()
    for instruction in {one.text: one for one in instructions}.values():
        named = set()
        for operand in instruction.operands:
            registers = operand.registers
            named.update(registers)
            for low, high in zip(registers, registers[1:], strict=False):
                if (
                    low.file == high.file
                    and low.number is not None
                    and high.number == low.number + 1
                ):
                    tied.add(high)
        touched = {*instruction.reads, *instruction.writes}
        used |= touched
        fixed |= touched - named - {str(instruction.guard).lstrip("!")}
        if instruction.mnemonic == "USETMAXREG":
            budgets |= {instruction.operands[-1].value - 2, kernel.registers - 2}

    # From gfx11, short encodings reach the halves of the first 128 VGPRs only.
    if kernel.arch.startswith(("gfx11", "gfx12")):
        budgets.add(128)

    runs: list[list[unkern.Register]] = []
    for register in sorted((r for r in used if r.file in FILES), key=lambda r: (r.file, r.number)):
        runs.append([*runs.pop(), register] if register in tied else [register])
    shapes = defaultdict(list)
    for run in runs:
        first, last = run[0].number or 0, run[-1].number or 0
        if fixed.isdisjoint(run):
            alignment = 1 if len(run) == 1 else 2 if len(run) == 2 else 4
            # Two AMD instructions in one need registers of the same banks as before.
            alignment = 4 if kernel.arch >= "gfx11" and run[0].file == "v" else alignment
            within = tuple((first < budget, last < budget) for budget in sorted(budgets))
            shapes[run[0].file, len(run), first % alignment, within].append(run)
    names: dict[str, str] = {}
    for alike in shapes.values():
        for old, new in zip(alike, chance.sample(alike, len(alike)), strict=True):
            names.update(zip(old, new, strict=True))
    kernel.rename(names)
    return any(old != new for old, new in names.items())


def reorder(kernel: unkern.Kernel, chance: random.Random, reach: float = 16) -> int:
    """Each instruction drifts by about `reach` places, as far as it may. Returns how many moved."""
    instructions = list(kernel.instructions)
    offsets = [instruction.offset for instruction in instructions]
    orders = []
    for block in kernel.blocks:
        own = instructions[bisect_left(offsets, block.start) : bisect_left(offsets, block.end)]
        if len(own) < 3 or not block.is_reached:
            continue
        places = {one: i for i, one in enumerate(own)}
        followers, waiting = defaultdict(list), [0] * len(own)
        for dependence in kernel.dependences(block):
            if dependence.earlier in places and dependence.later in places:
                followers[places[dependence.earlier]].append(places[dependence.later])
                waiting[places[dependence.later]] += 1
        # The last stays, so that the others have something to be put before.
        keys = [i + chance.uniform(0, reach) for i in range(len(own) - 1)] + [float("inf")]
        ready = sorted((keys[i], i) for i in range(len(own)) if waiting[i] == 0)
        order = []
        while ready:
            order.append(heapq.heappop(ready)[1])
            for later in followers[order[-1]]:
                waiting[later] -= 1
                if waiting[later] == 0:
                    heapq.heappush(ready, (keys[later], later))
        orders.append((own, order))

    moved = 0
    for own, order in orders:
        placed, first = set(), 0
        for i in order:
            while first in placed:
                first += 1
            if i != first:
                kernel.move(own[i], own[first])
                moved += 1
            placed.add(i)
    return moved
