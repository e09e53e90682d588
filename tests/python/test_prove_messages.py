"""What `prove` says of a mistake or of bad input, and what `patch`, `save` and `diff` say."""

import json
import re
import subprocess

import unkern
from edits import ProofCase, listing, prove, versions, with_nop

from support import BUILD, DEMO, FIXTURES, first

GPU = FIXTURES / "built/gpu.fatbin"
SUMS = (GPU, "sums", "sm_90")
CARRY = (FIXTURES / "built/kernels.fatbin", "carry", "sm_90a")
SAXPY = (DEMO, "*saxpy*", "sm_90")
BLOCK_SUM = (DEMO, "*block_sum*", "sm_90")
SCALE = (FIXTURES / "amd/gfx1100.co", "scale", "gfx1100")


class Listing:
    """A compiled kernel's listing, whose lines are found by a part of their text."""

    def __init__(self, file, name, arch):
        self.file = file
        self.lines = unkern.disassemble(file, name=name, arch=arch).splitlines()

    def __str__(self):
        return "\n".join(self.lines) + "\n"

    def number_of(self, part):
        (number,) = (number for number, line in enumerate(self.lines, 1) if part in line)
        return number

    def insert(self, line, before):
        self.lines.insert(self.number_of(before) - 1, line)
        return self

    def pop(self, part):
        return self.lines.pop(self.number_of(part) - 1)

    def move(self, part, before):
        return self.insert(self.pop(part), before)

    def replace(self, old, new):
        index = self.number_of(old) - 1
        self.lines[index] = self.lines[index].replace(old, new)
        return self

    def prove(self):
        return prove(self.file.read_bytes(), str(self))


class Mistakes(ProofCase):
    def assert_blamed(self, edited, word, *parts):
        """That the message has this word, and the number of each of these lines."""
        proof = edited.prove()
        self.assert_unproved(proof, word)
        for part in parts:
            self.assertRegex(proof.message, rf"\bline {edited.number_of(part)}\b", part)

    def test_the_listings_are_proved_without_a_mistake(self):
        for source in SUMS, CARRY, SAXPY, BLOCK_SUM, SCALE:
            with self.subTest(source[1]):
                self.assert_proved(Listing(*source).prove())

    def test_a_use_above_its_load(self):
        edited = Listing(*SAXPY).move("FFMA", before="LDG.E R7")
        edited.replace("[B--2---:R-:W-:Y:S05]", "")
        self.assert_blamed(edited, "R7", "STG", "LDG.E R7")

    def test_a_store_above_its_load(self):
        edited = Listing(*SUMS).move("LDG", before="BAR.SYNC")
        self.assert_blamed(edited, "R0", "STS", "LDG")

    def test_a_use_of_a_carry_above_the_sum(self):
        edited = Listing(*CARRY).move("IMAD.X", before="IADD3 R6")
        self.assert_blamed(edited, "P1", "IMAD.X", "IADD3 R6")

    def test_two_dependent_sums_are_swapped(self):
        edited = Listing(*SUMS).move("IADD3 R7, R8, R11", before="IADD3 R0, R5")
        self.assert_blamed(edited, "R0|R7", "IADD3 R7, R8, R11")

    def test_a_live_pointer_is_overwritten(self):
        edited = Listing(*SUMS).insert("MOV R2, 0x0", before="STS")
        self.assert_blamed(edited, "address.*R2", "STG", "MOV R2, 0x0")

    def test_the_predicate_of_a_loop_is_overwritten(self):
        edited = Listing(*SUMS).insert("ISETP.EQ.AND P1, PT, RZ, RZ, PT", before="LDS R11")
        self.assert_blamed(edited, "P1", "BRA .L0", "ISETP.EQ")

    def test_a_descriptor_is_overwritten(self):
        edited = Listing(*SUMS).insert("UMOV UR6, 0x0", before="STS")
        self.assert_blamed(edited, "UR6", "STG", "UMOV UR6")

    def test_a_barrier_is_deleted(self):
        edited = Listing(*SUMS)
        edited.pop("BAR.SYNC")
        self.assert_blamed(edited, "BAR", "LDS R8, [R4] ")

    def test_a_load_above_a_barrier(self):
        edited = Listing(*SUMS).move("LDS R8, [R4] ", before="BAR.SYNC")
        self.assert_blamed(edited, "BAR", "LDS R8, [R4] ", "BAR.SYNC")

    def test_a_live_pointer_is_overwritten_on_amd(self):
        edited = Listing(*SCALE).insert("v_mov_b32 v2, 0", before="s_or_b32")
        self.assert_blamed(edited, "v2", "v_mov_b32 v2, 0")

    def test_the_offset_is_that_of_the_slip(self):
        kernel = unkern.load(DEMO).kernel("*saxpy*", arch="sm_90")
        product = first(kernel, "FFMA")
        product.operands[1] = "-R2"
        proof = kernel.prove()
        self.assertFalse(proof)
        self.assertEqual((proof.id, proof.offset), (kernel.id, product.offset))


