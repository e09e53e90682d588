"""What kernels and instructions say of themselves."""

import json
import re

import unkern

from support import DEMO, FIXTURES, SAMPLES, Case, command, first


def parts(ins):
    return ins.guard, ins.mnemonic, ins.modifiers, ins.operands


class Reading(Case):
    def test_kernels_are_those_that_ls_lists(self):
        fields = ["id", "name", "demangled", "code_size", "registers", "shared", "frame_size"]
        for file in SAMPLES:
            images = json.loads(command("ls", file, "--json"))["images"]
            binary = unkern.load(file)
            self.assertEqual(
                [(image.index, image.kind, image.arch, image.size) for image in binary.images],
                [(image["index"], image["kind"], image["arch"], image["size"]) for image in images],
            )
            self.assertEqual(
                [[getattr(kernel, field) for field in fields] for kernel in binary.kernels()],
                [[k[field] for field in fields] for image in images for k in image["kernels"]],
            )

    def test_blocks_are_those_of_cfg(self):
        fields = ["start", "end", "successors", "live_in"]
        for file in SAMPLES:
            graphs = json.loads(command("cfg", file, "--live", "--format", "json"))["kernels"]
            for kernel, graph in zip(unkern.load(file).kernels(), graphs, strict=True):
                self.assertEqual(
                    [[getattr(block, field) for field in fields] for block in kernel.blocks],
                    [[block[field] for field in fields] for block in graph["blocks"]],
                )

    def test_lines_and_offsets_are_those_of_dis(self):
        for file in SAMPLES:
            for kernel in unkern.load(file).kernels():
                shown = unkern.disassemble(file, id=kernel.id, hex=True)
                lines = re.findall(r"^    ([\[a-z].*?) */[/*] (\w+):", shown, re.M)
                self.assertEqual(
                    [(str(ins), ins.offset) for ins in kernel.instructions],
                    [(line, int(offset, 16)) for line, offset in lines],
                )

    def test_an_nvidia_instruction(self):
        kernel = unkern.load(DEMO).kernel("saxpy*", arch="sm_90")
        load = first(kernel, "LDG")
        self.assertEqual(str(load), "[B------:R-:W2:-:S01]       LDG.E R2, desc[UR4][R2.64] ;")
        self.assertEqual(parts(load), (None, "LDG", ["E"], ["R2", "desc[UR4][R2.64]"]))
        self.assertEqual((load.reads, load.writes), (["R2", "R3", "UR4", "UR5"], ["R2"]))
        self.assertEqual(parts(first(kernel, "EXIT")), ("P0", "EXIT", [], []))
        self.assertEqual(first(kernel, "EXIT").reads, ["P0"])

    def test_an_amd_instruction(self):
        kernel = unkern.load(FIXTURES / "amd/gfx1201.co").kernel("scale")
        load = first(kernel, "global_load_b32")
        self.assertEqual((load.reads, load.writes), (["v1", "s4", "s5", "exec_lo"], ["v1"]))
        self.assertIsNone(load.control)

    def test_the_parts_of_a_line(self):
        nvidia = unkern.load(DEMO).kernel("saxpy*", arch="sm_90")
        amd = unkern.load(FIXTURES / "amd/gfx90a.co").kernel("scale")
        for kernel, line, *expected in [
            (nvidia, "@!P1 FADD.FTZ R0,-|R1|,0.5", "!P1", "FADD", "FTZ", "R0;-|R1|;0.5"),
            (nvidia, "RET.REL.NODEC R20 0x0 ;", None, "RET", "REL;NODEC", "R20;0x0"),
            (amd, "ds_read_b32 v0, v1 offset:16", None, "ds_read_b32", "offset:16", "v0;v1"),
            (amd, "flat_load_dword v0, v[2:3] glc", None, "flat_load_dword", "glc", "v0;v[2:3]"),
            (amd, "s_waitcnt vmcnt(0) lgkmcnt(0)", None, "s_waitcnt", "", "vmcnt(0) lgkmcnt(0)"),
        ]:
            kernel.insert(0, line)
            guard, mnemonic, modifiers, operands = parts(kernel.instructions[0])
            self.assertEqual([guard, mnemonic, ";".join(modifiers), ";".join(operands)], expected)

    def test_instructions_are_a_sequence(self):
        instructions = unkern.load(DEMO).kernel(id="1.2").instructions
        each = list(instructions)
        self.assertEqual([ins.index for ins in each], list(range(32)))
        self.assertEqual(instructions[-1], each[31])
        self.assertEqual(instructions[9:2:-3], each[9:2:-3])
        self.assertEqual(list(reversed(instructions)), each[::-1])
        self.assertEqual(len({*each, *instructions}), 32)
        for index in (32, -33):
            self.assertRaises(IndexError, instructions.__getitem__, index)

    def test_reprs(self):
        binary = unkern.load(DEMO.read_bytes())
        kernel = binary.kernel(id="1.2")
        exit = first(kernel, "EXIT")
        things = [binary, binary.images[1], kernel, kernel.instructions, kernel.blocks[0], exit]
        self.assertEqual(
            [repr(thing) for thing in (*things, exit.control)],
            [
                "<Binary memory: 3 images>",
                "<Image 1: cubin sm_90, 6496 bytes>",
                "<Kernel 1.2 sm_90 saxpy(int, float, float const*, float*)>",
                "<32 instructions of kernel 1.2>",
                "<Block 0x0-0x80 -> 0x80>",
                "<Instruction 7: @P0  EXIT ;>",
                "<Control wait_mask=0x0 read_barrier=None write_barrier=None yields=False stall=5>",
            ],
        )
