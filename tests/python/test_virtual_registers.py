"""Virtual registers: where they go, what is saved for them, and what is refused."""

import random
import re
import shutil
import subprocess
import unittest
from array import array

import test_sgemm
import unkern
from edits import listing
from random_programs import Program

from support import FIXTURES, Case, command, first

LLVM_MC = shutil.which("llvm-mc-22")
ARCHITECTURES = ["sm_80", "sm_90", "sm_120"]
INPUT = random.Random(0).sample(range(1 << 20), 256)


def around(lines, arch="sm_90"):
    """The kernel of edits.py, with these lines as they are."""
    return listing(arch, "BODY").replace("BODY", lines)


def assembled(text, **options):
    return unkern.load(unkern.assemble(text, **options)).kernel("k")


def fixture(file, name, arch=None):
    binary = unkern.load(FIXTURES / file)
    return binary, binary.kernel(name, arch=arch)


def saved(binary, kernel, **options):
    return unkern.load(binary.to_bytes(**options)).kernel(id=kernel.id)


def texts(kernel):
    return [one.text for one in kernel.instructions]


def number(kernel, key):
    """That behind a directive or a key of the metadata."""
    return int(re.search(rf"{re.escape(key)}:? (\d+)", str(kernel))[1])


def results(kernel, words=INPUT, each=1):
    """What the words become, if a thread takes so many."""
    data = array("I", words)
    kernel.launch(1, len(words) // each, [data], races=True)
    return list(data)


def pressure(width):
    """Lines that need so many registers and two predicates at once, and trap if one is lost."""
    return f"""
        .reg %t, R, {width}
        .reg %p, P, 2
        S2R %t[0], SR_LANEID
        ISETP.LT.AND %p[0], PT, %t[0], 5, PT
        .rept {width - 1}
        LOP3.LUT %t[\\+ + 1], %t[\\+], 0x100 + \\+, RZ, 0x3c, !PT
        .endr
        .rept {width - 1}
        LOP3.LUT %t[\\+], %t[\\+], 0x100 + \\+, %t[\\+ + 1], 0x96, !PT
        .endr
        .rept {width - 2}
        LOP3.LUT %t[0], %t[0], %t[\\+ + 1], RZ, 0xfc, !PT
        .endr
        S2R %t[1], SR_LANEID
        ISETP.LT.XOR %p[1], PT, %t[1], 5, %p[0]
        ISETP.NE.OR %p[1], PT, %t[0], RZ, %p[1]
        @%p[1] BPT.TRAP 0x1
    """


class Placing(Case):
    def assert_kept(self, old, new):
        remaining = iter(texts(new))
        for text in texts(old):
            if not re.search(r"BRA|BSSY|NOP|branch|getpc|\+pc|s_add.?_u32|s_code_end", text):
                self.assertIn(text, remaining)

    def test_random_programs(self):
        frames = set()
        for seed in range(12):
            program = Program(seed, ARCHITECTURES[seed % 3])
            expected = [word for thread in range(32) for word in program.expected(thread)]
            for most in (0, 18):
                with self.subTest(seed=seed, max_registers=most):
                    kernel = assembled(program.text, max_registers=most)
                    data = array("I", [0]) * len(expected)
                    kernel.launch(1, 32, [data])
                    self.assertEqual(list(data), expected)
                    self.assertLessEqual(kernel.registers, most or 255)
                    frames.add((most, kernel.frame_size > 0))
        self.assertIn((18, True), frames)
        self.assertNotIn((0, True), frames)

    def test_free_registers_come_first(self):
        for file, name, arch, kind, line in [
            ("built/gpu.fatbin", "sums", "sm_90", "R", "MOV {}, 0x1234"),
            ("amd/gfx90a.co", "scale", None, "v", "v_mov_b32 {}, 0x1234"),
            ("amd/gfx1100.co", "scale", None, "s", "s_mov_b32 {}, 0x1234"),
        ]:
            with self.subTest(file, kind=kind):
                (_, old), (binary, kernel) = fixture(file, name, arch), fixture(file, name, arch)
                kernel.insert(3, line.format(kernel.new_register(kind)))
                new = saved(binary, kernel)
                self.assertIn("0x1234", new.instructions[3].text)
                self.assertEqual((new.registers, new.frame_size), (old.registers, 0))
                self.assert_kept(old, new)
                self.assertTrue(unkern.prove(old, new))

    def test_the_count_rises_to_its_limit_and_then_a_frame_appears(self):
        for directive, option, limit in [
            ("", 0, None),
            (".attribute MAX_THREADS 256, 1, 1", 0, None),
            (".attribute MAX_THREADS 1024, 1, 1", 0, 64),
            (".attribute REQNTID 1024, 1, 1", 0, 64),
            (".attribute MAX_THREADS 1024, 1, 1", 100, 64),
            ("", 40, 40),
            (".max_registers 32", 0, 32),
            (".max_registers 32", 40, 32),
            (".max_registers 40", 32, 32),
        ]:
            with self.subTest(directive, max_registers=option):
                text = around(directive + pressure(80))
                kernel = assembled(text, max_registers=option)
                self.assertEqual(kernel.frame_size > 0, limit is not None)
                self.assertIn(kernel.registers, range((limit or 92) - 8, (limit or 92) + 1))
                words = INPUT * 16 if "REQNTID" in directive else INPUT
                self.assertEqual(results(kernel, words, each=4), words)

    def test_a_pass_limits_one_kernel(self):
        binary = unkern.load(FIXTURES / "built/gpu.fatbin")
        limited, free = (binary.kernel(name, arch="sm_90") for name in ("sums", "jumps"))
        limited.limit_registers(16)
        for kernel in (limited, free):
            kernel.insert(2, pressure(20))
        limited, free = saved(binary, limited), saved(binary, free)
        self.assertEqual((limited.registers, limited.frame_size > 0), (16, True))
        self.assertEqual((free.registers > 20, free.frame_size), (True, 0))

    def test_before_every_instruction(self):
        """These kernels have calls, recursion, a frame, a jump table, divergence and a barrier."""
        for arch, name in zip(
            ARCHITECTURES * 2, ["calls", "jumps", "sums", "sums", "calls", "jumps"], strict=True
        ):
            expected = results(fixture("built/gpu.fatbin", name, arch)[1])
            for is_tight in (False, True):
                with self.subTest(name, arch=arch, is_tight=is_tight):
                    binary, kernel = fixture("built/gpu.fatbin", name, arch)
                    most = kernel.registers if is_tight else 0
                    for one in list(kernel.instructions):
                        if one.mnemonic != "NOP":
                            kernel.insert(one, pressure(5 if kernel.registers < 16 else 12))
                    new = saved(binary, kernel, max_registers=most)
                    self.assertEqual(results(new), expected)
                    self.assertEqual(new.findings, [])
                    self.assertEqual(new.frame_size > 0, is_tight)

    def test_a_value_lasts_from_one_insertion_to_another(self):
        for name in ("jumps", "sums"):
            for is_tight in (False, True):
                with self.subTest(name, is_tight=is_tight):
                    binary, kernel = fixture("built/gpu.fatbin", name, "sm_90")
                    expected, most = results(kernel), kernel.registers if is_tight else 0
                    t, p = kernel.new_register("R", width=2), kernel.new_register("P")
                    kernel.insert(1, f"S2R {t[0]}, SR_TID.X")
                    check = f"S2R {t[1]}, SR_TID.X\nISETP.NE.AND {p}, PT, {t[0]}, {t[1]}, PT"
                    for one in [one for one in kernel.instructions if one.mnemonic == "EXIT"]:
                        kernel.insert(one, f"{check}\n@{p} BPT.TRAP 0x1")
                    self.assertEqual(results(saved(binary, kernel, max_registers=most)), expected)

    def test_an_old_frame_keeps_its_content(self):
        text = around("""
            .frame 16
            LDC R1, c[0x0][stackPointer]
            IADD3 R1, R1, -16, RZ
            STL.128 [R1], R4
            LDL.128 R4, [R1]
        """)
        binary = unkern.load(unkern.assemble(text))
        kernel = binary.kernel("k")
        kernel.insert(first(kernel, "LDL"), pressure(20))
        new = saved(binary, kernel, max_registers=12)
        self.assertGreater(new.frame_size, 16)
        self.assertEqual(results(new, INPUT, each=4), INPUT)

    def test_a_device_function_leaves_its_callers_their_registers(self):
        binary, function = fixture("built/moving.linked.fatbin", "triple*")
        registers = function.registers
        function.insert(0, pressure(30))
        new = unkern.load(binary.to_bytes())
        self.assertEqual(new.kernel("triple*").registers, registers)
        self.assertGreater(new.kernel("triple*").frame_size, 0)
        for n, expected in [(6, [18, 18]), (7, [7 ^ 0x150, 21])]:
            out = array("i", [0, 0])
            new.kernel("pointers").launch(1, 32, [out, n], races=True)
            self.assertEqual(list(out), expected)

    def test_all_seven_predicates_are_live(self):
        sets = [f"ISETP.LT.AND P{i}, PT, R0, {4 * i + 2}, PT" for i in range(7)]
        uses = [f"@P{i} IADD3 R4, R4, {1 << i}, RZ" for i in range(7)]
        text = around("\n".join([*sets, pressure(3), *uses]))
        expected = [sum(1 << i for i in range(7) if lane < 4 * i + 2) for lane in range(32)]
        for most in (0, 12):
            self.assertEqual(
                results(assembled(text, max_registers=most), [0] * 128, each=4)[::4], expected
            )

    def test_preserve_restores_physical_registers(self):
        body = "MOV R4, 7\nMOV R2, RZ\nUMOV UR4, 1\nISETP.EQ.AND P0, PT, RZ, RZ, PT"
        lines = f"ISETP.NE.AND P0, PT, RZ, RZ, PT\n.preserve\n{body}\n.end_preserve\n@P0 MOV R5, 1"
        kernel = assembled(around(lines))
        self.assertEqual(results(kernel, INPUT, each=4), INPUT)

    def test_a_warp_keeps_to_its_budget(self):
        binary = unkern.load(
            unkern.assemble("""
                .target sm_90a
                .kernel k
                .registers 168
                .shared 2048
                S2R R0, SR_TID.X
                ISETP.GE.U32.AND P0, PT, R0, 0x80, PT
                @P0 BRA more
                USETMAXREG.DEALLOC.CTAPOOL 0x18
                STS [0x400], R0
                EXIT
                more:
                USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xf0
                MOV R200, R0
                STS [0x404], R200
                EXIT
            """)
        )
        for address, width, spills in [("0x400", 30, True), ("0x404", 200, False)]:
            with self.subTest(width=width):
                edited = unkern.load(binary.to_bytes())
                kernel = edited.kernel("k")
                (store,) = [one for one in kernel.instructions if address in one.text]
                kernel.insert(store, pressure(width))
                new = saved(edited, kernel)
                self.assertEqual((new.registers, new.findings), (168, []))
                self.assertEqual(new.frame_size > 0, spills)
                new.launch(1, 384)

    def test_a_product_in_flight_keeps_its_registers(self):
        text = f"""
            .target sm_90a
            .kernel k
            .shared 4096
            .reg %a, R, 4
            .reg %d, R, 4
            .reg %matrix, UR, 4
            .irpc i, 0123
            MOV %a[\\i], RZ
            UMOV %matrix[\\i], URZ
            .endr
            WARPGROUP.ARRIVE
            HGMMA.64x8x16.F32 %d, %a, gdesc[%matrix], RZ, !UPT, gsb0
            {pressure(12)}
            WARPGROUP.DEPBAR.LE gsb0, 0x0
            STS [0x400], %d[0]
            EXIT
        """
        for most in (0, 16):
            with self.subTest(max_registers=most):
                kernel = assembled(text, max_registers=most)
                self.assertEqual(kernel.findings, [])
                product = first(kernel, "HGMMA")
                (wait,) = [i for i, text in enumerate(texts(kernel)) if ".DEPBAR" in text]
                held = {*product.reads, *product.writes}
                for one in list(kernel.instructions)[product.index + 1 : wait]:
                    self.assertFalse(held & set(one.writes), one.text)

    def test_older_generations(self):
        lines = "\n".join(
            [".reg %t, R, 24", ".reg %p, P", *(f"MOV32I %t[{i}], {i}" for i in range(24))]
            + [f"ISETP.NE.AND %p, PT, %t[{i}], %t[{23 - i}], PT" for i in range(24)]
        )
        for arch in ("sm_35", "sm_50", "sm_70"):
            for most in (0, 16):
                with self.subTest(arch, max_registers=most):
                    binary, kernel = fixture(f"older/{arch}.cubin", "sums")
                    own = lines.replace("MOV32I", "MOV") if arch == "sm_70" else lines
                    kernel.insert(first(kernel, "BAR"), own)
                    new = saved(binary, kernel, max_registers=most)
                    self.assertEqual((new.findings, new.frame_size > 0), ([], most != 0))
                    self.assertIn(new.registers, range(12, 17) if most else range(24, 40))

    def test_a_prefix_stays_unless_registers_come_to_be_shared(self):
        start = ".target sm_90\n.kernel k\n.shared 2048\n.reg %x, R\n.reg %y, R\n"
        one = "[B------:R-:W-:Y:S09] MOV %x, 0x11\n[B------:R3:W-:Y:S07] STS [0x400], %x\n"
        other = "[B------:R-:W-:Y:S08] MOV %y, 0x22\n[B---3--:R-:W-:Y:S10] STS [0x404], %y\n"
        self.assertRegex(
            str(assembled(f"{start}{one}EXIT")), r"R-:W-:Y:S09\] +MOV.*\n.*R3:W-:Y:S07\] +STS"
        )
        with self.assertRaisesRegex(unkern.Error, "hazard"):
            assembled(f"{start}{one.replace('Y:S09', '-:S01')}EXIT")
        shared = assembled(f"{start}{one}{other}EXIT")
        self.assertEqual(shared.instructions[0].writes, shared.instructions[2].writes)
        self.assertEqual(shared.findings, [])


class Snippets(Case):
    def test_labels_and_names_are_local(self):
        binary = unkern.load(unkern.assemble(listing("sm_90")))
        kernel = binary.kernel("k")
        for rounds in range(1, 21):
            kernel.insert(
                first(kernel, "STG"),
                f"""
                .reg %left, R, {rounds % 2 + 1}
                .reg %more, P
                MOV %left[0], {rounds}
                again:
                IADD3 R4, R4, 1, RZ
                IADD3 %left[0], %left[0], -1, RZ
                ISETP.NE.AND %more, PT, %left[0], RZ, PT
                @%more BRA again
                """,
            )
        self.assertEqual(results(saved(binary, kernel), [0] * 4, each=4), [210, 0, 0, 0])

    def test_a_name_that_is_only_used_must_have_one_meaning(self):
        binary = unkern.load(unkern.assemble(listing("sm_90")))
        kernel = binary.kernel("k")
        store = first(kernel, "STG")
        kernel.insert(store, ".reg %t, R\nMOV %t, 1")
        kernel.insert(store, "MOV R4, %t")
        kernel.insert(store, ".reg %t, R\nMOV %t, 2")
        self.assertRaisesRegex(unkern.Error, "several", kernel.insert, store, "MOV R5, %t")
        next(one for one in kernel.instructions if one.text == "MOV %t, 1").operands[1] = "7"
        self.assertEqual(results(saved(binary, kernel), [0] * 4, each=4)[0], 7)

    def test_a_label_hides_the_kernels_own(self):
        for file, name, arch, lines in [
            ("built/gpu.fatbin", "sums", "sm_90", "BRA .L0\n.L0: NOP"),
            ("amd/gfx90a.co", "scale", None, "s_branch .L0\n.L0: s_nop 0"),
        ]:
            with self.subTest(file):
                binary, kernel = fixture(file, name, arch)
                self.assertIn("\n.L0:", str(kernel))
                for index in (2, 1):
                    kernel.insert(index, lines)
                new = saved(binary, kernel).instructions
                self.assertEqual([new[1].target, new[4].target], [new[2], new[5]])

    def test_a_listing_as_people_save_it(self):
        text = around(pressure(4))
        expected = unkern.assemble(text)
        for variant in [
            text.replace("\n", "\r\n"),
            "\ufeff" + text.replace(" ", "\t"),
            text.replace("\n", "  // 100%t\n\n"),
            text.replace(", R,", " ,r ,").replace(".reg", ".REG").replace("S2R", "s2r"),
            text.replace("%t[0]", "%t[ 0 ]").replace("%t[1]", "%t[1:1]"),
            text.replace(".reg %p, P, 2", ".reg %p, P, 2 ;"),
            text.replace(".reg %p, P, 2", ".reg %p, P, 1+1 /* %q */\n.reg %p, P, 2"),
        ]:
            with self.subTest(variant[:400]):
                self.assertEqual(unkern.assemble(variant), expected)


def run_amd(lines):
    """The registers of one lane behind straight code with moves, sums and spills."""
    state = {}

    def value(name):
        return int(name, 0) if name[0].isdigit() else state.get(name)

    for line in lines:
        mnemonic, _, rest = line.partition(" ")
        operands = re.sub(r" offset:\d+", "", rest).split(", ")
        slot = "scratch " + line.partition("offset:")[2]
        if re.match("v_mov_b32|s_mov_b32|v_accvgpr", mnemonic):
            state[operands[0]] = value(operands[1])
        elif mnemonic.startswith("v_xor_b32"):
            state[operands[0]] = value(operands[1]) ^ value(operands[2])
        elif mnemonic.startswith("v_writelane"):
            state[operands[0], operands[2]] = value(operands[1])
        elif mnemonic.startswith("v_readlane"):
            state[operands[0]] = state[operands[1], operands[2]]
        elif re.match("(buffer|scratch)_store", mnemonic):
            state[slot] = value(operands[mnemonic.startswith("scratch")])
        elif re.match("(buffer|scratch)_load", mnemonic):
            state[operands[0]] = state[slot]
    return state


class Amd(Case):
    TARGETS = ("gfx803", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200")

    def kernel_with(self, arch, kind, width, **options):
        """It sets physical and virtual registers, and then gathers them all in v0."""
        move = {"v": "v_mov_b32", "s": "s_mov_b32"}[kind]
        lines = [f"v_mov_b32 v{i}, {i}" for i in range(4)] + ["s_mov_b32 s1, 0", "s_mov_b32 s2, 0"]
        lines += [f"{move} %t[{i}], {i * i + 1}" for i in range(width)]
        lines += [f"v_xor_b32 v0, %t[{i}], v0" for i in range(width)]
        lines += [f"v_xor_b32 v0, {name}, v0" for name in ("v1", "v2", "s1", "s2")]
        layout = ".amdhsa_accum_offset 4" if arch in ("gfx90a", "gfx942") else ""
        text = f"""
            .target {arch}
            .kernel k
            .amdhsa_kernel k
            .amdhsa_next_free_vgpr 4
            .amdhsa_next_free_sgpr 8
            {layout}
            .end_amdhsa_kernel
            .reg %t, {kind}, {width}
            {chr(10).join(lines)}
            s_endpgm
        """
        kernel, expected = assembled(text, **options), 3
        for i in range(width):
            expected ^= i * i + 1
        self.assertEqual(run_amd(texts(kernel))["v0"], expected)
        self.assertEqual(kernel.findings, [])
        return kernel

    def test_spills_keep_their_values(self):
        for arch in self.TARGETS:
            with self.subTest(arch):
                self.assertEqual(self.kernel_with(arch, "v", 20).frame_size, 0)
                kernel = self.kernel_with(arch, "v", 20, max_registers=8)
                self.assertLessEqual(kernel.registers, 8)
                self.assertGreaterEqual(
                    number(kernel, ".amdhsa_private_segment_fixed_size"), 4 * 15
                )
                self.assertRegex(str(kernel), r"private_segment(_wavefront_offset)? 1")

    @unittest.skipUnless(LLVM_MC, "there is no llvm-mc-22")
    def test_llvm_takes_the_lines(self):
        for arch in self.TARGETS:
            lines = "\n".join(texts(self.kernel_with(arch, "v", 20, max_registers=8)))
            llvm = [
                LLVM_MC,
                "-triple=amdgcn-amd-amdhsa",
                f"-mcpu={arch}",
                "-filetype=obj",
                "-o",
                "-",
            ]
            done = subprocess.run(llvm, input=lines.encode(), capture_output=True)
            self.assertIn(unkern.assemble_raw(lines, arch), done.stdout, done.stderr)

    def test_scalars_go_to_lanes(self):
        for arch in ("gfx90a", "gfx1100"):
            with self.subTest(arch):
                kernel = self.kernel_with(arch, "s", 102 if arch == "gfx90a" else 106)
                self.assertIn("v_writelane_b32", str(kernel))
                self.assertEqual(kernel.frame_size, 0)

    def test_the_metadata_grows_with_the_descriptor(self):
        lines = [".reg %t, v, 30", *(f"v_mov_b32 %t[{i}], {i}" for i in range(30))]
        lines += [f"v_xor_b32 %t[0], %t[{i}], %t[0]" for i in range(30)]
        for file in ("gfx803", "gfx90a", "wave64", "gfx1100", "gfx1201"):
            for most in (0, 24):
                with self.subTest(file, max_registers=most):
                    binary, kernel = fixture(f"amd/{file}.co", "scale")
                    kernel.insert(first(kernel, "s_endpgm"), "\n".join(lines))
                    new = saved(binary, kernel, max_registers=most)
                    scratch = number(new, ".amdhsa_private_segment_fixed_size")
                    self.assertEqual(number(new, "\n.private_segment_fixed_size"), scratch)
                    self.assertEqual(number(new, ".vgpr_count"), new.registers)
                    self.assertEqual((scratch > 0, new.registers > 24), (most != 0, most == 0))
                    self.assertEqual(new.findings, [])

    def test_a_device_function_takes_what_no_caller_has(self):
        binary, function = fixture("amd/gfx90a.co", "twice*")
        own = {name for one in function.instructions for name in one.writes}
        lines = [".reg %t, v, 6", *(f"v_mov_b32 %t[{i}], {50 + i}" for i in range(6))]
        function.insert(
            1, "\n".join(lines + [f"v_xor_b32 %t[0], %t[{i}], %t[0]" for i in range(6)])
        )
        new, before = unkern.load(binary.to_bytes()), binary.kernel("calls*").registers
        taken = {name for one in new.kernel("twice*").instructions for name in one.writes} - own
        self.assertTrue(taken)
        self.assertLessEqual(
            taken, {f"v{i}" for i in range(before, new.kernel("calls*").registers)}
        )

    def both_ways(self, lines):
        """The kernel before, and with the lines put in by a pass and into its listing."""
        flags = "s_cmp_eq_u32 s2, 0\nv_cmp_eq_u32 vcc, 0, v4\n"
        uses = "s_cselect_b32 s4, 1, 2\nv_cndmask_b32 v5, v6, v7, vcc\nv_mov_b32 v6, s4"
        folder, old = self.scratch(), unkern.assemble(listing("gfx90a", flags + uses))
        binary = unkern.load(old)
        kernel = binary.kernel("k")
        kernel.insert(first(kernel, "s_cselect_b32"), lines)
        (folder / "old.co").write_bytes(old)
        text = unkern.disassemble(old).replace("    s_cselect", f"{lines}\n    s_cselect")
        patched = command("patch", folder / "old.co", "-", "-o", "-", stdin=text)
        return [unkern.load(one).kernel("k") for one in (old, binary.to_bytes(), patched)]

    def test_masks_are_kept_around_new_lines(self):
        for lines in [
            ".reg %t, v\nv_add_co_u32 %t, vcc, 1, v0",
            ".reg %t, v\nv_cmp_eq_u32 vcc, 1, v0\nv_cndmask_b32 %t, v0, v4, vcc",
            ".reg %t, v\ns_mov_b64 exec, 1\nv_mov_b32 %t, 1",
            ".preserve flags\nv_add_co_u32 v9, vcc, 1, v0\n.end_preserve",
            ".preserve\nv_mov_b32 v6, 1\nv_cmp_eq_u32 vcc, 1, v0\n.end_preserve",
        ]:
            with self.subTest(lines):
                old, *news = self.both_ways(lines)
                for new in news:
                    proof = unkern.prove(old, new)
                    self.assertTrue(proof, proof.kernels[0].message)

    def test_scc_is_kept_around_new_lines(self):
        for lines in [
            ".reg %t, s\ns_add_u32 %t, s2, 1",
            ".reg %t, s, 2\ns_and_saveexec_b64 %t, vcc\ns_mov_b64 exec, %t",
            ".preserve\ns_cmp_eq_u32 s2, 1\n.end_preserve",
        ]:
            for new in self.both_ways(lines)[1:]:
                with self.subTest(lines):
                    _, save, _, restore, _ = (
                        one for one in new.instructions if "scc" in [*one.reads, *one.writes]
                    )
                    keeper = save.operands[0]
                    self.assertEqual(save.text, f"s_cselect_b32 {keeper}, 1, 0")
                    self.assertEqual(restore.text, f"s_cmp_lg_u32 {keeper}, 0")
                    self.assertEqual(restore.producers(keeper), [save])

    def test_flags_that_the_lines_are_meant_to_set_are_not(self):
        for lines in [
            ".reg %t, s\ns_mov_b32 %t, 5\ns_cmp_eq_u32 s2, %t",
            ".reg %t, v\nv_mov_b32 %t, 5\nv_cmp_eq_u32 vcc, %t, v4",
            ".reg %t, s, 2\ns_mov_b64 %t, 5\ns_mov_b64 exec, %t",
        ]:
            with self.subTest(lines):
                old, *news = self.both_ways(lines)
                for new in news:
                    added = [
                        one for one in texts(new) if one not in texts(old) and "s_nop" not in one
                    ]
                    self.assertEqual(len(added), 2, added)

    def test_the_halves_of_a_dual_instruction_get_different_banks(self):
        for lines in [
            "v_dual_mov_b32 %t[0], v4 :: v_dual_mov_b32 %t[1], v5\n"
            "v_dual_add_f32 v4, %t[0], %t[1] :: v_dual_mul_f32 v5, %t[1], %t[0]",
            "v_dual_mov_b32 v6, v4 :: v_dual_mov_b32 %t[0], v5\nv_mov_b32 v4, %t[0]",
        ]:
            with self.subTest(lines):
                kernel = assembled(around(f".reg %t, v, 4\n{lines}", "gfx1100"))
                duals = [text for text in texts(kernel) if "::" in text]
                self.assertEqual(len(duals), lines.count("::"))
                for text in duals:
                    x, y = ([*map(int, re.findall(r" v(\d+)", half))] for half in text.split("::"))
                    self.assertNotEqual(x[0] % 2, y[0] % 2)
                    self.assertNotIn(0, [(a - b) % 4 for a, b in zip(x, y, strict=True)])


class Errors(Case):
    """The line to blame ends with `// here`."""

    def assert_refused(self, arch, lines, pattern, *options):
        text = around(lines, arch)
        (line,) = [i for i, one in enumerate(text.splitlines(), 1) if one.endswith("// here")]
        folder = self.scratch()
        (folder / "k.s").write_text(text)
        with self.subTest(lines[:200]):
            message = command("asm", folder / "k.s", "-o", folder / "out", *options).decode()
            self.assertRegex(message, rf"\A[^\n]*k\.s:{line}:[^\n]*{pattern}")
            self.assertFalse((folder / "out").exists())

    def test_declarations(self):
        for arch, lines, pattern in [
            ("sm_90", ".reg %sum, R\nMOV %sun, 1 // here", "declares `%sun`.*%sum"),
            ("sm_90", "MOV %x, 1 // here\n.reg %x, R", "declares `%x`"),
            ("gfx90a", "v_mov_b32 %x, 1 // here", "declares `%x`"),
            ("sm_90", ".reg %x, R\n.reg %x, R, 2 // here", "declared already"),
            ("gfx90a", ".reg %x, v\n.reg %x, s // here", "declared already"),
            ("sm_90", ".reg %x, v // here", "R, UR, P, UP"),
            ("gfx90a", ".reg %x, R // here", "v, s, a"),
            ("gfx1100", ".reg %x, a // here", "v, s\n"),
            ("sm_90", ".reg x, R // here", "`%` before it"),
            ("sm_90", ".reg %x, R, 0 // here", "width from 1"),
            ("sm_90", ".reg %x, P, 8 // here", "width from 1 to 7"),
            ("sm_90", ".reg %x // here", "expected"),
        ]:
            self.assert_refused(arch, lines, pattern)

    def test_uses(self):
        for arch, lines, pattern in [
            ("sm_90", ".reg %x, R\nLDC.64 %x, c[0x0][0x210] // here", "%x"),
            ("sm_90", ".reg %x, R, 2\nLDS.128 %x, [RZ] // here", "%x"),
            ("sm_90", ".reg %x, R, 4\nLDS.64 %x[3], [RZ] // here", ""),
            ("sm_90", ".reg %x, R, 4\nLDS.64 %x[1:2], [RZ] // here", ""),
            ("gfx90a", ".reg %x, s\ns_mov_b64 %x, 0 // here", ""),
            ("sm_90", ".reg %x, R, 2\nMOV %x[2], 1 // here", "has 2 registers"),
            ("sm_90", ".reg %x, R, 2\nMOV %x[-1], 1 // here", ""),
            ("gfx90a", ".reg %x, s, 2\ns_mov_b64 %x[1:2], 0 // here", "has 2 registers"),
            ("sm_90", ".reg %x, P\nMOV %x, 1 // here", ""),
            ("sm_90", ".preserve // here\nMOV R4, 1", "end_preserve"),
            ("sm_90", ".end_preserve // here", "preserve"),
        ]:
            self.assert_refused(arch, lines, pattern)

    def test_a_read_before_a_write(self):
        test = "ISETP.EQ.AND P0, PT, R0, RZ, PT"
        for arch, lines in [
            ("sm_90", ".reg %x, R\nMOV R4, %x // here"),
            ("sm_90", ".reg %x, P\n@%x MOV R4, 1 // here"),
            ("sm_90", ".reg %x, R, 2\nMOV %x[0], 1\nSTS.64 [RZ], %x // here"),
            ("sm_90", f".reg %x, R\n{test}\n@P0 BRA on\nMOV %x, 1\non:\nMOV R4, %x // here"),
            ("sm_90", f".reg %x, R\n{test}\nloop:\nIADD3 %x, %x, 1, RZ // here\n@P0 BRA loop"),
            ("gfx90a", ".reg %x, v\nv_mov_b32 v4, %x // here"),
            ("gfx90a", ".reg %x, v\nv_fmac_f32 %x, v4, v5 // here"),
            (
                "gfx90a",
                ".reg %x, s\ns_cbranch_execz on\ns_mov_b32 %x, 1\non:\nv_mov_b32 v4, %x // here",
            ),
        ]:
            self.assert_refused(arch, lines, "%x.* writ")

    def test_code_that_cannot_fit(self):
        wide = ".reg %x, R, 4\n.reg %y, R, 4\n.reg %z, R, 2\nLDS.128 %x, [RZ]\nLDS.128 %y, [RZ]\n"
        wide += "LDS.64 %z, [RZ]\nHMMA.16816.F32 R4, %x, %z, %y // here"
        self.assert_refused("sm_90", wide, "does not fit", "--max-registers", "12")
        wide = ".reg %x, v, 32\n.rept 32\nv_mov_b32 %x[\\+], 0\n.endr\n"
        wide += "v_mfma_f32_32x32x1f32 v[32:63], v4, v5, %x // here"
        self.assert_refused("gfx90a", wide, "does not fit", "--max-registers", "64")

    def test_a_pass_hears_of_it(self):
        binary, kernel = fixture("built/gpu.fatbin", "sums", "sm_90")
        before = str(kernel)
        self.assertRaisesRegex(unkern.Error, "declares `%x`", kernel.insert, 2, "MOV %x, 1")
        self.assertRaisesRegex(unkern.Error, "R, UR, P, UP", kernel.new_register, "v")
        self.assertEqual(str(kernel), before)
        kernel.insert(2, f"MOV R0, {kernel.new_register('R')}")
        out = self.scratch() / "out"
        self.assertRaisesRegex(unkern.Error, "writ", binary.save, out)
        self.assertFalse(out.exists())


class Mended(Case):
    def test_a_guarded_first_write_loads_no_slot(self):
        a, c = array("f", [1]) * 1024, array("f", [0]) * 128 * 128
        kernel = test_sgemm.sgemm("sm_90", max_registers=64)
        kernel.launch(1, 256, [a, a[:], c, 128, 8, 1.0, 0.0], races=True)
        self.assertEqual(set(c), {8})

    def test_the_results_of_a_dual_instruction_get_an_odd_and_an_even_register(self):
        for line in ["v7, v4 :: v_dual_mov_b32 %t[0], v5", "%t[1], v4 :: v_dual_mov_b32 %t[3], v5"]:
            kernel = assembled(around(f".reg %t, v, 4\nv_dual_mov_b32 {line}", "gfx1100"))
            one, other = first(kernel, "v_dual_mov_b32").writes
            self.assertNotEqual(one.number % 2, other.number % 2)

    def test_a_scalar_may_come_between_the_pc_and_its_sum(self):
        binary, kernel = fixture("amd/gfx90a.co", "scale")
        kernel.insert_after(first(kernel, "s_getpc_b64"), ".reg %t, s\ns_mov_b32 %t, 1")
        self.assertEqual(saved(binary, kernel).findings, [])

    def test_a_value_lasts_through_a_call_by_pointer(self):
        binary, kernel = fixture("built/gpu.fatbin", "calls", "sm_90")
        expected, t = results(kernel), kernel.new_register("R")
        kernel.insert(1, f"MOV {t}, RZ")
        kernel.insert(first(kernel, "EXIT"), f"MOV {t}, {t}")
        self.assertEqual(results(saved(binary, kernel)), expected)

    def test_the_factors_of_an_integer_product_are_not_free(self):
        for arch in ("sm_80", "sm_86", "sm_120"):
            kernel = assembled(
                f".target {arch}\n.kernel k\nIMMA.16832.S8.S8 R4, R36.ROW, R40.COL, R4\nEXIT"
            )
            numbers = {one.number for one in first(kernel, "IMMA").reads}
            self.assertEqual(numbers, {4, 5, 6, 7, 36, 37, 38, 39, 40, 41})

    def test_lines_that_replace_a_sum_hand_its_carry_on(self):
        binary, kernel = fixture("amd/gfx90a.co", "scale")
        kernel.insert(0, "s_add_u32 s20, s4, 1\ns_addc_u32 s21, s5, 0")
        kernel = unkern.load(binary.to_bytes()).kernel(kernel.name)
        kernel.replace(0, ".reg %t, s\ns_mov_b32 %t, 1\ns_add_u32 s20, s4, %t")
        self.assertEqual(kernel.instructions[2].producers("scc"), [kernel.instructions[1]])

    def test_a_carry_between_two_texts_is_refused(self):
        binary, kernel = fixture("amd/gfx90a.co", "scale")
        t = kernel.new_register("s")
        kernel.insert(0, f"s_addc_u32 {t}, s5, 0")
        kernel.insert(0, f"s_add_u32 {t}, s4, 1")
        self.assertRaisesRegex(unkern.Error, "takes a carry", binary.to_bytes)

    def test_a_carry_is_saved_though_its_reader_is_edited(self):
        binary, kernel = fixture("amd/gfx90a.co", "scale")
        kernel.insert(0, "s_add_u32 s20, s4, 1\ns_addc_u32 s21, s5, 0")
        kernel = unkern.load(binary.to_bytes()).kernel(kernel.name)
        kernel.replace(1, ".reg %t, s\ns_add_u32 %t, s4, 1\ns_addc_u32 s22, s5, 0")
        (restore,) = kernel.instructions[2].producers("scc") or [None]
        self.assertIsNone(restore)  # it is none of the kernel's own lines

    def test_saved_lines_do_not_move_apart(self):
        _, kernel = fixture("amd/gfx90a.co", "scale")
        kernel.insert(3, ".reg %t, s\ns_mov_b32 %t, 1\ns_add_u32 %t, %t, 1")
        self.assertRaisesRegex(unkern.Error, "stay together", kernel.move, 3, 0)

    def test_a_limit_holds_for_physical_registers_too(self):
        binary, kernel = fixture("built/gpu.fatbin", "sums", "sm_90")
        kernel.insert(1, "MOV R60, RZ")
        kernel.limit_registers(40)
        self.assertRaisesRegex(unkern.Error, "63 physical registers", binary.to_bytes)

    def computed(self, lines):
        """What R4 and R5 hold behind the lines."""
        binary = unkern.load(unkern.assemble(listing("sm_90")))
        kernel = binary.kernel("k")
        kernel.insert(first(kernel, "STG"), lines)
        return results(saved(binary, kernel), [0] * 4, each=4)[:2]

    def test_an_inner_block_saves_for_the_outer(self):
        lines = ".reg %t, R\n.preserve\nMOV R6, 1\n.preserve\nMOV R6, 2\n.end_preserve\nMOV %t, R6"
        self.assertEqual(self.computed(f"{lines}\n.end_preserve\nMOV R4, %t")[0], 1)

    def test_a_virtual_guard_is_not_among_all_predicates(self):
        lines = ".reg %p, P\nISETP.EQ.AND %p, PT, RZ, RZ, PT\n@%p R2P PR, RZ, 0x1"
        self.assertEqual(self.computed(f"{lines}\nSEL R4, RZ, 0x5, !%p")[0], 5)

    def test_half_a_mask_is_not_handed_on(self):
        binary, kernel = fixture("amd/gfx90a.co", "scale")
        kernel.insert(0, "v_add_co_u32 v20, vcc, 1, v0\nv_addc_co_u32 v21, vcc, 0, v0, vcc")
        kernel.insert(1, ".reg %t, v\nv_cmp_eq_u32 vcc, 1, v0\nv_mov_b32 %t, vcc_lo")
        self.assertRegex(str(saved(binary, kernel)), r"s_mov_b32 vcc_hi, s\d")

    def test_far_branches_get_past_many_addresses(self):
        sums = "s_getpc_b64 %p\ns_add_u32 %p[0], %p[0], g@rel32@lo+pc\n"
        sums += "s_addc_u32 %p[1], %p[1], g@rel32@hi+pc\n" + "v_mov_b32 v9, 0x1234\n" * 4
        binary, kernel = fixture("amd/gfx90a.co", "scale")
        kernel.add_global("g", 4)
        kernel.insert(0, f".reg %p, s, 2\ns_cbranch_execz far\n.rept 3000\n{sums}.endr\nfar:")
        self.assertIn("s_branch", [one.mnemonic for one in saved(binary, kernel).instructions])

    def test_a_uniform_register_is_borrowed_where_all_may_be_needed(self):
        binary, kernel = fixture("built/gpu.fatbin", "calls", "sm_90")
        expected = results(kernel)
        for block in kernel.blocks[::-1]:
            (start,) = (one for one in kernel.instructions if one.offset == block.start)
            kernel.insert(start, ".reg %u, UR, 2\nULDC.64 %u, c[0x0][globalDescriptor]")
        self.assertEqual(results(saved(binary, kernel)), expected)

    def test_hops_may_lie_among_lines_that_are_preserved(self):
        block = ".preserve\n" + "v_mov_b32 v0, 0x1234\n" * 99 + "v_mov_b32 %t, v0\n.end_preserve\n"
        binary, kernel = fixture("amd/gfx90a.co", "scale")
        kernel.insert(0, f".reg %t, v\ns_cbranch_execz far\n.rept 400\n{block}.endr\nfar:")
        made = saved(binary, kernel).instructions
        self.assertIn("s_branch", [one.mnemonic for one in made])
        self.assertEqual(sum(bool(re.match(r"v_mov\S* v0, v", one.text)) for one in made), 400)
