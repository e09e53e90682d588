"""Times examples/sgemm.sass beside cuBLAS. With no GPU, the same script runs under `unkern run`."""

import sys
import unittest

from forms import UNKERN
from test_edits import HERE, TOOLKIT, run

from driver import Driver, NoGpu

TIME_SGEMM = (sys.executable, "-B", HERE / "time_sgemm.py")


class SgemmOnCpu(unittest.TestCase):
    def test_the_script(self):
        printed = run(UNKERN, "run", "--arch", "sm_90", "--", *TIME_SGEMM, 128, 1)
        self.assertRegex(printed, rb"^sgemm.sass: [\d.]+ ms")


class SgemmOnGpu(unittest.TestCase):
    def test_beside_cublas(self):
        try:
            if Driver().sm < 80:
                self.skipTest("examples/sgemm.sass needs sm_80 or later")
        except NoGpu as error:
            self.skipTest(f"there is no GPU: {error}")
        library = TOOLKIT / "lib64" / "libcublas.so"
        found = [library] if library.exists() else []
        print("", run(*TIME_SGEMM, 4096, 20, *found).decode(), sep="\n", file=sys.stderr)
        if not found:
            self.skipTest("there is no cuBLAS to compare with")
