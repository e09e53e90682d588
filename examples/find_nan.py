"""Finds the first instruction whose result is a NaN, among the arithmetic on floats and doubles.

Kernel 12.3 gets the global `first_nan_12_3`. Its 32 bits are 0, or else 1 more than the offset
that the instruction had in the kernel.
"""

import re
from collections.abc import Callable

import unkern

from instrumenting import generation, is_amd, load_address, own_name, run

NVIDIA = {"FADD": "F", "FMUL": "F", "FFMA": "F", "MUFU": "F", "DADD": "D", "DMUL": "D", "DFMA": "D"}
AMD = re.compile(r"v_(add|sub|subrev|mul|fma|fmac|mad|mac|rcp|rsq|sqrt|log|sin|cos)_(f32|f64)")
Check = Callable[[unkern.Instruction, int], str | None]


def nvidia(kernel: unkern.Kernel, first: str) -> Check:
    where, site = kernel.new_register("R", 2), kernel.new_register("R", 2)
    is_nan = kernel.new_register("P")
    record = f"""{load_address(kernel, where, first)}
        MOV {site[0]}, RZ
        MOV {site[1]}, SITE
        @{is_nan} ATOMG.E.CAS.STRONG.GPU PT, RZ, [{where}], {site[0]}, {site[1]}
    """

    def check(instruction: unkern.Instruction, number: int) -> str | None:
        kind = NVIDIA.get(instruction.mnemonic)
        if kind is None or any("16" in one or "64H" in one for one in instruction.modifiers):
            return None
        result, guard = instruction.operands[0], instruction.guard or "PT"
        test = f"{kind}SETP.NAN.AND {is_nan}, PT, {result}, {result}, {guard}\n"
        return test + record.replace("SITE", str(number))

    return check


def amd(kernel: unkern.Kernel, first: str) -> Check:
    base, where, site = (kernel.new_register(kind, 2) for kind in "svv")
    scope = "scope:SCOPE_DEV" if generation(kernel) >= 12 else ""
    swap = "flat_atomic_cmpswap {}, {}" if generation(kernel) < 9 else "global_atomic_cmpswap {}, {}, off"
    record = f"""s_cbranch_vccz .Lnumber
        {load_address(kernel, base, first)}
        v_mov_b32 {where[0]}, {base[0]}
        v_mov_b32 {where[1]}, {base[1]}
        v_mov_b32 {site[0]}, SITE
        v_mov_b32 {site[1]}, 0
        {swap.format(where, site)} {scope}
    .Lnumber:"""

    def check(instruction: unkern.Instruction, number: int) -> str | None:
        if not (match := AMD.match(instruction.mnemonic)):
            return None
        result, mask = instruction.operands[0], "vcc_lo" if kernel.wave_size == 32 else "vcc"
        test = f"v_cmp_u_{match[2]} {mask}, {result}, {result}\n"
        return test + record.replace("SITE", str(number))

    return check


def instrument(kernel: unkern.Kernel) -> int:
    offsets = {instruction: instruction.offset for instruction in kernel.instructions}
    first = own_name("first_nan", kernel)
    kernel.add_global(first, 4)
    check = (amd if is_amd(kernel) else nvidia)(kernel, first)
    checks = {one: lines for one, offset in offsets.items() if (lines := check(one, offset + 1))}
    for instruction, lines in checks.items():
        kernel.insert_after(instruction, lines)
    return len(checks)


if __name__ == "__main__":
    run(instrument, "instructions", __doc__)
