"""Finds the first instruction whose result is a NaN, among the arithmetic on floats and doubles.

Kernel 12.3 gets the global `first_nan_12_3`. Its 32 bits are 0, or else 1 more than the offset
that the instruction had in the kernel.
"""

import re
from collections.abc import Iterator

import unkern
from instrumenting import generation, is_amd, load_address, own_name, run

NVIDIA = re.compile(r"[FD](ADD|MUL|FMA)|MUFU(?!.*(16|64H))")
AMD = re.compile(
    r"v_(?:dual_|(pk_))?(?:add|sub|mul|fma|ma[cd]|rcp|rsq|sqrt|log|sin|cos|div_fixup)\w*?_(f32|f64)"
    r"(?:_e32|_e64|_dpp|_sdwa)* (v\[(\d+):\d+\]|v\d+)"
)
PASSES_ON = ("ST", "ATOM", "RED", "SHFL", "CALL")  # a value, to other threads or other code
Checks = Iterator[tuple[unkern.Instruction, str]]


def nvidia(kernel: unkern.Kernel, first: str) -> Checks:
    """A thread remembers its own first one, and tells of it before anyone else can see a NaN."""
    where, site = kernel.new_register("R", 2), kernel.new_register("R", 2)
    seen = kernel.new_register("P")
    zero, number = site[0], site[1]
    tell = f"""{load_address(kernel, where, first)}MOV {zero}, RZ
        @{seen} ATOMG.E.CAS.STRONG.GPU PT, RZ, [{where}], {zero}, {number}"""

    starts = {block.start for block in kernel.blocks}
    runs: list[list[unkern.Instruction]] = [[]]
    for one in kernel.instructions:
        if runs[-1] and (one.offset in starts or one.mnemonic.startswith(PASSES_ON)):
            runs.append([])
        if NVIDIA.match(one.mnemonic) and NVIDIA.match(one.text, one.text.find(one.mnemonic)):
            runs[-1].append(one)

    for each in runs:
        for index, one in enumerate(each):
            result, guard = one.operands[0], one.guard or "PT"
            test = f"{'D' if one.mnemonic[0] == 'D' else 'F'}SETP.NAN"
            lines = f"MOV {number}, {one.offset + 1}\n"
            if index == 0:
                lines += f"{test}.AND {seen}, PT, {result}, {result}, {guard}\n"
            else:
                lines = (
                    f"@!{seen} {lines}@{guard} {test}.OR {seen}, PT, {result}, {result}, {seen}\n"
                )
            yield one, lines + tell * (index == len(each) - 1)


def amd(kernel: unkern.Kernel, first: str) -> Checks:
    """Its lines need not save `vcc` and `scc`: that is done for them."""
    base, where, site = (kernel.new_register(kind, 2) for kind in "svv")
    space, off = ("global", ", off") if generation(kernel) >= 9 else ("flat", "")
    scope = "scope:SCOPE_DEV" if generation(kernel) >= 12 else ""
    mask = "vcc_lo" if kernel.wave_size == 32 else "vcc"
    tell = f"""s_cbranch_vccz .Lnumber
        {load_address(kernel, base, first)}
        v_mov_b32 {where[0]}, {base[0]}
        v_mov_b32 {where[1]}, {base[1]}
        v_mov_b32 {site[0]}, SITE
        v_mov_b32 {site[1]}, 0
        {space}_atomic_cmpswap {where}, {site}{off} {scope}
    .Lnumber:"""
    for one in kernel.instructions:
        for packed, kind, result, low in AMD.findall(one.text):
            pair = f"v{low}, v{int(low) + 1}" if packed else f"{result}, {result}"
            test = f"v_cmp_u_{kind} {mask}, {pair}\n"
            yield one, test + tell.replace("SITE", str(one.offset + 1))


def instrument(kernel: unkern.Kernel) -> int:
    first = own_name("first_nan", kernel)
    checks = list((amd if is_amd(kernel) else nvidia)(kernel, first))
    kernel.add_global(first, 4)
    for instruction, lines in checks:
        kernel.insert_after(instruction, lines)
    return len(checks)


if __name__ == "__main__":
    run(instrument, "instructions", __doc__)
