"""What a pass can ask before an edit, and proofs of random edits against their results."""

import random
from array import array
from collections import Counter

import unkern
from edits import ProofCase, listing

from support import FIXTURES, first

SUMS = FIXTURES / "built/gpu.fatbin"


def kernel_of(arch, lines):
    return unkern.load(unkern.assemble(listing(arch, lines))).kernel()


class CanMove(ProofCase):
    def assert_answers(self, arch, lines, answers):
        """That `can_move` gives each answer, and that the proof of the move agrees."""
        for (moved, before), answer in answers.items():
            with self.subTest(moved=moved, before=before):
                kernel = kernel_of(arch, lines)
                text = str(kernel)
                self.assertEqual(first(kernel, moved).can_move(first(kernel, before)), answer)
                self.assertEqual(str(kernel), text)
                kernel.move(first(kernel, moved), first(kernel, before))
                kernel.reschedule()
                self.assertEqual(kernel.prove().proved, answer)

    def test_within_a_block(self):
        lines = """
            FMUL R8, R4, R5
            STS [R0], R6
            BAR.SYNC.DEFER_BLOCKING 0x0
            LDS R9, [R7]
            FADD R4, R8, R9
        """
        answers = {
            ("FMUL", "FADD"): True,
            ("FMUL", "STG"): False,
            ("FMUL", "LDG"): False,
            ("STS", "FMUL"): True,
            ("STS", "LDS"): False,
            ("LDS", "BAR"): False,
            ("FADD", "LDS"): False,
        }
        self.assert_answers("sm_90", lines, answers)

    def test_to_another_block(self):
        lines = """
            ISETP.LT.AND P0, PT, R0, 0x8, PT
            @P0 BRA join
            FMUL R8, R5, R6
            FADD R4, R4, R8
            STS [R0], R7
            join:
        """
        answers = {("FMUL", "ISETP"): True, ("FADD", "ISETP"): False, ("STS", "ISETP"): False}
        self.assert_answers("sm_90", lines, answers)

    def test_on_amd(self):
        lines = """
            v_cmp_lt_u32 vcc, v5, v6
            s_and_saveexec_b64 s[8:9], vcc
            s_cbranch_execz join
            v_mul_lo_u32 v8, v5, v6
            v_not_b32 v7, v7
            v_add_u32 v4, v4, v8
            join:
            s_or_b64 exec, exec, s[8:9]
        """
        answers = {
            ("v_not_b32_e32", "v_mul_lo_u32"): True,
            ("v_add_u32_e32", "v_mul_lo_u32"): False,
            ("v_mul_lo_u32", "s_and_saveexec_b64"): True,
            ("v_not_b32_e32", "s_and_saveexec_b64"): False,
        }
        self.assert_answers("gfx90a", lines, answers)

    def test_an_instruction_of_another_kernel_is_an_error(self):
        one, other = unkern.load(SUMS).kernels(["sums", "jumps"], arch="sm_90")
        with self.assertRaisesRegex(unkern.Error, "another kernel"):
            one.instructions[1].can_move(other.instructions[0])


class Dependences(ProofCase):
    def test_each_kind(self):
        lines = """
            FMUL R8, R4, R5
            FADD R10, R8, R6
            I2F R4, R0
            MOV R9, RZ
            STS [R0], R6
            LDS R9, [R7]
            BAR.SYNC.DEFER_BLOCKING 0x0
        """
        kernel = kernel_of("sm_90", lines)
        found = {
            (one.earlier.mnemonic, one.later.mnemonic): (one.kind, one.register)
            for one in kernel.dependences(kernel.blocks[0])
        }
        self.assertEqual(found["FMUL", "FADD"], ("read-after-write", "R8"))
        self.assertEqual(found["FMUL", "I2F"], ("write-after-read", "R4"))
        self.assertEqual(found["MOV", "LDS"], ("write-after-write", "R9"))
        self.assertEqual(found["STS", "LDS"], ("memory", ""))
        self.assertEqual(found["LDS", "BAR"], ("order", ""))
        self.assertNotIn(("FMUL", "STS"), found)

    def test_any_order_that_keeps_them_is_proved(self):
        chance = random.Random(17)
        for file, name, arch in [
            (SUMS, "sums", "sm_90"),
            (FIXTURES / "older/sm_50.cubin", "sums", "sm_50"),
            (FIXTURES / "amd/gfx803.co", "scale", "gfx803"),
        ]:
            with self.subTest(arch):
                kernel = unkern.load(file).kernel(name, arch=arch)
                old_order = list(kernel.instructions)
                for index in range(len(kernel.blocks)):
                    shuffle(kernel, kernel.blocks[index], chance)
                kernel.reschedule()
                self.assertNotEqual(list(kernel.instructions), old_order)
                self.assert_proved(kernel.prove())


