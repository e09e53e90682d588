"""Records the address of each global or generic access, in each thread that makes it.

The module gets two globals. `address_count` has 64 bits, and counts all accesses. `address_trace`
holds the first CAPACITY of them, each as RECORD: the address, the offset that the instruction had,
and the kernel's number, which is 3 for kernel 12.3.
"""

import struct
from collections.abc import Callable

import unkern
from instrumenting import generation, is_amd, load_address, run

CAPACITY = 1 << 16
RECORD = struct.Struct("QII")
Recorder = Callable[[unkern.Instruction, int], str]


def nvidia(kernel: unkern.Kernel, address: unkern.VirtualRegister, number: str) -> Recorder:
    """Its stores are exchanges: those need no descriptor, and so no register of the warp."""
    where, slot = kernel.new_register("R", 2), kernel.new_register("R", 2)
    records = kernel.new_register("P")

    def record(access: unkern.Instruction, offset: int) -> str:
        # A load may have a second predicate, without which it gives zeros.
        last = access.operands[-1]
        reads = last if last.kind == "predicate" else "PT"
        return f"""PLOP3.LUT {records}, PT, {access.guard or "PT"}, {reads}, PT, 0x80, 0x0
            {load_address(kernel, where, "address_count")}
            MOV {slot[0]}, 0x1
            MOV {slot[1]}, RZ
            @{records} ATOMG.E.ADD.64.STRONG.GPU PT, {slot}, [{where}], {slot}
            ISETP.LT.U32.AND {records}, PT, {slot[0]}, {CAPACITY}, {records}
            ISETP.EQ.AND {records}, PT, {slot[1]}, RZ, {records}
            {load_address(kernel, where, "address_trace")}
            IMAD.WIDE.U32 {where}, {slot[0]}, {RECORD.size}, {where}
            MOV {slot[0]}, {offset}
            MOV {slot[1]}, {number}
            @{records} ATOMG.E.EXCH.64.STRONG.GPU PT, RZ, [{where}], {address}
            @{records} ATOMG.E.EXCH.64.STRONG.GPU PT, RZ, [{where}+8], {slot}
        """

    return record


def amd(kernel: unkern.Kernel, address: unkern.VirtualRegister, number: str) -> Recorder:
    base, where, entry = (kernel.new_register(*kind) for kind in [("s", 2), ("v", 2), ("v", 4)])
    slot = entry[2:4]
    space, off = ("global", ", off") if generation(kernel) >= 9 else ("flat", "")
    returns = "sc0" if kernel.arch.startswith(("gfx94", "gfx95", "gfx9-4")) else "glc"
    returns = "th:TH_ATOMIC_RETURN scope:SCOPE_DEV" if generation(kernel) >= 12 else returns
    mask, lanes = ("vcc_lo", "b32 exec_lo") if kernel.wave_size == 32 else ("vcc", "b64 exec")
    lines = f"""{load_address(kernel, base, "address_count")}
        v_mov_b32 {where[0]}, {base[0]}
        v_mov_b32 {where[1]}, {base[1]}
        v_mov_b32 {entry[0]}, {address[0]}
        v_mov_b32 {entry[1]}, {address[1]}
        v_mov_b32 {entry[2]}, 1
        v_mov_b32 {entry[3]}, 0
        {space}_atomic_add_x2 {slot}, {where}, {slot}{off} {returns}
        {load_address(kernel, base, "address_trace")}
        v_mad_u64_u32 {where}, {mask}, {entry[2]}, {RECORD.size}, {base}
        v_cmp_gt_u64 {mask}, {CAPACITY}, {slot}
        v_mov_b32 {entry[2]}, SITE
        v_mov_b32 {entry[3]}, {number}
        s_mov_{lanes}, {mask}
        {space}_store_dwordx4 {where}, {entry}{off}
    """
    return lambda _, offset: lines.replace("SITE", str(offset))


def instrument(kernel: unkern.Kernel) -> int:
    accesses = {
        one: one.offset
        for one in kernel.instructions
        if (memory := one.memory) and memory.space in ("global", "generic")
    }
    kernel.add_global("address_count", 8)
    kernel.add_global("address_trace", CAPACITY * RECORD.size)
    address = kernel.new_register("v" if is_amd(kernel) else "R", 2)
    record = (amd if is_amd(kernel) else nvidia)(kernel, address, kernel.id.partition(".")[2])
    count = 0
    for access, offset in accesses.items():
        if lines := access.address_lines(address):
            kernel.insert(access, lines + record(access, offset))
            count += 1
    return count


if __name__ == "__main__":
    run(instrument, "accesses", __doc__)
