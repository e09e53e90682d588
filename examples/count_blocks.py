"""Counts how often a warp enters each basic block.

Kernel 12.3 gets the global `block_counts_12_3`, with 64 bits for each block that `cfg` shows.
"""

import unkern
from instrumenting import generation, global_memory, is_amd, load_address, own_name, run

ROOMY = 120  # with five registers more, such a kernel keeps the usual sizes of its blocks


def nvidia(kernel: unkern.Kernel, counts: str) -> tuple[str, str]:
    """Lines that set registers up, and lines with which the first active lane counts."""
    where, one = kernel.new_register("R", 2), kernel.new_register("R", 2)
    below, lanes = kernel.new_register("R"), kernel.new_register("R")
    is_later = kernel.new_register("P")
    load_descriptor, descriptor = global_memory(kernel)
    add = "REDG" if generation(kernel) >= 90 else "RED"
    counter = f"{descriptor}[{where}.64+OFFSET]" if descriptor else f"[{where}+OFFSET]"
    setup = f"""{load_address(kernel, where, counts)}{load_descriptor}
        MOV {one[0]}, 0x1
        MOV {one[1]}, RZ
        S2R {below}, SR_LTMASK"""
    count = f"""
        VOTE.ANY {lanes}, PT, PT
        LOP3.LUT {is_later}, RZ, {lanes}, {below}, RZ, 0xc0, !PT
        @!{is_later} {add}.E.ADD.64.STRONG.GPU {counter}, {one}"""
    return setup, count


def amd(kernel: unkern.Kernel, counts: str) -> str:
    """Lines with which lane 0 counts. `exec` and `scc` are saved for them."""
    base, where, one = (kernel.new_register(kind, 2) for kind in "svv")
    scope = "scope:SCOPE_DEV" if generation(kernel) >= 12 else ""
    add = (
        "flat_atomic_add_x2 {}, {}"
        if generation(kernel) < 9
        else "global_atomic_add_x2 {}, {}, off"
    )
    return f"""{load_address(kernel, base, f"{counts}+OFFSET")}
        {"s_mov_b32 exec_lo" if kernel.wave_size == 32 else "s_mov_b64 exec"}, 1
        v_mov_b32 {where[0]}, {base[0]}
        v_mov_b32 {where[1]}, {base[1]}
        v_mov_b32 {one[0]}, 1
        v_mov_b32 {one[1]}, 0
        {add.format(where, one)} {scope}
    """


def instrument(kernel: unkern.Kernel) -> int:
    blocks = kernel.blocks
    at_offset = {instruction.offset: instruction for instruction in kernel.instructions}
    counts = own_name("block_counts", kernel)
    kernel.add_global(counts, 8 * len(blocks))

    setup, count = ("", amd(kernel, counts)) if is_amd(kernel) else nvidia(kernel, counts)
    # Where there is room, the registers are set up once and kept.
    calls = any(one.mnemonic in ("CALL", "USETMAXREG") for one in at_offset.values())
    is_kept = kernel.is_entry and kernel.registers <= ROOMY and not calls
    lines = count if is_kept else setup + count
    for number, block in enumerate(blocks):
        if block.is_reached and block.start in at_offset:
            kernel.insert(at_offset[block.start], lines.replace("OFFSET", str(8 * number)))
    if is_kept and setup:
        kernel.insert(0, setup)
    return len(blocks)


if __name__ == "__main__":
    run(instrument, "blocks", __doc__)
