"""Before each global load, puts the load's number into a register that is free there.

Usage: mark_loads.py FILE OUT. mark_loads.cpp is the same pass.
"""

import re
import sys

import unkern

ROOMY = 252  # a kernel with more registers can have no other, and is left alone


def is_global_load(instruction: unkern.Instruction) -> bool:
    return instruction.mnemonic == "LDG" or instruction.mnemonic.startswith("global_load")


def is_amd(kernel: unkern.Kernel) -> bool:
    return kernel.arch.startswith("gfx")


def scratch_register(kernel: unkern.Kernel, before: unkern.Instruction) -> str:
    """A free general register, or else one more than the kernel has; saving raises its count."""
    prefix = "v" if is_amd(kernel) else "R"
    free = (name for name in before.free_registers if re.fullmatch(prefix + r"\d+", name))
    return next(free, f"{prefix}{kernel.registers}")


def mark_loads(kernel: unkern.Kernel) -> int:
    # Ask first and edit afterwards, so that liveness is worked out once.
    loads = [load for load in kernel.instructions if is_global_load(load)]
    registers = [scratch_register(kernel, load) for load in loads]
    move = "v_mov_b32" if is_amd(kernel) else "MOV"
    for number, (load, register) in enumerate(zip(loads, registers, strict=True)):
        kernel.insert(load, f"{move} {register}, {number}")

    # A clause is a hint that only loads follow.
    for instruction in kernel.instructions:
        if loads and instruction.mnemonic == "s_clause":
            kernel.remove(instruction)
    return len(loads)


def main(source: str, output: str) -> None:
    binary = unkern.load(source)
    kernels = [
        kernel for kernel in binary.kernels() if kernel.is_entry and kernel.registers <= ROOMY
    ]
    count = sum(mark_loads(kernel) for kernel in kernels)
    # NVIDIA's new lines are scheduled as they come; AMD's get their waits on request.
    binary.save(output, reschedule=any(is_amd(kernel) for kernel in kernels))
    print(f"marked {count} loads")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: mark_loads.py FILE OUT")
    main(sys.argv[1], sys.argv[2])
