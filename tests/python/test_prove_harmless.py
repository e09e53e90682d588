"""The kinds of edit that `prove` sees through. edits.py explains how they are written."""

import unkern
from edits import ProofCase

from support import SAMPLES, nop


class Nvidia(ProofCase):
    def test_other_control_codes(self):
        edit = """
          - [B012345:R-:W0:-:S02] LDS R8, [R0]
          - [B0-----:R-:W-:-:S06] FADD R4, R4, R8
          + [B012345:R-:W3:-:S05] LDS R8, [R0]
          + [B---3--:R-:W-:Y:S13] FADD R4, R4, R8
        """
        for arch in ["sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_other_registers(self):
        edit = """
          - FMUL R8, R4, R5
          - FSETP.LT.AND P0, PT, R8, R7, PT
          - @P0 FADD R4, R8, R6
          + FMUL R21, R4, R5
          + FSETP.LT.AND P3, PT, R21, R7, PT
          + @P3 FADD R4, R21, R6
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_another_uniform_register(self):
        edit = """
          - UMOV UR6, 0x5
          - IADD3 R4, R4, UR6, RZ
          + UMOV UR9, 0x5
          + IADD3 R4, R4, UR9, RZ
        """
        self.assert_harmless("sm_90", edit)

    def test_another_order_within_a_block(self):
        edit = """
          - FMUL R8, R4, R5
            LDS R9, [R0]
            FADD R6, R6, R7
          + FMUL R8, R4, R5
            FFMA R4, R8, R9, R6
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_load_passes_a_store_to_other_memory(self):
        edit = """
          + LDL R5, [R6]
            STS [R0], R4
          - LDL R5, [R6]
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_load_passes_a_store_to_other_bytes(self):
        edit = """
          + LDS R5, [0x14]
            STS [0x10], R4
          - LDS R5, [0x14]
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_product_is_hoisted_out_of_a_loop(self):
        edit = """
          + FMUL R9, R5, R6
            again:
          - FMUL R9, R5, R6
            FADD R4, R4, R9
            FSETP.LT.AND P0, PT, R4, R7, PT
            @P0 BRA again
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_product_is_sunk_into_the_arm_that_uses_it(self):
        edit = """
            ISETP.LT.AND P0, PT, R0, 0x8, PT
          - FMUL R9, R5, R6
            @P0 BRA join
          + FMUL R9, R5, R6
            FADD R4, R4, R9
            join:
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_commuted_operands(self):
        edit = """
          - FFMA R4, R5, R6, R7
          - FADD R5, R4, R7
          + FFMA R4, R6, R5, R7
          + FADD R5, R7, R4
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_mirrored_comparison(self):
        edit = """
          - ISETP.LT.AND P0, PT, R5, R6, PT
          + ISETP.GT.AND P0, PT, R6, R5, PT
            SEL R4, R4, R7, P0
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_another_instruction_for_a_sum(self):
        for other in ["IMAD.IADD R4, R5, 0x1, R6", "IMAD.IADD R4, R6, 0x1, R5"]:
            with self.subTest(other):
                self.assert_harmless("sm_90", f"- IADD3 R4, R5, R6, RZ\n+ {other}")
        for other in ["IMAD R4, R5, 0x3, R6", "IMAD R4, R5, 0x1, -R6", "LEA R4, R5, R6, 0x1"]:
            with self.subTest(other):
                self.assert_slip("sm_90", f"- IADD3 R4, R5, R6, RZ\n+ {other}", "another value")

    def test_commuted_operands_before_volta(self):
        edit = "- {0} R4, R5, R6{1}\n+ {0} R4, R6, R5{1}"
        self.assert_harmless("sm_50", edit.format("IMNMX", ", PT"))
        self.assert_harmless("sm_50", edit.format("LOP.XOR", ""))
        self.assert_slip("sm_50", edit.format("LOP.PASS_B", ""), "order of these operands")

    def test_copies(self):
        edit = """
          - FMUL R4, R5, R6
          + MOV R8, R5
          + FMUL R9, R8, R6
          + MOV R4, R9
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_spill(self):
        edit = """
          + .frame 16
          + LDC R1, c[0x0][0x28]
          + IADD3 R1, R1, -0x10, RZ
          + STL [R1], R4
          + MOV R4, RZ
            BAR.SYNC.DEFER_BLOCKING 0x0
          + LDL R4, [R1]
        """
        self.assert_harmless("sm_90", edit)

    def test_a_spill_before_volta(self):
        edit = """
          + .frame 16
          + MOV R1, c[0x0][{top}]
          + IADD32I R1, R1, -0x10
          + STL [R1], R4
          + MOV R4, RZ
          + LDL R4, [R1]
        """
        for arch, top in [("sm_35", "0x44"), ("sm_50", "0x20")]:
            with self.subTest(top):
                self.assert_harmless(arch, edit.format(top=top))

    def test_dead_code_comes_and_goes(self):
        edit = """
          - FMUL R8, R4, R5
            FADD R4, R4, R6
          + FFMA R9, R4, R5, R6
          + ISETP.LT.AND P1, PT, R9, R0, PT
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_value_is_computed_once_and_not_twice(self):
        edit = """
            FMUL R8, R4, R5
            FADD R6, R6, R8
          - FMUL R9, R4, R5
          - FADD R7, R7, R9
          + FADD R7, R7, R8
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_the_arms_change_places(self):
        edit = """
            ISETP.LT.AND P0, PT, R0, 0x8, PT
          - @P0 BRA other
          - FADD R4, R4, R5
          + @!P0 BRA other
          + FMUL R4, R4, R6
            BRA join
            other:
          - FMUL R4, R4, R6
          + FADD R4, R4, R5
            join:
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_block_is_split_and_its_parts_are_moved(self):
        edit = """
          + BRA first
          + second:
          + FMUL R4, R4, R6
          + BRA last
          + first:
            FADD R4, R4, R5
          - FMUL R4, R4, R6
          + BRA second
          + last:
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)


class Amd(ProofCase):
    def test_other_waits_and_nops(self):
        edit = """
            ds_read_b32 v8, v0
          - s_waitcnt lgkmcnt(0)
            v_mul_f32 v5, v5, v6
          + s_nop 3
          + s_waitcnt vmcnt(0) lgkmcnt(0)
            v_add_f32 v4, v4, v8
        """
        for arch in ["gfx90a", "gfx1100"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_other_registers(self):
        edit = """
          - s_mov_b32 s8, 5
          - v_mul_f32 v8, s8, v5
          - v_add_f32 v4, v8, v6
          + s_mov_b32 s21, 5
          + v_mul_f32 v21, s21, v5
          + v_add_f32 v4, v21, v6
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_another_encoding(self):
        edit = """
          - v_add_f32_e32 v4, v5, v6
          + v_add_f32_e64 v4, v5, v6
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_another_order_within_a_block(self):
        edit = """
          - v_mul_f32 v8, v4, v5
            s_mov_b32 s8, 5
            v_add_f32 v6, s8, v7
          + v_mul_f32 v8, v4, v5
            v_sub_f32 v4, v8, v6
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_product_is_hoisted_out_of_a_loop(self):
        edit = """
            s_mov_b32 s8, 0
          + v_mul_f32 v9, v5, v6
            again:
          - v_mul_f32 v9, v5, v6
            v_add_f32 v4, v4, v9
            s_add_u32 s8, s8, 1
            s_cmp_lt_u32 s8, 10
            s_cbranch_scc1 again
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_product_is_hoisted_to_where_more_lanes_run(self):
        edit = """
          + v_mul_lo_u32 v8, v5, v6
            v_cmp_lt_u32 vcc, v5, v6
            s_and_saveexec_b64 s[8:9], vcc
            s_cbranch_execz join
          - v_mul_lo_u32 v8, v5, v6
            v_add_u32 v4, v4, v8
            join:
            s_or_b64 exec, exec, s[8:9]
        """
        self.assert_harmless("gfx90a", edit)

    def test_commuted_operands(self):
        edit = """
          - v_and_b32 v4, v5, v6
          - v_mul_lo_u32 v5, v4, v7
          + v_and_b32 v4, v6, v5
          + v_mul_lo_u32 v5, v7, v4
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_mirrored_comparison_and_difference(self):
        edit = """
          - v_cmp_lt_u32 vcc, v5, v6
          - v_sub_u32 v4, v5, v6
          + {} vcc, v6, v5
          + {} v4, v6, v5
            v_cndmask_b32 v4, v4, v7, vcc
        """
        self.assert_harmless("gfx90a", edit.format("v_cmp_gt_u32", "v_subrev_u32"))
        self.assert_slip("gfx90a", edit.format("v_cmp_lt_u32", "v_subrev_u32"), "another value")
        self.assert_slip("gfx90a", edit.format("v_cmp_gt_u32", "v_sub_u32"), "another value")

    def test_a_wait_for_a_flag_comes_earlier(self):
        edit = """
            global_load_dword v8, v7, s[2:3] glc
          + s_waitcnt vmcnt(0)
            ds_write_b32 v0, v5
          - s_waitcnt vmcnt(0)
            v_add_u32 v4, v4, v8
        """
        self.assert_harmless("gfx90a", edit)

    def test_a_load_passes_a_wait_that_only_stores_need(self):
        edit = """
            s_load_dword s8, s[2:3], 0x0
          - global_load_dword v8, v7, s[2:3]
            s_waitcnt lgkmcnt(0)
          + global_load_dword v8, v7, s[2:3]
            s_waitcnt vmcnt(0)
            v_add_u32 v4, s8, v8
        """
        self.assert_harmless("gfx90a", edit)

    def test_copies(self):
        edit = """
          - v_mul_f32 v4, v5, v6
          + v_mov_b32 v8, v5
          + v_mul_f32 v9, v8, v6
          + v_mov_b32 v4, v9
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_spill_to_scratch(self):
        edit = """
          + .amdhsa_private_segment_fixed_size 16
          + .amdhsa_enable_private_segment 1
          + scratch_store_dword off, v4, off
          + s_nop 3
          + v_mov_b32 v4, 0
          + scratch_load_dword v4, off, off
          + s_waitcnt vmcnt(0)
        """
        self.assert_harmless("gfx942", edit)

    def test_a_spill_to_an_accumulator(self):
        edit = """
          + v_accvgpr_write_b32 a0, v4
          + v_mov_b32 v4, 0
          + s_nop 4
          + v_accvgpr_read_b32 v4, a0
        """
        self.assert_harmless("gfx90a", edit)

    def test_a_spill_to_a_lane(self):
        edit = """
          + v_writelane_b32 v9, s2, 0
          + s_mov_b32 s2, 0
          + s_nop 4
          + v_readlane_b32 s2, v9, 0
        """
        self.assert_harmless("gfx90a", edit)

    def test_dead_code_comes_and_goes(self):
        edit = """
          - v_mul_f32 v8, v4, v5
            v_add_f32 v4, v4, v6
          + s_add_u32 s8, s2, 1
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_value_is_computed_once_and_not_twice(self):
        edit = """
            v_mul_f32 v8, v4, v5
            v_add_f32 v6, v6, v8
          - v_mul_f32 v9, v4, v5
          - v_add_f32 v7, v7, v9
          + v_add_f32 v7, v7, v8
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_the_arms_change_places(self):
        edit = """
            s_cmp_eq_u32 s2, 0
          - s_cbranch_scc1 other
          - v_mov_b32 v4, 1
          + s_cbranch_scc0 other
          + v_mov_b32 v4, 2
            s_branch join
            other:
          - v_mov_b32 v4, 2
          + v_mov_b32 v4, 1
            join:
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)

    def test_a_block_is_split_and_its_parts_are_moved(self):
        edit = """
          + s_branch first
          + second:
          + v_mul_f32 v4, v4, v6
          + s_branch last
          + first:
            v_add_f32 v4, v4, v5
          - v_mul_f32 v4, v4, v6
          + s_branch second
          + last:
        """
        for arch in ["gfx90a", "gfx1100", "gfx1200"]:
            with self.subTest(arch):
                self.assert_harmless(arch, edit)


class Compiled(ProofCase):
    def test_each_kernel_is_proved_after_its_code_has_moved_and_is_rescheduled(self):
        for file in SAMPLES:
            binary = unkern.load(file)
            for kernel in binary.kernels():
                kernel.insert(0, nop(kernel))
                kernel.reschedule()
            proofs = unkern.prove(file, binary)
            self.assertEqual(len(proofs), len(binary.kernels()))
            for proof in proofs.kernels:
                with self.subTest(file=file.name, kernel=proof.id):
                    self.assert_proved(proof)
