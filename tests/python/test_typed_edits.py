"""Edits to an instruction's parts, and questions that follow edits."""

import copy
import random

import unkern

from support import DEMO, FIXTURES, SAMPLES, Case, first, nop


def saxpy():
    binary = unkern.load(DEMO)
    return binary, binary.kernel("saxpy*", arch="sm_90")


def written(arch, lines):
    block = ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 32\n.amdhsa_next_free_sgpr 32\n"
    head = block + ".end_amdhsa_kernel\n" if arch.startswith("gfx") else ".registers 32\n"
    text = f".target {arch}\n.kernel k\n{head}{lines}"
    binary = unkern.load(unkern.assemble(text, allow_hazards=True))
    return binary, binary.kernel()


def saved(binary, kernel):
    return unkern.load(binary.to_bytes(allow_hazards=True)).kernel(id=kernel.id)


def indices(instructions):
    return [ins.index for ins in instructions]


class Parts(Case):
    def test_operands_are_typed(self):
        _, kernel = written(
            "sm_90",
            "a: @!P1 IMAD.WIDE R2, R2, -0x4, R4\nLDG.E.128 R8, desc[UR4][R2.64+-0x10]\n"
            "LDC R0, c[0x0][0x28]\nFADD R0, -|R1|, 0.5\nFSEL R0, RZ, R1, !P2\n"
            "S2R R0, SR_TID.X\nBRA a",
        )
        found = [
            [(one.kind, " ".join(one.registers), one.value) for one in ins.operands[1:]]
            for ins in kernel.instructions[:6]
        ]
        expected = [
            [("register", "R2", None), ("integer", "", -4), ("register", "R4 R5", None)],
            [("memory", "UR4 UR5 R2 R3", -16)],
            [("constant", "", 0x28)],
            [("register", "R1", None), ("float", "", 0.5)],
            [("register", "", None), ("register", "R1", None), ("predicate", "P2", None)],
            [("name", "", None)],
        ]
        self.assertEqual(found, expected)
        self.assertEqual(kernel.instructions[0].operands[0].registers, ["R2", "R3"])
        branch = kernel.instructions[6]
        self.assertEqual((branch.operands[0].kind, branch.target.index), ("label", 0))
        register = branch.target.writes[1]
        self.assertEqual((register.file, register.number), ("R", 3))

    def test_each_part_reaches_the_saved_code(self):
        binary, kernel = saxpy()
        load, product = first(kernel, "LDG"), first(kernel, "FFMA")
        load.operands[0] = "R8"
        load.operands[1].value = -8
        load.operands[1].registers = ["UR6", "R4"]
        load.modifiers = ["E", "64"]
        load.guard = "!P0"
        product.operands[1].registers[0] = "R8"
        again = saved(binary, kernel)
        self.assertEqual(str(first(again, "LDG"))[:21], "[B------:R-:W2:-:S01]")
        self.assertEqual(first(again, "LDG").text, "@!P0 LDG.E.64 R8, desc[UR6][R4.64+-0x8] ;")
        self.assertEqual(first(again, "FFMA").text, "FFMA R7, R8, UR6, R7 ;")
        load.guard = None
        self.assertEqual((load.is_removed, load.guard, load.writes), (False, None, ["R8", "R9"]))

    def test_amds_parts(self):
        binary, kernel = written(
            "gfx1100",
            "global_load_b64 v[2:3], v0, s[4:5] offset:16\nv_mul_f32 v1, 0.5, v1\n"
            "v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v5, v2, v3\ns_endpgm",
        )
        load, product, dual, _ = kernel.instructions
        self.assertEqual(load.operands[0].registers, ["v2", "v3"])
        load.operands[0].registers = "v6"
        load.modifiers.append("glc")
        product.operands[1].value = 2
        dual.operands[2] = "v7"
        dual.modifiers[0] = "v_dual_mul_f32"
        expected = [
            "global_load_b64 v[6:7], v0, s[4:5] offset:16 glc",
            "v_mul_f32_e32 v1, 2.0, v1",
            "v_dual_mov_b32 v0, v1 :: v_dual_mul_f32 v7, v2, v3",
        ]
        self.assertEqual([ins.text for ins in saved(binary, kernel).instructions[:3]], expected)

    def test_setting_each_part_to_itself_changes_nothing(self):
        for file in [*SAMPLES, FIXTURES / "built/rdc.o"]:
            binary = unkern.load(file)
            for kernel in binary.kernels()[:6]:
                for ins in kernel.instructions[:150]:
                    ins.operands = ins.operands
                    ins.modifiers = ins.modifiers
                    for operand in ins.operands:
                        if operand.registers:
                            operand.registers = operand.registers
            self.assertEqual(binary.to_bytes(), file.read_bytes(), file)

    def test_an_edit_that_raises_changes_nothing(self):
        binary, kernel = saxpy()
        load = first(kernel, "LDG")
        operands, listing = load.operands, str(kernel)
        for edit in [
            lambda: operands.__setitem__(0, "P1"),
            lambda: operands.__setitem__(1, "desc[UR4][R2.64] ;\nNOP"),
            operands.pop,
            lambda: load.modifiers.append("NOSUCH"),
            lambda: setattr(load, "guard", "R1"),
            lambda: setattr(operands[0], "value", 1),
            lambda: setattr(operands[1], "registers", ["UR4", "UR5", "R2", "R5"]),
            lambda: kernel.rename({"R2": "R8"}),
            lambda: kernel.rename({"R0": "P0"}),
        ]:
            self.assertRaises(unkern.Error, edit)
        self.assertEqual(operands, ["R2", "desc[UR4][R2.64]"])
        copy.deepcopy(operands)[0] = "R9"
        self.assertEqual((str(kernel), binary.to_bytes()), (listing, DEMO.read_bytes()))

    def test_a_line_that_is_built_again_keeps_its_relocation(self):
        file = FIXTURES / "built/rdc.o"
        binary = unkern.load(file)
        for kernel in binary.kernels():
            for ins in kernel.instructions:
                if "reloc(" in ins.text:
                    self.assertRaisesRegex(
                        unkern.Error, "would be lost", kernel.replace, ins, "NOP"
                    )
                    operation = ".".join([ins.mnemonic, *ins.modifiers])
                    kernel.replace(ins, f"{str(ins)[:21]} {operation} {', '.join(ins.operands)}")
        self.assertEqual(binary.to_bytes(), file.read_bytes())

    def test_no_edit_loses_or_misplaces_a_relocation(self):
        for name, mark, line in [
            ("built/rdc.o", "ABS32_LO", "MOV R20, R3"),
            ("amd/relocatable.o", "@rel32@lo", "s_add_u32 s4, s4, 0x1234"),
        ]:
            kernels = unkern.load(FIXTURES / name).kernels()
            kernel, ins = next((k, i) for k in kernels for i in k.instructions if mark in i.text)
            self.assertRaisesRegex(unkern.Error, "would be lost", kernel.replace, ins, line)
            with self.assertRaisesRegex(unkern.Error, "would be lost"):
                ins.operands[-1] = line.split()[-1]

    def test_the_word_shows_whole_floats_and_the_widths_of_addresses(self):
        _, kernel = written("sm_90", "FFMA R5, -R3, R2, 1\nRET.REL.NODEC R2 0x0")
        product, back = kernel.instructions
        product.operands[3].value += 1
        self.assertEqual((product.operands[3].kind, product.operands[3].value), ("float", 2.0))
        self.assertEqual(back.operands[0].registers, ["R2", "R3"])


