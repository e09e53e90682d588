"""NVIDIA's modules gain variables, functions and room, and lose functions."""

import contextlib
import io
import struct
import subprocess
import sys
from array import array

import unkern

from support import BUILD, FIXTURES, Case, command, first

LAUNCH = FIXTURES / "built/launch.fatbin"
LINKED = FIXTURES / "built/moving.linked.fatbin"
KERNELS = FIXTURES / "built/kernels.fatbin"
# Stores R22 at an address, on sm_90.
STORE = """
MOV R20, 32@lo({0})
MOV R21, 32@hi({0})
ULDC.64 UR20, c[0x0][0x208]
STG.E desc[UR20][R20.64], R22
"""
MARK = f"""
.target sm_90
.kernel mark
.new
.variable marks, global, 8
.param 4
LDC R22, c[0x0][0x210]
{STORE.format("marks+4")}
EXIT
"""
DOUBLE = """
.target sm_90
.kernel double
.new
.device
.frame 32
IADD3 R40, R4, R4, RZ
MOV R4, R40
RET.ABS.NODEC R20 0x0
"""
CALLER = f"""
.target sm_90
.kernel caller
.new
.variable result, global, 4
LDC R1, c[0x0][0x28]
MOV R4, 21
MOV R20, 0x0 reloc(R_CUDA_ABS32_LO_32, caller, .Lback)
MOV R21, 0x0 reloc(R_CUDA_ABS32_HI_32, caller, .Lback)
CALL.ABS.NOINC 0x0 reloc(R_CUDA_ABS55_16_34, {{}}, 0)
.Lback:
MOV R22, R4
{STORE.format("result")}
EXIT
"""


def words(data):
    return list(array("I", data))


def names(data):
    return [kernel.name for kernel in unkern.load(data).kernels()]


class Growth(Case):
    def patch(self, file, listing, *options):
        """The new file, or else the message."""
        return command("patch", file, "-", "-o", "-", *options, stdin=listing)

    def check_comes_back(self, data):
        path = self.scratch() / "grown"
        path.write_bytes(data)
        self.assertIn(b" 0 differences", command("verify", path))


