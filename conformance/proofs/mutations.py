"""Small random edits for either vendor, which may or may not change what a kernel computes."""

import random
import re
from bisect import bisect_left
from collections.abc import Callable

import unkern
from unkern import Instruction

BARRIERS = re.compile(r"BAR|MEMBAR|WARPSYNC|BSYNC|BSSY|.*DEPBAR|s_barrier|.*exec")
MODIFIERS = {
    "sm": """FTZ SAT RZ RM RP U32 S32 X HI LT LE GT GE EQ NE NEU GEU AND OR XOR L R W U8 S8 U16 S16
        64 128 CONSTANT EF UP DOWN IDX BFLY ANY ALL MIN MAX ADD ARV NAN""",
    "gf": """clamp mul:2 glc slc sc0 nt offset:4 offset:512 offset1:3 op_sel:[1,0] op_sel:[0,0,1]
        op_sel_hi:[0,1] neg_lo:[1,0] row_mask:0x3 bank_mask:0x5 bound_ctrl:1""",
}
CLOBBERS = {
    "R": ["MOV {0}, 0x7", "IADD3 {0}, {0}, 0x1, RZ", "@P0 MOV {0}, RZ", "MOV {0}, {0}"],
    "UR": ["UMOV {0}, 0x7", "UIADD3 {0}, {0}, 0x4, URZ"],
    "P": ["ISETP.NE.AND {0}, PT, RZ, RZ, PT", "ISETP.EQ.AND {0}, PT, RZ, RZ, !{0}"],
    "UP": ["UISETP.NE.AND {0}, UPT, URZ, URZ, UPT"],
    "v": [
        *("v_mov_b32 {0}, 7", "v_mov_b32 {0}, {0}", "v_writelane_b32 {0}, 7, 3"),
        *("v_add_f16 {0}, 1.0, {0}", "v_cmp_eq_u32 vcc, 0, {0}", "v_cmp_eq_u32 vcc_lo, 0, {0}"),
    ],
    "s": [
        *("s_mov_b32 {0}, 7", "s_add_u32 {0}, {0}, 4", "s_cmp_eq_u32 {0}, 0"),
        *("s_mov_b32 {0}, exec_lo", "s_mov_b32 exec_lo, {0}", "s_mov_b32 vcc_lo, {0}"),
    ],
}
COPIES = {"R": "MOV", "UR": "UMOV", "v": "v_mov_b32", "s": "s_mov_b32"}


