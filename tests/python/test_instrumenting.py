"""The tools of examples/ that count blocks and find a NaN."""

import math
import struct
import sys
from array import array

import unkern

from support import DEMO, FIXTURES, ROOT, Case, first

sys.path.insert(0, str(ROOT / "examples"))
import count_blocks  # noqa: E402
import find_nan  # noqa: E402
from instrumenting import own_name  # noqa: E402


def saxpy(kernel, x, **options):
    y = array("f", [1]) * len(x)
    return kernel.launch(2, 48, [len(x), 0.0, array("f", x), y], **options), y


class Tools(Case):
    def kernels(self):
        for arch in ("sm_80", "sm_90"):
            for spills in (False, True):
                kernel = unkern.load(DEMO).kernel("saxpy", arch=arch)
                if spills:
                    kernel.limit_registers(kernel.registers)
                yield kernel

    def test_counts_are_those_of_the_profile(self):
        for kernel in self.kernels():
            plain, expected = saxpy(kernel, [2] * 50, profile=True)
            executed = {
                one["offset"]: one["executions"]
                for one in plain.profile["kernels"][0]["instructions"]
            }
            counts = [executed.get(block.start, 0) for block in kernel.blocks]
            count_blocks.instrument(kernel)
            launch, y = saxpy(kernel, [2] * 50)
            self.assertEqual(y, expected)
            self.assertEqual(
                list(array("Q", launch.globals[own_name("block_counts", kernel)])), counts
            )
            self.assertGreater(len(set(counts)), 1)

    def test_the_product_of_zero_and_infinity_is_found(self):
        for kernel in self.kernels():
            offset = first(kernel, "FFMA").offset
            find_nan.instrument(kernel)
            for value, site in [(3, 0), (math.inf, offset + 1)]:
                launch, _ = saxpy(kernel, [1] * 40 + [value])
                self.assertEqual(
                    launch.globals[own_name("first_nan", kernel)], struct.pack("I", site)
                )

    def test_amd_kernels_have_no_new_findings(self):
        for name in ("gfx90a", "gfx1100"):
            for tool in (count_blocks, find_nan):
                binary = unkern.load(FIXTURES / f"amd/{name}.co")
                self.assertGreater(sum(map(tool.instrument, binary.kernels())), 0)
                for kernel in unkern.load(binary.to_bytes()).kernels():
                    self.assertEqual(kernel.findings, [])
