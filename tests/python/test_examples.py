"""The examples and the stubs are true."""

import re
import subprocess
import sys

import unkern

from support import BUILD, ROOT, SAMPLES, Case, command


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