class Questions(Case):
    def test_memory(self):
        _, kernel = saxpy()
        found = [
            (memory.space, memory.reads, memory.writes, memory.size)
            for memory in (first(kernel, name).memory for name in ("LDC", "LDG", "STG"))
        ]
        expected = [
            ("constant", True, False, 4),
            ("global", True, False, 4),
            ("global", False, True, 4),
        ]
        self.assertEqual(found, expected)
        self.assertIsNone(first(kernel, "FFMA").memory)

    def test_producers_and_consumers_follow_guards_and_loops(self):
        _, kernel = written(
            "sm_90",
            "MOV R0, 0x1\nMOV R0, 0x2\na: IADD3 R2, R0, R0, RZ\n@P0 MOV R0, R2\n@P1 BRA a\n"
            "MOV R3, R0\nEXIT",
        )
        all = kernel.instructions
        self.assertEqual(indices(all[2].producers("R0")), [1, 3])
        self.assertEqual(indices(all[1].consumers("R0")), [2, 5])
        self.assertEqual(all[0].consumers("R0"), [])
        self.assertEqual((all[3].block, all[3].block.loop_depth), (kernel.blocks[1], 1))

    def test_a_write_under_an_execution_mask_hides_no_earlier_one(self):
        _, kernel = written(
            "gfx900",
            "v_mov_b32 v1, 0\nv_mov_b32 v1, 1\ns_and_saveexec_b64 s[0:1], vcc\nv_mov_b32 v1, 2\n"
            "s_or_b64 exec, exec, s[0:1]\nv_mov_b32 v2, v1\ns_endpgm",
        )
        self.assertEqual(indices(kernel.instructions[5].producers("v1")), [1, 3])
        self.assertEqual(indices(kernel.instructions[1].consumers("v1")), [5])

    def test_free_registers_follow_edits_as_a_fresh_analysis_has_them(self):
        chance = random.Random(1)
        for file in SAMPLES[2:]:
            for kernel in unkern.load(file).kernels()[:8]:
                amd = kernel.arch.startswith("gfx")
                copy_line = "v_mov_b32 v{}, v{}" if amd else "MOV R{}, R{}"
                added = []
                for ins in chance.choices(list(kernel.instructions), k=12):
                    self.assertIsInstance(ins.free_registers, list)
                    line = copy_line.format(*chance.choices(range(0, 4, 2), k=2))
                    if added and chance.random() < 0.3:
                        kernel.remove(added.pop())
                    kernel.insert(ins, line)
                    added.append(kernel.instructions[ins.index - 1])
                followed = [ins.free_registers for ins in kernel.instructions]
                self.assertTrue(kernel.blocks)  # it assembles the kernel again
                self.assertEqual(followed, [ins.free_registers for ins in kernel.instructions])