class BadInput(ProofCase):
    def test_kernels_that_do_not_correspond(self):
        original = listing("sm_90")
        for old, new, pattern in [
            (".kernel k", ".kernel other", "no kernel of this name"),
            (".target sm_90", ".target sm_90a", "sm_90a.*sm_90"),
            (".param 8", ".param 8\n.param 4", "parameters"),
            (".param 8", ".param 16", "parameters"),
            (".shared 4096", ".shared 2048", "2048 .*shared memory"),
        ]:
            with self.subTest(new):
                self.assert_unproved(prove(original, original.replace(old, new)), pattern)

    def test_other_architectures(self):
        for old, new in ("sm_50", "sm_90"), ("gfx90a", "gfx942"), ("sm_90", "gfx90a"):
            with self.subTest(old=old, new=new):
                self.assert_unproved(prove(listing(old), listing(new)), f"{new}.*{old}")

    def test_two_unrelated_kernels(self):
        one, other = unkern.load(GPU).kernels(["sums", "jumps"], arch="sm_90")
        self.assertTrue(unkern.prove(one, one))
        self.assertFalse(unkern.prove(one, other))

    def test_raw_words(self):
        for arch, word in ("sm_90", ".inst.plain 0xfff"), ("gfx90a", ".inst 0xbfff0000"):
            original = unkern.disassemble(unkern.assemble(listing(arch)))
            raw = re.sub(r".*(STG|global_store)", rf"{word}\n\g<0>", original)
            for before in original, raw:
                with self.subTest(arch=arch, is_new=before is original):
                    self.assert_unproved(prove(before, raw), "raw word")

    def test_a_kernel_is_not_proved_if_its_callee_has_changed(self):
        file = FIXTURES / "amd/gfx1100.co"
        binary = unkern.load(file)
        binary.kernel("*twice*").insert(1, "v_mov_b32 v0, 0")
        self.assert_unproved(binary.kernel("*calls*").prove(), "twice")
        self.assert_proved(binary.kernel("scale").prove())

    def test_a_kernel_is_not_proved_if_its_data_have_changed(self):
        text = unkern.disassemble(FIXTURES / "amd/gfx90a.co", module=True)
        edited = text.replace("0x9, 0x7, 0x9, 0x3", "0x9, 0x7, 0x9, 0x4")
        self.assertTrue(unkern.prove(text.encode(), text.encode(), "scale"))
        self.assert_unproved(unkern.prove(text.encode(), edited.encode(), "scale"), "digits")

    def test_what_cannot_be_read_is_an_error(self):
        good = listing("sm_90").encode()
        for bad in b"", b"no code", DEMO.read_bytes()[:100], good.replace(b"S2R", b"S2X"):
            for pair in (good, bad), (bad, good):
                with self.subTest(bad[:8]), self.assertRaises(unkern.Error):
                    unkern.prove(*pair)


