"""The examples and the stubs are true."""

import re
import runpy
import subprocess
import sys
from array import array

import unkern

from support import BUILD, FIXTURES, ROOT, SAMPLES, Case, command

REORDER_LOOP = ROOT / "examples/reorder_loop.py"


def hottest_loop(kernel):
    block = max(kernel.blocks, key=lambda block: (block.loop_depth, block.end - block.start))
    own = [one for one in kernel.instructions if block.start <= one.offset < block.end]
    return [one for one in own if not one.mnemonic.startswith("s_wait")]


class Examples(Case):
    def test_both_passes_give_the_same_bytes(self):
        passes = [[BUILD / "tests/mark_loads"], [sys.executable, ROOT / "examples/mark_loads.py"]]
        out, total = self.scratch() / "out", 0
        for file in SAMPLES:
            results = []
            for program in passes:
                done = subprocess.run([*program, file, out], capture_output=True, check=True)
                results.append((done.stdout, done.stderr, out.read_bytes()))
            self.assertEqual(*results)

            load = r"(?:MOV|mov).*\n.*(?:LDG|global_load| buffer_load)"
            entries = [kernel.id for kernel in unkern.load(out).kernels() if kernel.is_entry]
            marked = re.findall(load, unkern.disassemble(out, id=entries))
            self.assertEqual(results[0][0], b"marked %d loads\n" % len(marked))
            self.assertIn(b'"findings": []', command("check", out, "--json"))
            total += len(marked)
        self.assertGreater(total, 50)

    def test_the_stubs_are_current(self):
        fresh = self.scratch() / "_native.pyi"
        stubgen = [sys.executable, "-m", "nanobind.stubgen", "-q", "-P", "-m", "unkern._native"]
        subprocess.run([*stubgen, "-o", fresh], check=True)
        committed = (ROOT / "python/unkern/_native.pyi").read_text()
        self.assertEqual(committed, fresh.read_text(), "build the target unkern_stubs")


class ReorderLoop(Case):
    def search(self, file, name):
        """Each kernel of that name, before and after."""
        out = self.scratch() / "out"
        program = [sys.executable, REORDER_LOOP, file, out, name]
        subprocess.run(program, capture_output=True, check=True)
        self.assertTrue(unkern.prove(file, out))
        return zip(unkern.load(file).kernels(name), unkern.load(out).kernels(name), strict=True)

    def test_the_cost_falls_and_the_result_is_proved(self):
        cycles = runpy.run_path(REORDER_LOOP)["cycles"]
        for file, name in [
            ("older/sm_50.cubin", "sums"),
            ("built/launch.fatbin", "spin"),
            ("amd/gfx90a.co", "scale"),
            ("amd/gfx1250.co", "scale"),
        ]:
            for old, new in self.search(FIXTURES / file, name):
                with self.subTest(file=file, arch=new.arch):
                    self.assertLess(cycles(hottest_loop(new)), cycles(hottest_loop(old)))

    def test_the_result_runs_alike(self):
        pairs = self.search(FIXTURES / "built/gpu.fatbin", "sums")
        old, new = next(pair for pair in pairs if pair[0].arch == "sm_90")
        self.assertNotEqual(*([one.text for one in hottest_loop(k)] for k in (old, new)))
        results = [array("I", range(256)), array("I", range(256))]
        old.launch(1, 256, [results[0]])
        new.launch(1, 256, [results[1]])
        self.assertEqual(*results)
        self.assertNotEqual(results[0], array("I", range(256)))

    def test_it_goes_by_the_cost_that_is_given(self):
        def lateness_of_loads(order):
            return sum(i for i, one in enumerate(order) if one.mnemonic == "global_load_dword")

        kernel = unkern.load(FIXTURES / "amd/gfx90a.co").kernel("scale")
        before, after = runpy.run_path(REORDER_LOOP)["reorder"](kernel, lateness_of_loads)
        self.assertLess(after, before)
        self.assertTrue(kernel.prove())