class Mutator:
    """Each edit raises `unkern.Error` or `IndexError` if what it has drawn is not possible."""

    def __init__(self, kernel: unkern.Kernel, chance: random.Random) -> None:
        self.kernel, self.chance = kernel, chance
        lines = list(kernel.instructions)
        offsets = [line.offset for line in lines]
        self.lines = [
            line
            for block in kernel.blocks
            if block.is_reached
            for line in lines[bisect_left(offsets, block.start) : bisect_left(offsets, block.end)]
        ]

    def pick(self, suits: Callable[[Instruction], object] = lambda _: True) -> Instruction:
        """Half of the time, a rare mnemonic is as likely as a common one."""
        lines = [line for line in self.lines if suits(line)]
        if self.chance.random() < 0.5:
            mnemonic = self.chance.choice(sorted({line.mnemonic for line in lines}))
            lines = [line for line in lines if line.mnemonic == mnemonic]
        return self.chance.choice(lines)

    def near(self, line: Instruction) -> Instruction:
        place, reach = self.lines.index(line), self.chance.choice([2, 4, 12])
        return self.chance.choice(self.lines[max(place - reach, 0) : place + reach + 1])

    def registers(self, *files: str) -> list[unkern.Register]:
        written = {register for line in self.lines for register in line.writes}
        return sorted(r for r in written if r.file in files and r.number is not None)

    def substitute(self, line: Instruction, old: str, new: str, places: slice) -> None:
        operands: list[str] = list(line.operands)
        operands[places] = [re.sub(rf"\b{old}\b", new, one) for one in operands[places]]
        line.operands = operands

    def swap_lines(self) -> None:
        first = self.pick()
        second = self.kernel.instructions[first.index + self.chance.choice([1, 1, 2, 3])]
        behind = self.kernel.instructions[second.index + 1]
        self.kernel.move(second, first)
        self.kernel.move(first, behind)

    def swap_operands(self) -> None:
        line = self.pick(lambda one: len(one.operands) > 2)
        operands: list[str] = list(line.operands)
        a, b = self.chance.sample(range(self.chance.random() < 0.9, len(operands)), 2)
        operands[a], operands[b] = operands[b], operands[a]
        line.operands = operands

    def change_register(self) -> None:
        operand = self.chance.choice([one for one in self.pick().operands if one.registers])
        names: list[str] = list(operand.registers)
        place = self.chance.randrange(len(names))
        names[place] = self.chance.choice(self.registers(operand.registers[place].file))
        operand.registers = names

    def rename_value(self) -> None:
        """A result and its readers get another register, which may be in use."""
        line = self.pick(lambda one: len(one.writes) == 1)
        old = line.writes[0]
        new, readers = self.chance.choice(self.registers(old.file)), line.consumers(old)
        self.substitute(line, old, new, slice(1))
        for reader in readers:
            self.substitute(reader, old, new, slice(bool(reader.writes), None))
            if reader.guard:
                reader.guard = re.sub(rf"\b{old}\b", new, reader.guard)

    def read_copy(self) -> None:
        """An instruction reads a copy of its source, which may be stale or overwritten."""
        line = self.pick()
        old = self.chance.choice([one for one in line.reads if one.file in COPIES])
        new = self.chance.choice([one for one in line.free_registers if one.file == old.file])
        self.substitute(line, old, new, slice(bool(line.writes), None))
        self.kernel.insert(self.near(line), f"{COPIES[old.file]} {new}, {old}")

    def change_guard(self) -> None:
        line = self.pick(lambda one: one.guard) if self.chance.random() < 0.6 else self.pick()
        names = [sign + name for name in self.registers("P", "UP") for sign in ("", "!")]
        line.guard = self.chance.choice([None, *names])

    def change_modifier(self) -> None:
        line = self.pick()
        old, pool = list(line.modifiers), MODIFIERS[self.kernel.arch[:2]].split()
        for new in self.chance.sample(pool, len(pool)):
            at = self.chance.randint(0, len(old))
            added, dropped = self.chance.choice([([new], 0), ([new], 1)] * 8 + [([], 1)])
            try:
                line.modifiers = old[:at] + added + old[at + dropped :]
            except unkern.Error:
                continue
            return

    def change_mnemonic(self) -> None:
        line = self.pick()
        alike = self.pick(
            lambda one: one.mnemonic != line.mnemonic and len(one.operands) == len(line.operands)
        )
        line.mnemonic = alike.mnemonic

    def change_constant(self) -> None:
        operands = self.pick().operands
        operand = self.chance.choice([o for o in operands if isinstance(o.value, int | float)])
        value = operand.value
        assert isinstance(value, int | float)
        steps = [value + step for step in (-16, -4, -1, 1, 2, 4, 8, 512)]
        operand.value = self.chance.choice([*steps, -value, value * 2, 0])

    def change_target(self) -> None:
        line = self.pick(lambda one: one.target)
        label = f"place_{self.chance.getrandbits(32)}"
        target = self.near(line.target or line) if self.chance.random() < 0.8 else self.pick()
        self.kernel.insert(target, f"{label}:")
        line.operands = [label if one.kind == "label" else one for one in line.operands]

    def delete(self) -> None:
        self.kernel.remove(self.pick())

    def repeat(self) -> None:
        line = self.pick()
        self.kernel.insert(self.near(line), line.text)

    def move(self, suits: Callable[[Instruction], object]) -> None:
        line = self.pick(suits)
        self.kernel.move(line, self.near(line))

    def move_load(self) -> None:
        self.move(lambda one: one.memory and one.memory.reads and one.memory.space != "constant")

    def move_store(self) -> None:
        self.move(lambda one: one.memory and one.memory.writes)

    def move_barrier(self) -> None:
        """On AMD, a line that names `exec` counts as one."""
        self.move(lambda one: BARRIERS.match(one.text if one.control is None else one.mnemonic))

    def move_between_blocks(self) -> None:
        line = self.pick()
        block = line.block
        others = [one for one in self.lines if not block.start <= one.offset < block.end]
        others.sort(key=lambda one: abs(one.offset - line.offset))
        self.kernel.move(line, self.chance.choice(others[: self.chance.choice([4, 16, 64])]))

    def clobber(self) -> None:
        file = self.chance.choice(list(CLOBBERS))
        register = self.chance.choice(self.registers(file))
        self.kernel.insert(self.pick(), self.chance.choice(CLOBBERS[file]).format(register))

    def change_control(self) -> None:
        control = self.pick().control
        match self.chance.randrange(4):
            case 0:
                control.stall = self.chance.randint(1, 6)
            case 1:
                control.wait_mask &= self.chance.getrandbits(6)
            case 2:
                control.read_barrier = self.chance.choice([None, *range(6)])
            case 3:
                control.write_barrier = self.chance.choice([None, *range(6)])


Mutation = Callable[[Mutator], None]

COMMON: dict[str, Mutation] = {
    "swapped lines": Mutator.swap_lines,
    "swapped operands": Mutator.swap_operands,
    "registers": Mutator.change_register,
    "renamed values": Mutator.rename_value,
    "copied values": Mutator.read_copy,
    "mnemonics": Mutator.change_mnemonic,
    "modifiers": Mutator.change_modifier,
    "constants": Mutator.change_constant,
    "branch targets": Mutator.change_target,
    "deleted lines": Mutator.delete,
    "repeated lines": Mutator.repeat,
    "moved loads": Mutator.move_load,
    "moved stores": Mutator.move_store,
    "moved barriers": Mutator.move_barrier,
    "moves between blocks": Mutator.move_between_blocks,
    "clobbers": Mutator.clobber,
}
NVIDIA = COMMON | {"guards": Mutator.change_guard, "control codes": Mutator.change_control}