class Variables(Growth):
    def setUp(self):
        self.binary = unkern.load(LAUNCH)
        self.count = self.binary.kernel("count", arch="sm_90")

    def test_old_and_new_ones_hold_their_values(self):
        self.count.add_global("zeros", 12)
        self.count.add_global("data", 12, struct.pack("I", 9))
        self.count.add_constant("table", struct.pack("3I", 5, 6, 7))
        self.count.insert(1, "LDC R22, c[0x3][table+4]" + STORE.format("zeros + 2*4"))
        self.count.insert(1, "MOV R2, 8\nLDC R22, c[0x3][R2+table]" + STORE.format("data+4"))
        found = self.count.launch(1, 2, [], variables={"step": array("I", [1, 2])}).globals
        self.assertEqual(words(found["zeros"]), [0, 0, 6])
        self.assertEqual(words(found["data"]), [9, 7, 0])
        self.assertEqual(words(found["counter"]), [10])
        self.assertNotIn("table", found)
        self.check_comes_back(self.binary.to_bytes())

    def test_kernels_share_what_they_declare_alike(self):
        copy = self.binary.kernel("copy", arch="sm_90")
        for kernel in (self.count, copy):
            kernel.add_global("shared", 4)
        self.binary.to_bytes()
        copy.add_global("other", 4)
        self.count.add_global("other", 8)
        self.assertRaisesRegex(unkern.Error, "declared otherwise", self.binary.to_bytes)

    def test_declaring_what_the_module_has_changes_nothing(self):
        self.count.add_global("counter", 4)
        self.assertEqual(self.binary.to_bytes(), LAUNCH.read_bytes())

    def test_each_generation_gets_its_relocations(self):
        for arch, move, relocation in [
            ("sm_50", "MOV32I", "R_CUDA_ABS32_HI_20, v)"),
            ("sm_80", "UMOV", "R_CUDA_ABS32_HI_32, v)"),
            ("sm_120", "MOV", "R_CUDA_ABS32_HI_32, v, 0x0)"),
        ]:
            register = "UR4" if move == "UMOV" else "R4"
            lines = f".variable v, global, 8\n.kernel k\n{move} {register}, 32@HI(v)\nEXIT\n"
            cubin = unkern.assemble(f".target {arch}\n{lines}")
            self.assertIn(relocation, unkern.disassemble(cubin))
            self.check_comes_back(cubin)

    def test_what_is_refused(self):
        listing = str(self.count)
        for message, lines in [
            ("has a `counter` already, of 4 bytes", ".variable counter, global, 8"),
            ("starts with other data", ".variable counter, global, 4 = .word 8"),
            ("is aligned to only", ".variable counter, global, 4, 256"),
            ("of another kind", ".variable step, global, 8"),
            ("of another kind", ".variable copy, global, 8"),
            ("expected `global` or `constant`", ".variable v, shared, 8"),
            ("has 1 to", ".variable v, global, 0"),
            ("a power of two", ".variable v, global, 8, 3"),
            ("these are 8 bytes", ".variable v, global, 4 = .word 1, 2"),
            ("the most is 65536", ".variable v, constant, 65536"),
            ("does not define `countr`", "MOV R2, 32@lo(countr)"),
            ("`step` is no global", "MOV R2, 32@lo(step)"),
            ("`counter` is no constant", "LDC R2, c[0x3][counter]"),
            ("outside the bank", "LDC R2, c[0x3][step-4]"),
            ("only MOV and UMOV", "IADD3 R2, R2, 32@lo(counter), RZ"),
            ("expected `32@lo", "MOV R2, 32@mid(counter)"),
        ]:
            with self.subTest(lines):
                edited = listing.replace(".stack 0\n", f".stack 0\n{lines}\n")
                self.assertRegex(self.patch(LAUNCH, edited).decode(), rf":11:\d+: .*{message}")

    def test_a_named_constant_is_not_taken_for_an_old_one(self):
        listing = str(self.count)
        self.assertIn("c[0x3][R0]", listing)
        edited = listing.replace("c[0x3][R0]", "c[0x3][R0+own]")
        edited = edited.replace(".stack 0\n", ".stack 0\n.variable own, constant, 8\n")
        self.assertIn(b"is not proved", self.patch(LAUNCH, edited, "--same"))
        folder = self.scratch()
        (folder / "a.sass").write_text(listing)
        (folder / "b.sass").write_text(edited)
        self.assertIn(b"not proved", command("prove", folder / "a.sass", folder / "b.sass"))


class Reading(Growth):
    def test_launch_saves_a_global(self):
        out = self.scratch() / "out.npy"
        line = ["launch", LAUNCH, "-k", "count", "--grid", "1", "--block", "2", "--global"]
        command(*line, f"counter:{out}", "--variable", "step=2xu32:1,2")
        self.assertIn(b"'|u1'", out.read_bytes())
        self.assertEqual(words(out.read_bytes()[-4:]), [10])
        self.assertIn(b"has no global `step`", command(*line, f"step:{out}"))

    def test_run_saves_those_of_each_module(self):
        if not (BUILD / "unkern").resolve().with_name("stand-in").exists():
            self.skipTest("the stand-in for CUDA is not built")
        folder = self.scratch()
        program = f"""if True:
            import ctypes as c
            cuda, module, kernel = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p()
            cuda.cuInit(0)
            for value in (c.c_int(3), c.c_int(4)):
                assert cuda.cuModuleLoad(c.byref(module), b"{folder}/mark.cubin") == 0
                cuda.cuModuleGetFunction(c.byref(kernel), module, b"mark")
                arguments = (c.c_void_p * 1)(c.addressof(value))
                assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None) == 0
                cuda.cuModuleUnload(module)"""
        odd = '.variable "../a\\x0ab", global, 1\n'
        (folder / "mark.cubin").write_bytes(unkern.assemble(MARK + odd))
        run = [BUILD / "unkern", "run", "--globals", folder / "out", "--"]
        subprocess.run([*run, sys.executable, "-S", "-c", program], check=True)
        saved = {path.name: path.read_bytes() for path in (folder / "out").iterdir()}
        self.assertEqual(words(saved.pop("marks.npy")[-8:]), [0, 3])
        self.assertEqual(words(saved.pop("marks.2.npy")[-8:]), [0, 4])
        self.assertEqual([name[:7] for name in saved], ["___a_b-"] * 2)