def shuffle(kernel, block, chance):
    """Gives all but the block's last instruction a random order that keeps the dependences."""
    *waiting, _ = (ins for ins in kernel.instructions if block.start <= ins.offset < block.end)
    edges = [(one.earlier, one.later) for one in kernel.dependences(block)]
    while waiting:
        blocked = {later for earlier, later in edges if earlier in waiting}
        chosen = chance.choice([ins for ins in waiting if ins not in blocked])
        if chosen != waiting[0]:
            kernel.move(chosen, waiting[0])
        waiting.remove(chosen)


class Rescheduling(ProofCase):
    def test_a_reuse_flag_goes_if_a_move_has_made_it_stale(self):
        lines = """
            [B012345:R-:W-:-:S01] FMUL R8, R5.reuse, R6
            [B------:R-:W-:-:S06] FADD R9, R5, R7
            [B------:R-:W-:-:S06] MOV R5, R8
            [B------:R-:W-:-:S06] FFMA R4, R5, R9, R4
        """
        kernel = kernel_of("sm_90", lines)
        kernel.reschedule()
        self.assertIn(".reuse", first(kernel, "FMUL").text)
        kernel.move(first(kernel, "FADD"), first(kernel, "FMUL"))
        self.assertIn(".reuse", str(kernel))
        kernel.reschedule()
        self.assertNotIn(".reuse", str(kernel))
        self.assertEqual(kernel.findings, [])
        self.assert_proved(kernel.prove())

    def test_a_flush_waits_for_the_command_before_it(self):
        kernel = kernel_of("sm_90a", "UTMACCTL.IV [UR4]\nUTMACMDFLUSH\nFADD R4, R4, R5")
        kernel.reschedule()
        command = first(kernel, "UTMACCTL")
        for ins in command, kernel.instructions[command.index + 1]:
            with self.subTest(ins.mnemonic):
                signals = {ins.control.read_barrier, ins.control.write_barrier} - {None}
                awaited = kernel.instructions[ins.index + 1].control.wait_mask
                self.assertTrue(any(awaited >> scoreboard & 1 for scoreboard in signals), kernel)


def mutate(kernel, chance):
    """Makes one random edit, which may or may not change what `sums` computes."""
    code = kernel.instructions[: first(kernel, "EXIT").index]
    ins = chance.choice(code)
    match chance.choice(["move", "move", "remove", "guard", "register", "swap"]):
        case "move":
            kernel.move(ins, chance.choice(code[max(ins.index - 4, 0) : ins.index + 5]))
        case "remove":
            kernel.remove(ins)
        case "guard":
            ins.guard = chance.choice([None, "P0", "!P0", "P1", "!P1"])
        case "register":
            ins.operands[chance.randrange(len(ins.operands))] = f"R{chance.randrange(14)}"
        case "swap":
            ins.operands = [*ins.operands[:1], *ins.operands[2:0:-1], *ins.operands[3:]]
    kernel.reschedule()


def result_of(kernel):
    """What it makes of 64 words, or the kind of its fault."""
    data = array("I", [index * 2654435761 % 2**32 for index in range(1, 65)])
    try:
        kernel.launch(1, 64, [data], races=True, threads=1)
    except unkern.KernelFault as fault:
        return fault.kind
    return data


class Mutants(ProofCase):
    """Of a kernel with shared memory, a barrier, a loop in which threads part, and a shuffle."""

    def test_each_that_is_proved_gives_the_same_result(self):
        """The others are not launched, since one may loop for ever."""
        cubin = unkern.assemble(unkern.disassemble(SUMS, name="sums", arch="sm_90"))
        expected = result_of(unkern.load(cubin).kernel())
        self.assertIsInstance(expected, array)
        verdicts = Counter()
        for seed in range(120):
            kernel = unkern.load(cubin).kernel()
            try:
                mutate(kernel, random.Random(seed))
            except unkern.Error:
                continue  # There is no such instruction.
            is_proved = kernel.prove().proved
            verdicts[is_proved] += 1
            if is_proved:
                self.assertEqual(result_of(kernel), expected, f"seed {seed}:\n{kernel}")
        self.assertGreater(verdicts[True], 15)
        self.assertGreater(verdicts[False], 40)
