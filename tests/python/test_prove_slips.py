"""Edits that look harmless and are not. edits.py explains how they are written."""

import unkern
from edits import ProofCase, listing, prove, versions, with_nop


class Values(ProofCase):
    def test_the_order_of_operands_matters_to_a_maximum_of_doubles(self):
        edit = """
          - DSETP.{which}.AND P0, P1, R4, R6, PT
          + DSETP.{which}.AND P0, P1, R6, R4, PT // blamed
            SEL R4, R4, R6, P0
        """
        for which in ["MAX", "MIN"]:
            with self.subTest(which):
                self.assert_slip("sm_90", edit.format(which=which), "another value")

    def test_a_comparison_is_commuted_but_not_mirrored(self):
        edit = """
          - ISETP.LT.AND P0, PT, R5, R6, PT
          + ISETP.LT.AND P0, PT, R6, R5, PT // blamed
            SEL R4, R4, R7, P0
        """
        for arch in ["sm_35", "sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_slip(arch, edit, "another value")

    def test_a_merging_write_keeps_half_of_the_register(self):
        edit = """
          - MOV R4, 0x1
          + MOV R4, 0x2
            {write}
        """
        for write in [
            "HADD2.MRG_H0 R4, R5, R6",
            "HMUL2.MRG_H1 R4, R5, R6",
            "HFMA2.MRG_H1 R4, R5, R6, R7",
        ]:
            with self.subTest(write):
                self.assert_slip("sm_60", edit.format(write=write), "R4")

    def test_a_masked_move_leaves_some_lanes(self):
        edit = """
          - MOV R4, 0x1
          + MOV R4, 0x2
            {move}
        """
        for arch, move in [
            ("sm_90", "MOV R4, R5, 0x3"),
            ("sm_50", "MOV R4, R5, 0x3"),
            ("sm_50", "MOV32I R4, 0x5, 0x3"),
        ]:
            with self.subTest(move):
                self.assert_slip(arch, edit.format(move=move), "R4")

    def test_a_constant_of_a_mixed_product_is_a_half(self):
        edit = """
            s_mov_b32 s8, 1.0
          - v_fma_mix_f32 v4, 1.0, v5, v6 op_sel_hi:[1,0,0]
          + v_fma_mix_f32 v4, s8, v5, v6 op_sel_hi:[1,0,0] // blamed
        """
        self.assert_slip("gfx90a", edit, "another value")

    def test_a_write_moves_to_where_more_lanes_run(self):
        edit = """
            v_cmp_lt_u32 vcc, v5, v6
            s_and_saveexec_b64 s[8:9], vcc
          - v_mov_b32 v4, v7
            s_or_b64 exec, exec, s[8:9]
          + v_mov_b32 v4, v7
        """
        self.assert_slip("gfx90a", edit, "another value")

    def test_a_dead_read_of_a_bank_that_may_not_be_bound(self):
        edit = """
          + {read}
        """
        for arch, read in [
            ("sm_90", "LDC R8, c[0x5][0x100]"),
            ("sm_50", "IADD3 R8, R4, c[0x5][0x100], RZ"),
        ]:
            with self.subTest(read):
                self.assert_slip(arch, edit.format(read=read), "bank 5")


class Memory(ProofCase):
    def test_a_uniform_register_in_an_address_is_not_the_zero_register(self):
        edit = """
            UMOV UR6, 0x10
            SHF.L.U32 R9, R0, 0x6, RZ
          - STS [{base}UR6+0x10], R4
            LDS R5, [{base}URZ+0x20] // blamed
          + STS [{base}UR6+0x10], R4 // blamed
        """
        for base in ["", "R9+"]:
            with self.subTest(base):
                self.assert_slip("sm_90", edit.format(base=base), "same bytes")

    def test_a_load_sinks_into_one_arm_and_the_other_stores(self):
        """Each thread loads its neighbour's word, and the neighbour's arm may run first."""
        edit = """
            SHF.L.U32 R9, R0, 0x2, RZ
            STS [R9], R4
            LOP3.LUT R10, R9, 0x4, RZ, 0x3c, !PT
            LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT
          - LDS R8, [R10]
            BSSY B0, after
            @P0 BRA other
            STS [R9], R5
            BRA join
            other:
          + LDS R8, [R10] // blamed
            MOV R4, R8
            join:
            BSYNC B0
            after:
        """
        self.assert_slip("sm_90", edit, "same bytes")

    def test_a_load_sinks_into_the_arm_before_the_one_that_stores(self):
        edit = """
            SHF.L.U32 R9, R0, 0x2, RZ
            STS [R9], R4
            LOP3.LUT R10, R9, 0x4, RZ, 0x3c, !PT
            LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT
          - LDS R8, [R10]
            BSSY B0, after
            @P0 BRA other
          + LDS R8, [R10] // blamed
            MOV R4, R8
            BRA join
            other:
            STS [R9], R5
            join:
            BSYNC B0
            after:
        """
        self.assert_slip("sm_90", edit, "same bytes")

    def test_a_load_is_hoisted_out_of_a_loop_that_polls(self):
        edit = """
          - again:
            LDG.E R8, desc[UR4][R2.64] // blamed
          + again:
            ISETP.EQ.AND P0, PT, R8, RZ, PT
            @P0 BRA again
        """
        self.assert_slip("sm_90", edit, "LDG")

    def test_a_carry_makes_an_address_differ_between_lanes(self):
        """Lane 0 reads what lane 1 writes."""
        edit = """
            s_mov_b64 vcc, 2
            v_mov_b32 v9, 0
            s_nop 3
            v_addc_co_u32 v8, vcc, 0, v9, vcc
            v_lshlrev_b32 v8, 2, v8
          - ds_write_b32 v8, v4
            ds_read_b32 v5, v8 offset:4 // blamed
          + ds_write_b32 v8, v4 // blamed
            s_waitcnt lgkmcnt(0)
        """
        self.assert_slip("gfx90a", edit, "same bytes")

    def test_the_second_half_of_a_pair_makes_an_address_differ_between_lanes(self):
        edit = """
            s_mov_b32 vcc_lo, 2
            v_mov_b32 v9, 4
            v_mov_b32 v10, 0
            v_dual_mov_b32 v11, v10 :: v_dual_cndmask_b32 v8, 0, v9
          - ds_store_b32 v8, v4
            ds_load_b32 v5, v8 offset:4 // blamed
          + ds_store_b32 v8, v4 // blamed
            s_waitcnt lgkmcnt(0)
        """
        self.assert_slip("gfx1100", edit, "same bytes")

    def test_a_spill_must_be_aligned(self):
        edit = """
          + .frame {size}
          + LDC R1, c[0x0][0x28]
          + IADD3 R1, R1, -{size}, RZ
          + STL.128 [R1], R4 // blamed
          + LDL.128 R4, [R1]
        """
        self.assert_harmless("sm_90", edit.format(size=32))
        self.assert_slip("sm_90", edit.format(size=20), "STL")

    def test_the_bytes_above_the_frame_belong_to_a_dynamic_stack(self):
        edit = """
            .amdhsa_enable_private_segment 1
            .amdhsa_uses_dynamic_stack {is_dynamic}
          - .amdhsa_private_segment_fixed_size 16
          + .amdhsa_private_segment_fixed_size 32
            v_and_b32 v8, 28, v6
          + scratch_store_dword off, v5, off offset:16 // blamed
            scratch_store_dword v8, v4, off
          + scratch_load_dword v5, off, off offset:16
            s_waitcnt vmcnt(0)
        """
        self.assert_harmless("gfx942", edit.format(is_dynamic=0))
        self.assert_slip("gfx942", edit.format(is_dynamic=1), "scratch_store")


class Waits(ProofCase):
    """No register is read too early in these: the waits order memory."""

    def test_an_acquire_is_not_awaited_before_the_cache_is_invalidated(self):
        edit = """
            [B012345:R-:W0:-:S06] LDG.E.STRONG.GPU R8, desc[UR4][R2.64+0x400]
          - [B0-----:R-:W-:-:S06] CCTL.IVALL
          + [B------:R-:W-:-:S06] CCTL.IVALL // blamed
            [B------:R-:W1:-:S06] LDG.E R5, desc[UR4][R2.64+0x800]
            [B01----:R-:W-:-:S06] ISETP.NE.AND P0, PT, R8, RZ, PT
            SEL R5, R5, RZ, P0
        """
        self.assert_slip("sm_90", edit, "wait")

    def test_a_copy_is_not_awaited_in_a_later_block(self):
        edit = """
            SHF.L.U32 R9, R0, 0x4, RZ
            LDGSTS.E [R9], desc[UR4][R2.64]
            [B------:R-:W5:-:S06] LDGDEPBAR
            ISETP.EQ.AND P0, PT, R4, RZ, PT
            @P0 EXIT
          - [B012345:R-:W0:-:S06] LDS R5, [R9]
          + [B01234-:R-:W0:-:S06] LDS R5, [R9] // blamed
            [B0-----:R-:W-:-:S06] NOP
        """
        self.assert_slip("sm_90", edit, "wait")

    def test_shared_memory_is_read_before_an_acquire_is_done(self):
        edit = """
            global_load_dword v8, v0, s[2:3] offset:1024 sc0
          - s_waitcnt vmcnt(0)
            ds_read_b32 v5, v0 // blamed
            s_waitcnt vmcnt(0) lgkmcnt(0)
            v_and_b32 v5, v5, v8
        """
        self.assert_slip("gfx942", edit, "wait")

    def test_a_scalar_load_overtakes_a_vector_store(self):
        edit = """
            global_store_dword v0, v5, s[2:3]
          - s_waitcnt vmcnt(0)
            s_load_dword s8, s[2:3], 0x0
            s_waitcnt lgkmcnt(0)
            v_mov_b32 v4, s8
        """
        self.assert_slip("gfx90a", edit, "wait")

    def test_a_vector_store_overtakes_a_scalar_load(self):
        edit = """
            s_load_dword s8, s[2:3], 0x0
          - s_waitcnt lgkmcnt(0)
            global_store_dword v0, v5, s[2:3] // blamed
            s_waitcnt lgkmcnt(0)
            v_mov_b32 v4, s8
        """
        self.assert_slip("gfx90a", edit, "wait")

    def test_a_scalar_load_overtakes_the_invalidation_of_its_cache(self):
        edit = """
            s_dcache_inv
          - s_waitcnt lgkmcnt(0)
            s_load_dword s8, s[2:3], 0x0
            s_waitcnt lgkmcnt(0)
            v_mov_b32 v4, s8
        """
        self.assert_slip("gfx90a", edit, "wait")


class Hazards(ProofCase):
    """The instructions compute the same, but `check` has a new finding."""

    def test_a_stall_is_too_short(self):
        edit = """
          - [B012345:R-:W-:-:S06] FMUL R8, R4, R5
          + [B012345:R-:W-:-:S01] FMUL R8, R4, R5
            [B------:R-:W-:-:S06] FADD R4, R8, R6 // blamed
        """
        for arch in ["sm_50", "sm_90"]:
            with self.subTest(arch):
                self.assert_slip(arch, edit, "R8")

    def test_a_load_is_not_awaited(self):
        edit = """
            ds_read_b32 v8, v0
          - s_waitcnt lgkmcnt(0)
            v_add_f32 v4, v4, v8 // blamed
        """
        self.assert_slip("gfx90a", edit, "v8")


class RegistersOfTheWarp(ProofCase):
    def test_a_dead_write_clobbers_the_uniform_register_of_the_other_arm(self):
        edit = """
            {test}
            UMOV UR6, 0x1
            BSSY B0, after
            @P0 BRA other
          + UMOV UR6, 0x2 // blamed
            IADD3 R4, R4, 0x1, RZ
            BRA join
            other:
            IADD3 R4, R4, UR6, RZ
            join:
            BSYNC B0
            after:
        """
        for test in ["LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT", "ISETP.LT.AND P0, PT, R0, 0x8, PT"]:
            with self.subTest(test):
                self.assert_slip("sm_90", edit.format(test=test), "UR6")

    def test_it_does_so_too_if_the_arms_never_join(self):
        edit = """
            LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT
            UMOV UR6, 0x1
            @P0 BRA other
          + UMOV UR6, 0x2 // blamed
            STG.E desc[UR4][R2.64], R5
            EXIT
            other:
            IADD3 R4, R4, UR6, RZ
        """
        self.assert_slip("sm_90", edit, "UR6")

    def test_nested_branches_need_two_convergence_barriers(self):
        edit = """
            LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT
            BSSY B0, after
            @P0 BRA join
            ISETP.LT.AND P1, PT, R0, 0x8, PT
          - BSSY B1, inner_after
          + BSSY {barrier}, inner_after
            @P1 BRA inner_join
            IADD3 R4, R4, 0x1, RZ
            inner_join:
          - BSYNC B1
          + BSYNC {barrier}
            inner_after:
            NOP
            join:
            BSYNC B0
            after:
            VOTE.ANY R5, PT, PT
        """
        self.assert_harmless("sm_90", edit.format(barrier="B2"))
        self.assert_slip("sm_90", edit.format(barrier="B0"), "B0")

    def test_two_arms_cannot_share_a_convergence_barrier(self):
        edit = """
            LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT
            ISETP.LT.AND P1, PT, R0, 0x8, PT
            BSSY B0, after
            @P0 BRA other
            BSSY B1, first_after
            @P1 BRA first_join
            IADD3 R4, R4, 0x1, RZ
            first_join:
            BSYNC B1
            first_after:
            BRA join
            other:
          - BSSY B2, second_after
          + BSSY {barrier}, second_after
            @P1 BRA second_join
            IADD3 R4, R4, 0x2, RZ
            second_join:
          - BSYNC B2
          + BSYNC {barrier}
            second_after:
            NOP
            join:
            BSYNC B0
            after:
        """
        self.assert_harmless("sm_90", edit.format(barrier="B3"))
        self.assert_slip("sm_90", edit.format(barrier="B1"), "B1")


class StateOfTheWave(ProofCase):
    def assert_not_followed(self, arch, edit, harmless):
        """No kernel with such an instruction is proved, so `harmless` takes its place for that."""
        self.assert_unproved(prove(*versions(arch, edit)), "state of the wave")
        for old, new in harmless.items():
            edit = edit.replace(old, new)
        self.assert_harmless(arch, edit)

    def test_the_status_holds_scc(self):
        edit = """
          - s_getreg_b32 s8, hwreg(HW_REG_STATUS)
            s_cmp_eq_u32 s2, 0
          + s_getreg_b32 s8, hwreg(HW_REG_STATUS)
            v_mov_b32 v4, s8
        """
        self.assert_not_followed("gfx90a", edit, {"STATUS": "HW_ID"})

    def test_a_dead_instruction_leaves_its_exceptions(self):
        edit = """
          - v_rcp_f32 v8, v4
            s_nop 7
            s_getreg_b32 s8, hwreg(HW_REG_TRAPSTS)
            v_mov_b32 v4, s8
        """
        self.assert_not_followed("gfx90a", edit, {"TRAPSTS": "HW_ID"})

    def test_a_bit_of_the_mode_skips_vector_instructions(self):
        edit = """
            s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 1
            s_nop 3
          + v_mov_b32 v4, v5
            s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 0
            s_nop 3
          - v_mov_b32 v4, v5
        """
        self.assert_not_followed("gfx90a", edit, {"MODE, 28": "MODE, 0"})

    def test_a_value_is_kept_in_a_register_that_is_given_back(self):
        edit = """
          - v_mov_b32 v8, v5
          + v_mov_b32 v60, v5
            s_alloc_vgpr 16
          - v_mov_b32 v4, v8
          + v_mov_b32 v4, v60
        """
        self.assert_not_followed("gfx1200", edit, {"s_alloc_vgpr 16": "s_nop 0"})

    def test_a_call_may_change_exec(self):
        edit = """
            s_swappc_b64 s[30:31], s[2:3]
            v_cmp_eq_u32 vcc, v4, v5
            s_and_saveexec_b64 s[8:9], vcc
          - v_mov_b32 v4, v5
            s_or_b64 exec, exec, s[8:9]
          + v_mov_b32 v4, v5
        """
        self.assert_slip("gfx90a", edit, "another value")


class Descriptors(ProofCase):
    def test_the_metadata_must_agree(self):
        argument = ".args:\n  - {{.offset: 0, .size: 8, .value_kind: hidden_global_offset_{}}}"
        for pattern, field, old, new in [
            ("parameters", argument, "x", "y"),
            ("size of block", ".max_flat_workgroup_size: {}", 1024, 64),
            ("size of block", ".reqd_workgroup_size: [{}, 1, 1]", 128, 64),
        ]:
            text = f"{listing('gfx90a')}.amdgpu_metadata\n{field}\n.end_amdgpu_metadata\n"
            with self.subTest(field):
                self.assert_proved(prove(text.format(old), with_nop(text.format(old))))
                self.assert_unproved(prove(text.format(old), text.format(new)), pattern)

    def test_a_binary_uses_a_register_that_it_does_not_ask_for(self):
        """The assembler would raise the counts, so these edits are made in the bytes."""
        for line, old, spare, beyond in [
            ("v_mov_b32 {}, 1", "v8", "v9", "v100"),
            ("v_mov_b32 {}, 1", "v8", "v31", "v32"),  # v32 is a0
            ("s_mov_b32 {}, 1", "s8", "s9", "s90"),
            ("v_accvgpr_write_b32 {}, v4", "a0", "a31", "a32"),
        ]:
            before = unkern.assemble(listing("gfx90a", line.format(old)))
            word, harmless, slip = (
                unkern.assemble_raw(line.format(name), "gfx90a") for name in (old, spare, beyond)
            )
            with self.subTest(beyond):
                self.assertEqual(before.count(word), 1)
                self.assert_proved(prove(before, before.replace(word, harmless)))
                self.assert_unproved(prove(before, before.replace(word, slip)), "descriptor")

    def test_vcc_is_the_last_of_the_sgprs_that_a_binary_asks_for(self):
        lines = """
            .amdhsa_reserve_vcc 0
            .amdhsa_reserve_flat_scratch 0
            s_mov_b32 s47, 1
            s_mov_b32 s8, 2
        """
        before = unkern.assemble(listing("gfx90a", lines).replace("gfx90a", "gfx90a:xnack-"))
        word, harmless, slip = (
            unkern.assemble_raw(f"s_mov_b32 {name}, 2", "gfx90a") for name in ("s8", "s9", "vcc_lo")
        )
        self.assert_proved(prove(before, before.replace(word, harmless)))
        self.assert_unproved(prove(before, before.replace(word, slip)), "descriptor")