class Room(Growth):
    def run_with(self, kernel, lines, arguments, at=1):
        kernel.add_global("seen", 4)
        kernel.insert(at, lines + STORE.format("seen"))
        return words(kernel.launch(1, 1, arguments).globals["seen"])[0]

    def test_a_parameter(self):
        kernel = unkern.load(LAUNCH).kernel("copy", arch="sm_90")
        self.assertEqual([kernel.add_parameter(1), kernel.add_parameter(4)], [0x220, 0x224])
        out = array("I", [0])
        arguments = [array("I", [5]), out, 1, 77]
        self.assertEqual(self.run_with(kernel, "LDC R22, c[0x0][0x224]", arguments), 77)
        self.assertEqual(out[0], 5)
        self.assertIn("other parameters", kernel.prove().message)

    def test_shared_memory(self):
        binary = unkern.load(LAUNCH)
        kernel = binary.kernel("copy", arch="sm_90")
        self.assertEqual([kernel.add_shared(4), kernel.add_shared(4, 64)], [0x400, 0x440])
        lines = "MOV R23, 9\nSTS [0x440], R23\nLDS R22, [0x440]"
        self.assertEqual(self.run_with(kernel, lines, [array("I", [5]), array("I", [0])]), 9)
        self.assertRaisesRegex(unkern.Error, "the most is", kernel.add_shared, 48 << 10)
        for dynamic in binary.kernels("reverse"):
            self.assertRaisesRegex(unkern.Error, "dynamic shared", dynamic.add_shared, 4)
        self.assertEqual(unkern.load(KERNELS).kernel("caller", arch="sm_86").add_shared(4), 256)

    def test_a_frame_lies_above_the_old_one(self):
        binary = unkern.load(LAUNCH)
        kernel = binary.kernel("say", arch="sm_90")
        self.assertEqual([kernel.add_frame(4), kernel.add_frame(20)], [8, 24])
        kernel.insert(first(kernel, "STL"), "MOV R23, 9\nSTL [R1+8], R23\nSTL [R1+40], R23")
        lines = "LDL R22, [R1+8]\nLDL R23, [R1+40]\nIADD3 R22, R22, R23, RZ"
        with self.printed() as text:
            self.assertEqual(self.run_with(kernel, lines, [3], first(kernel, "EXIT")), 18)
        self.assertEqual(text.getvalue(), "number 3\n")
        self.assertEqual(unkern.load(binary.to_bytes()).kernel(id=kernel.id).frame_size, 56)

    def test_each_generation_gets_a_frame(self):
        for file in (KERNELS, FIXTURES / "older/sm_35.cubin", FIXTURES / "older/sm_50.cubin"):
            binary = unkern.load(file)
            kernels = [kernel for kernel in binary.kernels() if kernel.is_entry]
            for kernel in kernels:
                self.assertLessEqual(kernel.add_frame(4), kernel.frame_size)
            grown = unkern.load(binary.to_bytes())
            for kernel in kernels:
                self.assertEqual(grown.kernel(id=kernel.id).frame_size, kernel.frame_size + 16)

    def test_a_frame_needs_a_known_prologue(self):
        kernel = unkern.load(LAUNCH).kernel("say", arch="sm_90")
        kernel.insert(first(kernel, "STL"), "LOP3.LUT R1, R1, 0xffffffc0, RZ, 0xc0, !PT")
        self.assertRaisesRegex(unkern.Error, "sets R1 in a way", kernel.add_frame, 4)

    @staticmethod
    def printed():
        return contextlib.redirect_stdout(io.StringIO())


