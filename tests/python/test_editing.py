"""Edits, against the same edits to a listing, and the handles that outlive them."""

import gc
import os
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import unkern

from support import DEMO, FIXTURES, SAMPLES, Case, command, first, nop


def saxpy():
    binary = unkern.load(DEMO)
    return binary, binary.kernel("saxpy*", arch="sm_90")


def state(ins):
    return ins.mnemonic, ins.offset, ins.has_known_effects and (ins.reads, ins.writes)


class Edits(Case):
    def test_an_unedited_file_is_saved_as_it_was(self):
        for file in SAMPLES:
            binary = unkern.load(file)
            for kernel in binary.kernels():
                kernel.insert(1, nop(kernel))
                kernel.remove(1)
            self.assertEqual(binary.to_bytes(), file.read_bytes(), file)

    def test_insert_is_an_edit_to_the_listing(self):
        for file, id in [(DEMO, "0.1"), (FIXTURES / "amd/program", "1.3")]:
            binary = unkern.load(file)
            kernel = binary.kernel(id=id)
            for ins in kernel.instructions:
                if ins.mnemonic in ("FADD", "STS", "s_waitcnt"):
                    kernel.insert(ins, nop(kernel))
            listing = unkern.disassemble(file, id=id)
            lines = r"^    (.* (FADD|STS)|s_waitcnt) "
            edited, count = re.subn(lines, nop(kernel) + r"\n\g<0>", listing, flags=re.M)
            self.assertGreater(count, 1)
            patched = command("patch", file, "-", "-o", "-", stdin=edited)
            self.assertEqual(binary.to_bytes(), patched)

    def test_handles_foretell_the_saved_code(self):
        chance = random.Random(1)
        for file in SAMPLES:
            binary = unkern.load(file)
            for kernel in binary.kernels():
                for ins in chance.sample(list(kernel.instructions), 2):
                    kernel.insert(ins, nop(kernel))
            saved = unkern.load(binary.to_bytes(allow_hazards=True))
            for kernel, again in zip(binary.kernels(), saved.kernels(), strict=True):
                foretold = list(map(state, kernel.instructions))
                self.assertEqual(foretold, list(map(state, again.instructions[: len(foretold)])))

    def test_a_branch_reaches_what_is_inserted_at_its_target(self):
        binary = unkern.load(unkern.assemble(".target sm_90\n.kernel k\nBRA end\nNOP\nend: EXIT"))
        kernel = binary.kernel()
        kernel.insert(2, "MOV R0, 0x1")
        self.assertRegex(unkern.disassemble(binary.to_bytes()), r"\.L0:\n.* MOV R0, 0x1 ;\n.* EXIT")
        kernel.remove(2)
        self.assertRegex(unkern.disassemble(binary.to_bytes()), r"\.L0:\n.* EXIT")

    def test_replace_raises_the_register_count_with_a_note(self):
        binary, kernel = saxpy()
        kernel.replace(first(kernel, "FFMA"), "FMUL R30, R2, UR6\nFADD R7, R30, R7")
        with self.assertLogs("unkern") as notes:
            saved = unkern.load(binary.to_bytes()).kernel(id=kernel.id)
        self.assertIn("raised the register count from 10 to 33", "\n".join(notes.output))
        self.assertEqual(
            [ins.mnemonic for ins in saved.instructions[16:19]], ["FMUL", "FADD", "STG"]
        )
        self.assertEqual((saved.registers, saved.findings), (33, []))

    def test_a_failed_edit_changes_nothing(self):
        binary, kernel = saxpy()
        listing = str(kernel)
        for lines, message in [
            ("NOP\nFOO R1", "no instruction `FOO`"),
            ("mine: BRA nowhere", "no label `nowhere`"),
            ("mine: NOP\nmine: NOP", "defined twice"),
            (".kernel other", "only instructions and labels"),
        ]:
            self.assertRaisesRegex(unkern.Error, message, kernel.insert, 3, lines)
            self.assertRaisesRegex(unkern.Error, message, kernel.replace, 3, lines)
        self.assertRaises(IndexError, kernel.insert, 33, "NOP")
        self.assertRaises(IndexError, kernel.remove, 32)
        stranger = binary.kernel(id="0.2").instructions[0]
        self.assertRaisesRegex(unkern.Error, "another kernel", kernel.remove, stranger)
        self.assertEqual((str(kernel), binary.to_bytes()), (listing, DEMO.read_bytes()))

    def test_saving_over_the_input_keeps_its_mode_and_the_handles(self):
        file = self.scratch() / "demo"
        shutil.copy(DEMO, file)
        file.chmod(0o751)
        binary = unkern.load(file)
        for count in (33, 34):
            binary.kernel(id="1.2").insert(0, "NOP")
            binary.save(file)
            self.assertEqual(len(binary.kernel(id="1.2").instructions), count)
            self.assertEqual(file.read_bytes(), binary.to_bytes())
        self.assertEqual(file.stat().st_mode & 0o777, 0o751)