class Commands(ProofCase):
    def setUp(self):
        self.folder = self.scratch()
        self.output = self.folder / "patched"
        self.harmless = self.write("harmless.sass", Listing(*SAXPY).insert("NOP", before="FFMA"))
        slip = Listing(*SAXPY).insert("MOV R4, RZ", before="STG")
        self.slip = self.write("slip.sass", slip)
        self.slip_line = rf"\bline {slip.number_of('MOV R4, RZ')}\b"

    def write(self, name, text):
        path = self.folder / name
        path.write_text(str(text))
        return path

    def unkern(self, status, *arguments):
        done = subprocess.run([BUILD / "unkern", *arguments], capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_prove_has_a_line_for_each_kernel(self):
        lines = self.unkern(0, "prove", DEMO, DEMO, "--arch", "sm_90").stdout.splitlines()
        self.assertEqual(lines[1:], ["proved 1.2 sm_90 _Z5saxpyifPKfPf", "2 of 2 kernels proved"])
        text = self.unkern(1, "prove", DEMO, self.slip).stdout
        self.assertRegex(text, rf"^not proved 1.2 .*\n  .*{self.slip_line}.*\n0 of 1 ")

    def test_prove_as_json(self):
        (good,) = json.loads(self.unkern(0, "prove", DEMO, self.harmless, "--json").stdout)[
            "kernels"
        ]
        (bad,) = json.loads(self.unkern(1, "prove", DEMO, self.slip, "--json").stdout)["kernels"]
        self.assertEqual([good["name"], good["proved"]], ["_Z5saxpyifPKfPf", True])
        self.assertIsNone(good["offset"])
        self.assertEqual([bad["proved"], bad["offset"]], [False, 0x120])  # the STG
        self.assertRegex(bad["message"], self.slip_line)

    def test_patch_says_whether_an_edit_computes_the_same(self):
        for source, pattern in [
            (self.harmless, "kernel 1.2 computes the same"),
            (self.slip, f"kernel 1.2 is not proved.*{self.slip_line}"),
        ]:
            with self.subTest(source.name):
                notes = self.unkern(0, "patch", DEMO, source, "-o", self.output).stderr
                (note,) = (line for line in notes.splitlines() if "the same" in line)
                self.assertRegex(note, pattern)
                self.assertNotEqual(self.output.read_bytes(), DEMO.read_bytes())
                self.output.unlink()

    def test_patch_says_nothing_of_a_kernel_that_is_not_edited(self):
        source = self.write("unedited.sass", Listing(*SAXPY))
        self.assertEqual(self.unkern(0, "patch", DEMO, source, "-o", self.output).stderr, "")

    def test_patch_same_writes_only_what_is_proved(self):
        refusal = self.unkern(2, "patch", "--same", DEMO, self.slip, "-o", self.output).stderr
        self.assertRegex(refusal, self.slip_line)
        self.assertFalse(self.output.exists())
        self.unkern(0, "patch", "--same", DEMO, self.harmless, "-o", self.output)
        written = self.output.read_bytes()
        self.unkern(2, "patch", "--same", DEMO, self.slip, "-o", self.output)
        self.assertEqual(self.output.read_bytes(), written)
        self.unkern(0, "prove", DEMO, self.output)

    def test_patch_same_judges_a_whole_image_too(self):
        before, after = versions("sm_90", "- FADD R4, R4, R5\n+ FMUL R4, R4, R5")
        file, harmless, slip = (self.folder / name for name in ("file", "harmless", "slip"))
        for path, text in (file, before), (harmless, with_nop(before)), (slip, after):
            path.write_bytes(unkern.assemble(text))
        refusal = self.unkern(2, "patch", "--same", file, slip, "-o", self.output).stderr
        self.assertIn("FMUL", refusal)
        self.assertFalse(self.output.exists())
        notes = self.unkern(0, "patch", "--same", file, harmless, "-o", self.output).stderr
        self.assertIn("computes the same", notes)

    def test_diff_tells_other_registers_from_another_result(self):
        body = "FMUL R8, R4, R5\nFADD R4, R8, R6"
        original = self.write("original.sass", listing("sm_90", body))
        for old, new, is_proved, verdict in [
            ("R8", "R9", True, "  computes the same"),
            ("R6", "R7", False, "  may compute something else: .*R7"),
        ]:
            other = self.write("other.sass", listing("sm_90", body.replace(old, new)))
            with self.subTest(new):
                lines = self.unkern(1, "diff", original, other).stdout.splitlines()
                self.assertRegex(lines[1], verdict)
                self.assertEqual("1 changed (1 proved" in lines[-1], is_proved)
                answer = json.loads(self.unkern(1, "diff", original, other, "--json").stdout)
                self.assertEqual([kernel["proved"] for kernel in answer["kernels"]], [is_proved])


class Saving(ProofCase):
    def setUp(self):
        self.binary = unkern.load(DEMO)
        self.kernel = self.binary.kernel("*saxpy*", arch="sm_90")
        self.output = self.scratch() / "saved"

    def test_a_harmless_edit_is_noted_and_saved(self):
        self.kernel.rename({"R7": "R6"})
        with self.assertLogs("unkern") as notes:
            self.binary.save(self.output, same=True)
        self.assertIn("kernel 1.2 computes the same", "\n".join(notes.output))
        self.assertEqual(self.output.read_bytes(), self.binary.to_bytes(same=True))
        self.assertNotEqual(self.output.read_bytes(), DEMO.read_bytes())

    def test_another_result_is_noted_and_only_refused_with_same(self):
        first(self.kernel, "FFMA").operands[1] = "-R2"
        with self.assertRaisesRegex(unkern.Error, "not proved"):
            self.binary.to_bytes(same=True)
        with self.assertRaisesRegex(unkern.Error, "not proved"):
            self.binary.save(self.output, same=True)
        self.assertEqual(list(self.output.parent.iterdir()), [])
        with self.assertLogs("unkern") as notes:
            self.binary.save(self.output)
        self.assertIn("kernel 1.2 is not proved", "\n".join(notes.output))

    def test_the_answers_for_a_file(self):
        first(self.kernel, "FFMA").operands[1] = "-R2"
        proofs = unkern.prove(DEMO, self.binary, arch="sm_90")
        self.assertEqual(
            [(one.id, one.proved) for one in proofs.kernels], [("1.1", True), ("1.2", False)]
        )
        self.assertEqual(
            (bool(proofs), len(proofs), proofs.message), (False, 2, proofs[-1].message)
        )
        self.assertTrue(unkern.prove(DEMO, self.binary, "*block_sum*"))