class Functions(Growth):
    def result_of(self, data):
        return words(unkern.load(data).kernel("caller").launch(1, 1, []).globals["result"])[0]

    def test_patch_adds_a_kernel_and_its_callee(self):
        data = self.patch(LINKED, CALLER.format("double") + DOUBLE)
        self.assertEqual(names(data), [*names(LINKED), "caller", "double"])
        self.assertEqual(self.result_of(data), 42)
        self.assertRegex(
            str(unkern.load(data).kernel("caller")), r"registers 43\n(.*\n){2}.stack 32"
        )
        self.check_comes_back(data)

    def test_asm_makes_device_functions(self):
        self.assertEqual(self.result_of(unkern.assemble(DOUBLE + CALLER.format("double"))), 42)

    def test_a_new_kernel_calls_an_old_function(self):
        self.assertEqual(self.result_of(self.patch(LINKED, CALLER.format("_Z6triplei"))), 63)

    def test_the_others_work_after_a_removal(self):
        gone = ["groups", "recursion", "_Z9fibonaccii"]
        data = self.patch(LINKED, ".target sm_90\n" + "".join(f".remove {n}\n" for n in gone))
        self.assertEqual(names(data), [name for name in names(LINKED) if name not in gone])
        for kernel in unkern.load(data).kernels():
            self.assertTrue(unkern.prove(unkern.load(LINKED).kernel(kernel.name), kernel))
        self.check_comes_back(data)

    def test_a_cubin_may_lose_all_and_gain_one_again(self):
        empty = self.scratch() / "empty.cubin"
        empty.write_bytes(unkern.assemble(MARK))
        empty.write_bytes(self.patch(empty, ".target sm_90\n.remove mark\n"))
        self.assertEqual(names(empty), [])
        self.assertNotIn(b".nv.info", command("dis", "--module", empty).split(b".section 4")[1])
        kernel = unkern.load(self.patch(empty, MARK)).kernel()
        self.assertEqual(words(kernel.launch(1, 1, [3]).globals["marks"]), [0, 3])

    def test_a_module_listing_does_the_same(self):
        listing = command("dis", "--module", LINKED).decode()
        more = CALLER.format("double") + DOUBLE + ".remove groups\n"
        edited = listing.replace("\n.end", "\n" + more.replace(".new\n", "") + ".end")
        self.assertEqual(self.patch(LINKED, edited), self.patch(LINKED, more))

    def test_kernels_are_simply_written_and_deleted(self):
        head, *kernels = command("dis", "--module", LINKED).decode().split("\n.kernel ")
        kept = [kernel for kernel in kernels if not kernel.startswith("groups")]
        edited = "\n.kernel ".join([head, "fresh\nEXIT", *kept])
        plain = ".target sm_90\n.kernel fresh\n.new\nEXIT\n.remove groups\n"
        self.assertEqual(self.patch(LINKED, edited), self.patch(LINKED, plain))
        notes = subprocess.run(
            [BUILD / "unkern", "asm", "-", "-o", "-"], input=edited.encode(), capture_output=True
        ).stderr
        self.assertIn(b"fresh is added", notes)
        self.assertIn(b"groups is removed", notes)
        cut = "\n.kernel ".join([head, *kernels[:-1]])
        self.assertIn(b"has been cut off", self.patch(LINKED, cut))
        self.assertIn(b"lacks the kernel", self.patch(LINKED, cut.replace(".version 2", "")))

    def test_a_pass_does_the_same(self):
        binary = unkern.load(LINKED)
        old = binary.kernel("groups")
        binary.remove_kernel(old)
        binary.add_kernel(DOUBLE)
        caller = binary.add_kernel(CALLER.format("double"))
        caller.instructions[1].operands[1] = "0x5"
        self.assertEqual(words(caller.launch(1, 1, []).globals["result"]), [10])
        self.assertEqual(self.result_of(binary.to_bytes()), 10)
        self.assertNotIn("groups", names(binary.to_bytes()))
        self.assertNotIn(old, binary.kernels())
        self.assertRaisesRegex(unkern.Error, "has been removed", str, old)

    def test_what_is_refused(self):
        remove = ".target sm_90\n.remove {}\n".format
        for message, listing, *options in [
            ("since recursion calls it", remove("_Z9fibonaccii")),
            ("since pointers calls it or takes its address", remove("_Z6triplei")),
            ("no selected sm_90 kernel", remove("gruops")),
            ("with --same", remove("groups"), "--same"),
            ("no selected sm_90 kernel", MARK.replace(".new", "")),
            ("has a `groups` already", MARK.replace("kernel mark", "kernel groups")),
            ("no sm_80 image", ".target sm_80\n.kernel k\n.new\nEXIT\n"),
            ("which is a kernel", CALLER.format("groups")),
            ("bank 2", CALLER.format("_Z6choosePii$21")),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.patch(LINKED, listing, *options).decode("latin-1"))