class Controls(Case):
    def test_each_field_reaches_the_saved_code(self):
        binary, kernel = saxpy()
        control = first(kernel, "LDG").control
        control.stall, control.yields, control.wait_mask = 3, True, 0b101
        control.read_barrier, control.write_barrier = 4, None
        saved = unkern.load(binary.to_bytes(allow_hazards=True)).kernel(id=kernel.id)
        self.assertEqual(str(first(saved, "LDG"))[:21], "[B0-2---:R4:W-:Y:S03]")
        for field, value in [("stall", 16), ("wait_mask", 64), ("read_barrier", 6)]:
            self.assertRaisesRegex(unkern.Error, "at most", setattr, control, field, value)

    def test_a_stall_yields_only_where_it_must(self):
        for file, stall, yields in [
            (DEMO, 11, False),
            (DEMO, 12, True),
            (DEMO, 0, True),
            (FIXTURES / "older/sm_50.cubin", 15, False),
        ]:
            binary = unkern.load(file)
            control = binary.kernel(id="0.1").instructions[0].control
            control.yields, control.stall = False, stall
            saved = unkern.load(binary.to_bytes()).kernel(id="0.1").instructions[0].control
            self.assertEqual((saved.stall, saved.yields), (stall, yields))

    def test_a_hazard_is_found_and_refused(self):
        binary, kernel = saxpy()
        first(kernel, "FFMA").control.stall = 2
        (finding,) = kernel.findings
        self.assertEqual((finding.kind, finding.other_offset), ("short-stall", 0x100))
        self.assertEqual(finding.offset, first(kernel, "STG").offset)
        out = self.scratch() / "out"
        self.assertRaisesRegex(unkern.Error, "hazard: R7 is read 2 cycles", binary.save, out)
        self.assertFalse(out.exists())
        for keyword, count in [("allow_hazards", 1), ("reschedule", 0)]:
            binary.save(out, **{keyword: True})
            self.assertEqual(len(unkern.load(out).kernel(id=kernel.id).findings), count)

    def test_tuning_a_new_line_keeps_the_waits_for_it(self):
        binary, kernel = saxpy()
        kernel.insert(first(kernel, "STG"), "S2R R7, SR_TID.Y")
        kernel.instructions[17].control.stall = 9
        self.assertEqual(unkern.load(binary.to_bytes()).kernel(id=kernel.id).findings, [])


class Handles(Case):
    def test_they_outlive_their_owners(self):
        file = self.scratch() / "demo"
        shutil.copy(DEMO, file)
        binary = unkern.load(file)
        kernel = binary.kernel(id="1.2")
        load, rest, image = first(kernel, "LDG"), iter(kernel.instructions), binary.images[0]
        control = load.control
        del binary, kernel
        file.write_bytes(b"")
        gc.collect()
        control.stall = 3
        self.assertEqual((str(load)[17:20], load.writes, image.arch), ("S03", ["R2"], "sm_80"))
        self.assertEqual(sum(ins == load for ins in rest), 1)

    def test_they_follow_edits_through_any_handle(self):
        binary, kernel = saxpy()
        load, instructions = first(kernel, "LDG"), kernel.instructions
        binary.kernel(id=kernel.id).insert(0, "NOP\n" * 1000)
        self.assertEqual((load.index, load.offset, len(instructions)), (1013, 1013 * 16, 1032))
        self.assertEqual({kernel}, {binary.kernel(id=kernel.id)})
        self.assertNotEqual(kernel, saxpy()[1])

    def test_a_removed_instruction_keeps_only_its_text(self):
        _, kernel = saxpy()
        load = first(kernel, "LDG")
        control = load.control
        kernel.replace(load, "NOP")
        self.assertEqual((load.is_removed, load.operands[0]), (True, "R2"))
        self.assertEqual(repr(load), "<Instruction removed: LDG.E R2, desc[UR4][R2.64] ;>")
        for use in [
            lambda: load.offset,
            lambda: load.reads,
            lambda: load.free_registers,
            lambda: setattr(control, "stall", 1),
            lambda: kernel.remove(load),
        ]:
            self.assertRaisesRegex(unkern.Error, "has been removed or replaced", use)

    def test_threads_share_a_binary(self):
        def edit_all(binary):
            for kernel in binary.kernels():
                last = kernel.instructions[-1]
                kernel.insert(first(kernel, "STG"), "NOP")
                self.assertTrue(kernel.blocks and last.free_registers and str(kernel))
                self.assertEqual(kernel.findings, [])
            return unkern.disassemble(binary.to_bytes())

        shared, alone = unkern.load(DEMO), unkern.load(DEMO)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(edit_all, [shared] * 16))
        for _ in range(16):
            edit_all(alone)
        self.assertEqual(shared.to_bytes(), alone.to_bytes())

    def test_work_releases_the_gil(self):
        """Each reads a pipe that only another thread can fill."""
        pipe = self.scratch() / "pipe"
        os.mkfifo(pipe)
        with ThreadPoolExecutor(1) as pool:
            for work, expected in [(unkern.disassemble, ".kernel"), (unkern.load, "3 images")]:
                result = pool.submit(work, pipe)
                pipe.write_bytes(DEMO.read_bytes())
                self.assertIn(expected, str(result.result()))

    def test_python_exits_quietly_while_threads_work(self):
        script = f"""
import itertools, threading, time, unkern
data = open({str(FIXTURES / "built/large.fatbin")!r}, "rb").read()
class Last:
    def __del__(self, load=unkern.load, data=data, sleep=time.sleep):
        sleep(0.05)
        print(len(load(data).images))
last = Last()
work = map(unkern.disassemble, itertools.repeat(data))
threading.Thread(target=all, args=[work], daemon=True).start()
time.sleep(0.02)
"""
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "1\n", ""))
