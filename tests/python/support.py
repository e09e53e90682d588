"""What the tests of the module share."""

import logging
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import unkern

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
DEMO = ROOT / "examples/demo.fatbin"
BUILD = Path(unkern.__file__).parents[2]
# Each layout of NVIDIA's code, jump tables and calls, and AMD's generations.
SAMPLES = [
    FIXTURES / name
    for name in [
        *("older/sm_35.cubin", "older/sm_50.cubin", "built/kernels.fatbin", "built/moving.fatbin"),
        *("amd/gfx600.co", "amd/program", "amd/gfx1250.co", "amd/relocatable.o"),
    ]
]

logging.getLogger("unkern").addHandler(logging.NullHandler())


def command(*arguments: str | os.PathLike[str], stdin: str = "") -> bytes:
    """Its output, or if it fails its message."""
    done = subprocess.run([BUILD / "unkern", *arguments], input=stdin.encode(), capture_output=True)
    return done.stderr if done.returncode == 2 else done.stdout


def nop(kernel: unkern.Kernel) -> str:
    return "s_nop 0" if kernel.arch.startswith("gfx") else "NOP ;"


def first(kernel: unkern.Kernel, mnemonic: str) -> unkern.Instruction:
    return next(ins for ins in kernel.instructions if ins.mnemonic == mnemonic)


class Case(unittest.TestCase):
    def scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)
