"""Launches the kernel of examples/triton_edit.py through Triton, before and after its edit."""

import importlib.util
import struct
import sys
import unittest
from pathlib import Path

from driver import Driver, NoGpu

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))


class Tensor:
    """As much of one as Triton asks for."""

    dtype = "float32"

    def __init__(self, gpu, values):
        self.gpu, self.count = gpu, len(values)
        self.address = gpu.upload(self.recast(values, "f", "I"))

    def recast(self, items, old, new):
        return list(struct.unpack(new * self.count, struct.pack(old * self.count, *items)))

    def data_ptr(self):
        return self.address.value

    def values(self):
        return self.recast(self.gpu.download(self.address, self.count), "I", "f")


class TritonEdit(unittest.TestCase):
    def setUp(self):
        try:
            self.gpu = Driver()
        except NoGpu as error:
            self.skipTest(f"there is no GPU: {error}")
        if importlib.util.find_spec("triton") is None:
            self.skipTest("there is no Triton: run `scripts/reference-tools triton`")

    def launched(self, kernel):
        x = Tensor(self.gpu, range(256))
        kernel[(1,)](x)
        return x.values()

    def test_the_edit_holds_only_within_its_block(self):
        from triton_edit import editing, three_to_five, triple

        self.assertEqual(self.launched(triple), [3 * x for x in range(256)])
        with editing(three_to_five):
            self.assertEqual(self.launched(triple), [5 * x for x in range(256)])
        self.assertEqual(self.launched(triple), [3 * x for x in range(256)])
