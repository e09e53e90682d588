"""Holds the CPU to the answers that GPUs have given in sweep.py. It needs no GPU."""

import array
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import unkern
from forms import UNKERN, mnemonics
from probe import RESULTS, THREADS, Probe, digest
from sweep import ANSWERS, heading, implemented, replay

ARCHITECTURES = ["sm_75", "sm_86", "sm_90", "sm_100", "sm_120"]


class Recorded(unittest.TestCase):
    def test_the_cpu_gives_the_answers_of_gpus(self):
        records = sorted(ANSWERS.glob("sm_*.txt"))
        if not records:
            self.skipTest("no GPU's answers are recorded yet; `make test-gpu` records them")
        for record in records:
            with self.subTest(record=record.name):
                self.assertEqual(replay(record), [])


class SweepOnCpu(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def expected(self, probe, function, *names):
        """The digest of what `function` makes of those registers."""
        results = array.array("I", bytes(4 * RESULTS * THREADS))
        for thread in range(THREADS):
            values = function(*(probe.operand(unkern.Register(name), thread) for name in names))
            for index, name in enumerate(probe.writes):
                results[thread * RESULTS + index] = values[name] & 0xFFFFFFFF
        return digest(results.tobytes())

    def test_registers_of_every_file_go_in_and_come_out(self):
        for arch in ARCHITECTURES:
            for u in ("", "U"):
                with self.subTest(arch=arch, uniform=u):
                    names = ("R24", "P0", "R16", "R20", "P1")
                    result, carry, a, b, carry_in = (u + name for name in names)
                    terms = f"{a}, {b}, {u}RZ, {carry_in}, !{u}PT"
                    probe = Probe(arch, f"{u}IADD3.X {result}, {carry}, {u}PT, {terms}")

                    def add(*terms, result=result, carry=carry):
                        return {result: sum(terms), carry: sum(terms) >> 32}

                    self.assertEqual(probe.run().digest, self.expected(probe, add, a, b, carry_in))

    def test_floats_are_reduced_as_ptx_says(self):
        probe = Probe("sm_100a", "CREDUX.MAXABS.F32 UR8, R16")
        passing, winning = probe.run(), Probe("sm_100a", "CREDUX.MAXABS.F32.NAN UR8, R16").run()
        for first in range(0, THREADS, 32):
            words = [probe.operand(probe.reads[0], first + lane) & 0x7FFFFFFF for lane in range(32)]
            greatest = max(word for word in words if word <= 0x7F800000)
            self.assertEqual(passing.results[first * RESULTS], greatest)
            expected = greatest if greatest == max(words) else 0x7FFFFFFF
            self.assertEqual(winning.results[first * RESULTS], expected)

    def test_a_replay_tells_right_from_wrong(self):
        probe = Probe("sm_90", "POPC R16, R32")
        right = self.expected(probe, lambda word: {"R16": word.bit_count()}, "R32")
        record = self.folder / "sm_90.txt"
        lines = [heading("a test"), f"{right} POPC R16, R32", f"{right} POPC R16, ~R32"]
        record.write_text("\n".join(lines))
        self.assertEqual(replay(record), ["POPC R16, ~R32"])
        record.write_text("# a test, on the operands 000000000000\n")
        self.assertRaisesRegex(ValueError, "other operands", replay, record)

    def test_draws_reach_each_modifier_and_each_kind_of_operand(self):
        self.assertLess({"FFMA", "HMMA", "SHFL", "UIADD3"}, set(mnemonics("sm_90")))
        self.assertFalse({"BRA", "LDG", "BAR", "S2R"} & set(mnemonics("sm_90")))
        drawn = "\n".join(probe.instruction for probe, _ in implemented("sm_90", ["FADD"]))
        for piece in (".FTZ", ".RM", ".RP", ".RZ", ".SAT", "-R", "|R", "UR", "c[0x0]"):
            self.assertIn(piece, drawn)

    def test_the_stand_in_is_not_recorded_as_a_gpu(self):
        script = (
            "import sweep; sweep.mnemonics = lambda _: ['POPC']; raise SystemExit(sweep.main())"
        )
        command = [sys.executable, "-B", "-c", script, "--answers", self.folder]
        printed = subprocess.check_output(
            [UNKERN, "run", "--arch", "sm_90", "--", *command], cwd=ANSWERS.parent, text=True
        )
        self.assertRegex(printed, r"\(sm_90\): \d+ equal\nNothing is recorded")
        self.assertEqual(list(self.folder.iterdir()), [])
