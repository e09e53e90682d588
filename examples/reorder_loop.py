"""Searches for a cheaper order of each kernel's hottest loop, and proves the result.

Usage: reorder_loop.py FILE OUT [KERNEL]. To search by a cost of your own, pass it to `reorder`.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Callable

import unkern

Order = list[unkern.Instruction]
Cost = Callable[[Order], float]


def cycles(order: Order) -> float:
    """A rough model: one instruction starts each cycle, once all that it reads is ready."""
    ready: dict[str, int] = {}
    now = 0
    for instruction in order:
        now = max([now + 1, *(ready.get(name, 0) for name in instruction.reads)])
        latency = 30 if instruction.memory else 4
        ready.update(dict.fromkeys(instruction.writes, now + latency))
    return now


def search(order: Order, dependences: list[unkern.Dependence], cost: Cost, steps: int) -> Order:
    """Tries one instruction at a time in another place, and keeps each order that is no worse."""
    earlier, later = defaultdict(set), defaultdict(set)
    for dependence in dependences:
        earlier[dependence.later].add(dependence.earlier)
        later[dependence.earlier].add(dependence.later)
    chance, least = random.Random(0), cost(order)
    for _ in range(steps):
        trial = order.copy()
        moved = trial.pop(chance.randrange(len(order) - 1))  # the last one stays
        first = max((i + 1 for i, one in enumerate(trial) if one in earlier[moved]), default=0)
        last = next((i for i, one in enumerate(trial) if one in later[moved]), len(trial) - 1)
        trial.insert(chance.randint(first, last), moved)
        if (price := cost(trial)) <= least:
            order, least = trial, price
    return order


def reorder(kernel: unkern.Kernel, cost: Cost = cycles, steps: int = 2000) -> tuple[float, float]:
    """Takes the longest block of the deepest loops. Returns its cost before and after."""
    block = max(kernel.blocks, key=lambda block: (block.loop_depth, block.end - block.start))
    old = [one for one in kernel.instructions if block.start <= one.offset < block.end]
    dependences = kernel.dependences(block)
    # An AMD wait that only guards registers is tied to the block's end alone. It is left out, and
    # `reschedule` inserts those that the new order needs.
    inner = [pair for pair in dependences if pair.later != old[-1]]
    bound = {one for pair in inner for one in (pair.earlier, pair.later)}
    waits = [one for one in old[:-1] if one.mnemonic.startswith("s_wait") and one not in bound]
    old = [one for one in old if one not in waits]
    new = search(old, dependences, cost, steps) if len(old) > 2 else old
    before, after = cost(old), cost(new)
    if after < before:
        for wait in waits:
            kernel.remove(wait)
        for instruction in new[:-1]:
            kernel.move(instruction, new[-1])
        kernel.reschedule()
    return before, after


def main(source: str, output: str, name: str = "*") -> None:
    binary = unkern.load(source)
    for kernel in binary.kernels(name):
        if any(block.loop_depth for block in kernel.blocks):
            before, after = reorder(kernel)
            print(f"kernel {kernel.id}: from {before} to {after} cycles")
    binary.save(output, same=True)  # raises, unless every edited kernel is proved


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit("usage: reorder_loop.py FILE OUT [KERNEL]")
    main(*sys.argv[1:])