class Kernels(Case):
    def test_insert_after_stays_before_a_label_but_for_a_calls(self):
        _, kernel = written("sm_90", "@P0 BRA a\nMOV R0, 0x1\na: EXIT")
        kernel.insert_after(1, "MOV R2, R0")
        self.assertEqual(kernel.instructions[0].target.mnemonic, "EXIT")
        binary = unkern.load(FIXTURES / "built/moving.fatbin")
        kernel = binary.kernel(id="0.1")
        kernel.insert_after(first(kernel, "CALL"), "MOV R10, R4")
        self.assertRegex(unkern.disassemble(binary.to_bytes()), r"returns here\n.* MOV R10, R4")

    def test_a_moved_instruction_keeps_its_handle_and_is_scheduled(self):
        binary, kernel = saxpy()
        load, product = first(kernel, "LDG"), first(kernel, "FFMA")
        kernel.move(load, product)
        self.assertEqual(load.index + 1, product.index)
        again = unkern.load(binary.to_bytes()).kernel(id=kernel.id)
        self.assertEqual((again.instructions[load.index].text, again.findings), (load.text, []))

    def test_a_moved_instruction_keeps_its_attribute(self):
        lines = "MOV R2, RZ\na: SHFL.IDX PT, R0, R1, RZ, 0x1f\nb: VOTE.ANY R3, PT, PT\nEXIT\n"
        lines += ".attribute INT_WARP_WIDE_INSTR_OFFSETS SHFL(a), VOTE(b)"
        binary, kernel = written("sm_90", lines)
        kernel.move(2, 1)
        kernel.move(2, 0)
        self.assertIn("OFFSETS SHFL(.L0), VOTE(.L1)", str(saved(binary, kernel)))

    def test_renaming_there_and_back_gives_the_same_bytes(self):
        binary, kernel = saxpy()
        swap = {"R2": "R4", "R3": "R5", "R4": "R2", "R5": "R3", "P0": "P3", "P3": "P0"}
        kernel.rename(swap)
        again = saved(binary, kernel)
        self.assertEqual(first(again, "LDG").text, "LDG.E R4, desc[UR4][R4.64] ;")
        self.assertEqual(first(again, "EXIT").guard, "P3")
        kernel.rename(swap)
        self.assertEqual(binary.to_bytes(), DEMO.read_bytes())

    def test_a_register_that_is_used_unnamed_is_not_renamed(self):
        _, kernel = written("sm_90", "P2R R0, PR, RZ, 0x3\nEXIT")
        self.assertRaisesRegex(unkern.Error, "without naming it", kernel.rename, {"P1": "P4"})
        _, kernel = written("gfx900", "s_load_dword s4, s[0:1], 0\ns_endpgm")
        self.assertRaisesRegex(unkern.Error, "on entry", kernel.rename, {"s0": "s8", "s1": "s9"})

    def test_reschedule_needs_no_other_edit(self):
        binary, kernel = saxpy()
        kernel.reschedule()
        self.assertNotEqual(binary.to_bytes(), DEMO.read_bytes())
        self.assertEqual(saved(binary, kernel).findings, [])
        _, kernel = written("gfx900", "s_load_dword s0, s[4:5], 0\nv_mov_b32 v0, s0\ns_endpgm")
        kernel.reschedule()
        self.assertEqual(kernel.instructions[1].text, "s_waitcnt lgkmcnt(0)")

    def test_edits_outlast_being_compressed(self):
        body = "[B------:R-:W-:-:S01] NOP\n" * 6000 + "EXIT\n"
        text = "".join(f".kernel k{number}\n{body}" for number in range(32))
        binary = unkern.load(unkern.assemble(".target sm_90\n" + text))
        for number, kernel in enumerate(binary.kernels()):
            kernel.insert(0, f"MOV R0, {number}")
        binary.kernel("k1").insert(1, nop(kernel))
        again = unkern.load(binary.to_bytes()).kernels()
        self.assertEqual([one.instructions[0].operands[1].value for one in again], list(range(32)))
        self.assertEqual([len(one.instructions) for one in again[:3]], [6002, 6003, 6002])


