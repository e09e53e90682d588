"""Whole AMD source files. The fixtures have what clang and lld made of the same sources."""

import json
import struct

import unkern

from support import FIXTURES, ROOT, Case, command

AMD = FIXTURES / "amd"
COMPILED = (AMD / "dwarf5.s").read_text()
WHOLE = (ROOT / "tests/fixtures/src/whole.s").read_text()
SMALL = """.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.globl k
.p2align 8
k:
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s0
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
"""


def loaded(image):
    """The address, the size and the bytes of each section that is loaded."""
    table, count = struct.unpack_from("<40xQ12xH", image)
    headers = struct.iter_unpack("<4xIQQQQ24x", image[table : table + 64 * count])
    return [
        (address, size, image[offset : offset + size] if kind != 8 else None)
        for kind, flags, address, offset, size in headers
        if flags & 2
    ]


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


class SourceFiles(Case):
    def write(self, name, content):
        path = self.scratch() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def patch(self, image, text):
        """The patched file, or the message."""
        return command("patch", self.write("in.co", image), self.write("in.s", text), "-o", "-")

    def test_they_give_what_llvm_gives(self):
        for text, name in [(COMPILED, "dwarf5.co"), (WHOLE, "whole.co")]:
            for line_end in ("\n", "\r\n"):
                with self.subTest(name=name, line_end=line_end):
                    image = unkern.assemble(text.replace("\n", line_end))
                    self.assertEqual(loaded(image), loaded((AMD / name).read_bytes()))
                    self.assertEqual(unkern.assemble(unkern.disassemble(image, module=True)), image)

    def test_data_may_name_numeric_labels_and_quoted_symbols(self):
        for lines, plain in [
            (".long 2f-1f\n1: .byte 7\n2:", ".long 1\n.byte 7"),
            ('N = 1\nN = 2\n.long "N"\n.asciz "N"', ".long 2\n.byte 78, 0"),
        ]:
            one, other = (unkern.assemble(f"{SMALL}.data\n{data}\n") for data in (lines, plain))
            self.assertEqual(loaded(one), loaded(other))

    def test_a_symbol_that_would_have_an_older_value_is_refused(self):
        text = edited(SMALL, "next_free_vgpr 4", "next_free_vgpr n")
        count = "n = .amdgcn.next_free_vgpr\n"
        self.assertEqual(
            loaded(unkern.assemble(edited(text, ".rodata\n", count + ".rodata\n"))),
            loaded(unkern.assemble(edited(SMALL, "next_free_vgpr 4", "next_free_vgpr 2"))),
        )
        for lines, message in [
            (count + "v_mov_b32 v40, 0\n", "was set from a count of registers"),
            ("n = 1\nn = 2\ns_mov_b32 s0, n@abs32@lo\n", "has been set again"),
        ]:
            with self.assertRaisesRegex(unkern.Error, message):
                unkern.assemble(edited(text, "    s_endpgm", lines + "s_endpgm"))

    def test_source_lines_are_kept(self):
        def lines(file):
            return [
                line for line in unkern.disassemble(file, lines=True).split("\n") if "hip:" in line
            ]

        self.assertTrue(lines(AMD / "dwarf5.co"))
        self.assertEqual(lines(unkern.assemble(COMPILED)), lines(AMD / "dwarf5.co"))

    def test_other_commands_read_them(self):
        source = self.write("k.amdgcn", COMPILED)
        self.assertIn(b".kernel scale", command("dis", source))
        self.assertIn(b"scale", command("cfg", source))
        proofs = json.loads(command("prove", AMD / "dwarf5.co", source, "--json"))["kernels"]
        self.assertEqual([proof["proved"] for proof in proofs], [True] * 4)
        self.assertEqual(len(unkern.assemble_raw(SMALL)), 20)

    def test_a_hazard_stops_only_the_patch_that_brings_it_in(self):
        hasty = edited(SMALL, "    s_waitcnt lgkmcnt(0)\n", "")
        self.assertIn(b"s_load_dwordx2", command("check", self.write("k.s", hasty)))
        self.assertIn(b"in.s:6:5: hazard", self.patch(unkern.assemble(SMALL), hasty))
        again = self.patch(unkern.assemble(hasty), edited(hasty, "s_endpgm", "s_nop 3\ns_endpgm"))
        self.assertIn("s_nop 3", unkern.disassemble(again))

    def test_a_file_with_data_replaces_the_image(self):
        text = edited(COMPILED, ".long\t0x40400000", ".long\t0x12345678")
        self.assertEqual(self.patch((AMD / "dwarf5.co").read_bytes(), text), unkern.assemble(text))

    def test_a_file_with_some_kernels_replaces_only_those(self):
        both = unkern.assemble(
            SMALL + SMALL.replace(" k", " j").replace("k:", ".text\n.p2align 8\nj:")
        )
        patched = self.patch(both, edited(SMALL, "v1, s0", "v2, s0"))
        self.assertEqual(unkern.disassemble(patched).count("v2, s0"), 1)
        self.assertEqual(unkern.disassemble(patched).count("v1, s0"), 1)
        with_data = edited(SMALL, "s0\n", ".Lpi@rel32@lo\n") + ".Lpi: .float 3.14"
        self.assertIn(b"in.s:7:19: this needs the rest of its file", self.patch(both, with_data))

    def test_too_few_registers_rise(self):
        kernel = unkern.disassemble(unkern.assemble(edited(SMALL, "v1,", "v9,")))
        self.assertIn(".amdhsa_next_free_vgpr 12", kernel)

    def test_virtual_registers(self):
        rows = "".join(f".reg %r{i}, v\nv_mov_b32 %r{i}, {i}\n" for i in range(9))
        rows += "".join(f"v_add_u32 v0, v0, %r{i}\n" for i in range(9))
        text = edited(SMALL, "    s_endpgm", rows + "s_endpgm")
        for image in (unkern.assemble(text), self.patch(unkern.assemble(SMALL), text)):
            self.assertIn(".amdhsa_next_free_vgpr 12", unkern.disassemble(image))

    def test_bad_lines_are_named(self):
        for more, problem in [
            (".quad k", "16:7: the loader must fill in this address"),
            (".data\n.long k", "17:7: only the loader knows this address"),
            (".long nowhere - .", "16:7: this file does not define `nowhere`"),
            (".long k * 2", "16:7: expected a number, a difference of labels"),
            (".byte 256", "16:7: this does not fit in 1 byte"),
            (".zero 1 << 40", "16:7: expected a number from 0 to"),
            (".bss\n.byte 1", "17:1: this section holds only zeros"),
            (".amdgpu_lds x, 4, 4", "16:1: the directive `.amdgpu_lds` is not supported"),
            ('.section .tbss, "awT"', "16:10: the section `.tbss` is not supported"),
            ("s_nop 0", "16:1: this section holds no code"),
            (".text\ns_branch .Lnone", "17:10: there is no label `.Lnone`"),
            (".text\ns_nop 0\n.loc 7 1\ns_nop 0", "18:6: no `.file` line has this number"),
            (".popsection", "16:1: no `.pushsection`"),
            (".amdhsa_code_object_version 3", "16:29: a new code object has a version from 4"),
            (".amdgpu_metadata\namdhsa.kernels: [{.name: k}]\n.end_amdgpu_metadata", ".symbol"),
        ]:
            with self.subTest(more), self.assertRaises(unkern.Error) as raised:
                unkern.assemble(SMALL + more)
            self.assertIn(problem, str(raised.exception))
