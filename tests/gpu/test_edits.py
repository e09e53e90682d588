"""Runs kernels on a GPU before and after unkern has edited them. `make test-gpu` runs this."""

import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from ctypes import c_uint32
from pathlib import Path

from driver import Driver, NoGpu

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
KERNELS = ["constant", "calls", "jumps", "sums"]
INPUT = random.Random(0).sample(range(1 << 20), 256)
LINE = re.compile(r"^    \[\S+\] (.*;)$", re.MULTILINE)

PROGRAM = """
#include <cstdio>
__global__ void answer(unsigned* out) { *out ^= 0x1234567; }
int main() {
  unsigned* out;
  cudaMallocManaged(&out, 4);
  *out = 0;
  answer<<<1, 1>>>(out);
  cudaDeviceSynchronize();
  std::printf("%x", *out);
}
"""


def run(*command, stdin=b"", env=None):
    return subprocess.run(
        list(map(str, command)), input=stdin, env=env, stdout=subprocess.PIPE, check=True
    ).stdout


def unkern(*arguments, stdin=b""):
    return run(ROOT / "build" / "unkern", *arguments, stdin=stdin)


def with_nops(text):
    return LINE.sub(r"\g<0>\n    NOP ;", text)


class Edits(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        try:
            cls.gpu = Driver()
        except NoGpu as error:
            raise unittest.SkipTest(f"there is no GPU: {error}") from None
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.cubin = cls.folder / "original.cubin"
        cls.cubin.write_bytes(cls.gpu.compile((ROOT / "tests/fixtures/built/gpu.ptx").read_bytes()))
        cls.text = unkern("dis", cls.cubin).decode()
        cls.expected = cls.results(cls.cubin.read_bytes())

    @classmethod
    def results(cls, image):
        return {kernel: cls.gpu.run(image, kernel, INPUT) for kernel in KERNELS}

    def patched(self, text):
        self.assertNotEqual(text, self.text)
        return unkern("patch", self.cubin, "-", "-o", "-", stdin=text.encode())

    def test_round_trip(self):
        image = unkern("asm", "-", "-o", "-", stdin=unkern("dis", "--module", self.cubin))
        self.assertEqual(self.expected["constant"], [x ^ 0x1234567 for x in INPUT])
        self.assertEqual(self.results(image), self.expected)

    def test_nop_after_every_instruction(self):
        self.assertEqual(self.results(self.patched(with_nops(self.text))), self.expected)

    def test_renamed_registers(self):
        text = re.sub(r"(?<![:\w])R([4-9]|1[0-9])\b", lambda m: f"R{int(m[1]) + 100}", self.text)
        self.assertEqual(self.results(self.patched(text)), self.expected)

    def test_lines_with_no_prefix(self):
        chance = random.Random(1)
        for share in (0.1, 0.5, 1):
            text = LINE.sub(
                lambda m, share=share: m[1] if chance.random() < share else m[0], self.text
            )
            self.assertEqual(self.results(self.patched(text)), self.expected)

    def test_changed_constant(self):
        image = self.patched(self.text.replace("0x1234567", "0x7654321"))
        self.assertEqual(self.gpu.run(image, "constant", INPUT), [x ^ 0x7654321 for x in INPUT])

    def test_kernel_in_a_new_cubin(self):
        image = unkern("asm", "-", "-o", "-", stdin=unkern("dis", self.cubin, "-k", "sums"))
        self.assertEqual(self.gpu.run(image, "sums", INPUT), self.expected["sums"])

    def test_kernel_from_scratch(self):
        if self.gpu.sm != 90:
            self.skipTest("examples/scale.sass is for sm_90")
        image = unkern("asm", ROOT / "examples" / "scale.sass", "-o", "-")
        three, two, six = 0x40400000, 0x40000000, 0x40C00000
        self.assertEqual(self.gpu.run(image, "scale", [three] * 32, c_uint32(two)), [six] * 32)

    def test_patched_executable(self):
        if not (TOOLKIT / "bin" / "nvcc").exists():
            self.skipTest("there is no nvcc to build the executable")
        source, program = self.folder / "program.cu", self.folder / "program"
        source.write_text(PROGRAM)
        run(TOOLKIT / "bin" / "nvcc", f"-arch=sm_{self.gpu.sm}", source, "-o", program)
        self.assertEqual(run(program), b"1234567")
        text = with_nops(unkern("dis", program).decode()).replace("0x1234567", "0x7654321")
        unkern("patch", program, "-", "-o", program, stdin=text.encode())
        self.assertEqual(run(program), b"7654321")

    def test_patched_cublas(self):
        library = TOOLKIT / "lib64" / "libcublas.so"
        if not library.exists():
            self.skipTest("there is no cuBLAS")

        def scaled_by(path):
            environment = {
                **os.environ,
                "LD_LIBRARY_PATH": f"{library.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}",
            }
            return run(sys.executable, HERE / "scale_with_cublas.py", path, env=environment).strip()

        self.assertEqual(scaled_by(library), b"0x40c00000")
        text = with_nops(unkern("dis", library, "-k", "*scal_kernel*<*float*").decode())
        for name, edited, expected in [
            ("same", text, b"0x40c00000"),
            ("adds", text.replace(" FMUL ", " FADD "), b"0x40a00000"),
        ]:
            unkern("patch", library, "-", "-o", self.folder / name, stdin=edited.encode())
            self.assertEqual(scaled_by(self.folder / name), expected)

    def test_rescheduled_cublas(self):
        libraries = sorted((TOOLKIT / "lib64").glob("libcublas*.so.[0-9][0-9]"))
        if not libraries:
            self.skipTest("there is no cuBLAS")
        for library in libraries:
            text = unkern("dis", library, "--arch", f"sm_{self.gpu.sm}")
            unkern(
                "patch", library, "-", "--reschedule", "-o", self.folder / library.name, stdin=text
            )

        def results_with(folder):
            environment = {
                **os.environ,
                "LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}",
            }
            return run(
                sys.executable,
                HERE / "work_with_cublas.py",
                folder / libraries[0].name,
                env=environment,
            ).splitlines()

        self.assertEqual(results_with(self.folder), results_with(TOOLKIT / "lib64"))