class Surroundings(Case):
    """What an instruction does may depend on the code around it."""

    def test_a_caller_consumes_the_result(self):
        function = unkern.load(FIXTURES / "built/rdc.o").kernel(id="1.1")
        self.assertEqual([i.mnemonic for i in function.instructions[0].consumers("R4")], ["RET"])
        function.replace(0, "MOV R4, 0x1")
        self.assertRaisesRegex(unkern.Error, "callers", function.rename, {"R4": "R9"})

    def test_an_edited_call_through_a_pointer_stays_a_call(self):
        kernel = unkern.load(FIXTURES / "older/sm_50.cubin").kernel(id="0.1")
        call = next(i for i in kernel.instructions if not i.has_known_effects)
        call.guard = None
        self.assertFalse(call.has_known_effects)

    def test_a_relocation_stays_with_its_register(self):
        kernel = unkern.load(FIXTURES / "built/rdc.o").kernel(id="1.2")
        old = next(i for i in kernel.instructions if i.mnemonic == "MOV" and "reloc" in i.text)
        lines = f"MOV R9, 0x7\nIMAD.MOV.U32 {old.operands[0]}, RZ, RZ, 0x0"
        self.assertRaisesRegex(unkern.Error, "would be lost", kernel.replace, old, lines)

    def test_a_symbol_in_a_comment_is_no_relocation(self):
        kernel = unkern.load(FIXTURES / "amd/gfx90a.co").kernel(id="0.1")
        old = next(i for i in kernel.instructions if "@lo" in i.text)
        for line in ("s_add_u32 s4, s4, 0 // a@lo", "s_add_u32 s4, s4, 0 ; a@lo"):
            self.assertRaisesRegex(unkern.Error, "would be lost", kernel.replace, old, line)

    def test_numbers_and_pairs_in_any_spelling(self):
        _, kernel = written("gfx900", "s_mov_b64 s[4:5], 0\nv_add_f32 v0, 1.0, v1\ns_endpgm")
        kernel.instructions[0].operands[0].registers = ["vcc_lo", "vcc_hi"]
        kernel.instructions[1].operands[1] = 2.5
        kernel.insert(0, "s_mov_b32 s0, 010\ns_mov_b32 s0, 0b11")
        values = [i.operands[1].value for i in kernel.instructions[:4]]
        self.assertEqual(values, [8, 3, 0, 2.5])
        self.assertEqual(kernel.instructions[2].writes, ["vcc_lo", "vcc_hi"])
        _, kernel = written("sm_70", "MUFU.RSQ R3, -QNAN\nEXIT")
        operand = kernel.instructions[0].operands[1]
        operand.value = operand.value
        self.assertEqual(kernel.instructions[0].operands[1], "-QNAN")
