"""Runs kernels before and after their edits: on a GPU, and on the CPU as each kind of GPU.

`make test-gpu` runs all of it. `make test` runs those on the CPU that need no toolkit.
"""

import array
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

from forms import ROOT, UNKERN
from unkern import load

from driver import Driver, NoGpu

HERE = Path(__file__).resolve().parent
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
ARCHITECTURES = [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121]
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
    return run(UNKERN, *arguments, stdin=stdin)


def with_nops(text):
    return LINE.sub(r"\g<0>\n    NOP ;", text)


def collatz(n):
    if n < 2:
        return 0
    return 1 + collatz(3 * n + 1 if n % 2 else n // 2) * (1 if n % 3 else 2) % 1000


def jump(x):
    reversed_bits = int(f"{x:032b}"[::-1], 2)
    cases = [
        x * x,
        x.bit_count(),
        x // 3,
        reversed_bits,
        44,
        x << 3,
        32 - x.bit_length(),
        x % 11,
        x,
    ]
    return cases[x % 9]


def expected_results():
    """What tests/fixtures/src/gpu.cu makes of INPUT."""
    sums = [sum(INPUT[: i + 1 : 5]) for i in range(len(INPUT))]
    results = {
        "constant": [x ^ 0x1234567 for x in INPUT],
        "calls": [
            collatz(x % 6 + 1) + (~x if x % 2 else 3 * x) + 1000 // (x % 7 + 1) for x in INPUT
        ],
        "jumps": map(jump, INPUT),
        "sums": [own + sums[i ^ 1] for i, own in enumerate(sums)],
    }
    return {kernel: [x & 0xFFFFFFFF for x in words] for kernel, words in results.items()}


class Cpu:
    """Stands where a Driver would."""

    def __init__(self, sm):
        self.sm = sm

    def run(self, image, kernel, words, *more):
        data = array.array("I", words)
        load(image).kernel(kernel).launch(1, len(words), [data, *map(bytes, more)], races=True)
        return list(data)


class Edits:
    """What holds on any `gpu`. Programs are started behind `launcher`."""

    expected = expected_results()
    launcher = ()

    @classmethod
    def prepare(cls, cubin):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.cubin = cls.folder / "original.cubin"
        cls.cubin.write_bytes(cubin)
        cls.text = unkern("dis", cls.cubin).decode()

    def results(self, image):
        return {kernel: self.gpu.run(image, kernel, INPUT) for kernel in self.expected}

    def patched(self, text):
        self.assertNotEqual(text, self.text)
        return unkern("patch", self.cubin, "-", "-o", "-", stdin=text.encode())

    def test_original(self):
        self.assertEqual(self.results(self.cubin.read_bytes()), self.expected)

    def test_round_trip(self):
        image = unkern("asm", "-", "-o", "-", stdin=unkern("dis", "--module", self.cubin))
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

    def test_rescheduled(self):
        image = unkern(
            "patch", self.cubin, "-", "--reschedule", "-o", "-", stdin=self.text.encode()
        )
        self.assertNotEqual(image, self.cubin.read_bytes())
        self.assertEqual(self.results(image), self.expected)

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
        if "TOOLKIT" not in os.environ or not (TOOLKIT / "bin" / "nvcc").exists():
            self.skipTest("it takes nvcc, and TOOLKIT=1, to build the executable")
        source, program = self.folder / "program.cu", self.folder / "program"
        source.write_text(PROGRAM)
        run(TOOLKIT / "bin" / "nvcc", f"-arch=sm_{self.gpu.sm}", source, "-o", program)
        self.assertEqual(run(*self.launcher, program), b"1234567")
        text = with_nops(unkern("dis", program).decode()).replace("0x1234567", "0x7654321")
        unkern("patch", program, "-", "-o", program, stdin=text.encode())
        self.assertEqual(run(*self.launcher, program), b"7654321")


class OnCpu(Edits):
    @classmethod
    def setUpClass(cls):
        arch = f"sm_{cls.gpu.sm}"
        cls.launcher = (UNKERN, "run", "--arch", arch, "--")
        with tempfile.TemporaryDirectory() as folder:
            unkern(
                "extract", ROOT / "tests/fixtures/built/gpu.fatbin", "--arch", arch, "-o", folder
            )
            cls.prepare(next(Path(folder).iterdir()).read_bytes())


for sm in ARCHITECTURES:
    globals()[f"OnCpu{sm}"] = type(f"OnCpu{sm}", (OnCpu, unittest.TestCase), {"gpu": Cpu(sm)})


class OnGpu(Edits, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        try:
            cls.gpu = Driver()
        except NoGpu as error:
            raise unittest.SkipTest(f"there is no GPU: {error}") from None
        cls.prepare(cls.gpu.compile((ROOT / "tests/fixtures/built/gpu.ptx").read_bytes()))

    def test_launch(self):
        for name, expected in self.expected.items():
            data = array.array("I", INPUT)
            launch = load(self.cubin).kernel(name).launch(1, len(data), [data], gpu=True)
            self.assertEqual(list(data), expected)
            self.assertGreater(launch.seconds, 0)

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
