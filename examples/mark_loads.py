"""Before each global load, puts the load's number into a register that is free there.

Usage: mark_loads.py FILE OUT. mark_loads.cpp is the same pass.
"""

import sys

import unkern

ROOMY = 60  # with one register more, a block of any size still fits


def is_global_load(instruction: unkern.Instruction) -> bool:
    memory = instruction.memory
    return memory is not None and memory.space == "global" and not memory.writes


def spare_register(kernel: unkern.Kernel, file: str) -> str | None:
    """One more than the kernel has, if it has room; saving raises its count."""
    sets_budget = any(one.mnemonic == "USETMAXREG" for one in kernel.instructions)
    return None if sets_budget or kernel.registers > ROOMY else f"{file}{kernel.registers}"


def mark_loads(kernel: unkern.Kernel) -> int:
    move, file = ("v_mov_b32", "v") if kernel.arch.startswith("gfx") else ("MOV", "R")
    spare = spare_register(kernel, file)
    count = 0
    for load in filter(is_global_load, kernel.instructions):
        if register := next((name for name in load.free_registers if name.file == file), spare):
            kernel.insert(load, f"{move} {register}, {count}")
            count += 1
    return count


def main(source: str, output: str) -> None:
    binary = unkern.load(source)
    # An image stays unpacked while its kernels live, so they are taken one image at a time.
    count = sum(
        mark_loads(kernel)
        for image in binary.images
        if image.is_machine_code
        for kernel in binary.kernels(image=image.index)
        if kernel.is_entry
    )
    binary.save(output)
    print(f"marked {count} loads")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: mark_loads.py FILE OUT")
    main(sys.argv[1], sys.argv[2])
