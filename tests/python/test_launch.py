"""Kernel.launch and unkern.triton.launch, on the kernels of fixtures/src/launch.cu."""

import contextlib
import ctypes
import io
import math
import signal
import struct
import subprocess
import sys
import threading
import time
from array import array
from types import SimpleNamespace

import unkern
import unkern.triton

from support import BUILD, DEMO, FIXTURES, Case, first

FATBIN = FIXTURES / "built/launch.fatbin"


def kernel(name):
    return unkern.load(FATBIN).kernel(name, arch="sm_90")


def words(*values):
    return array("I", values)


class Arguments(Case):
    def test_numbers_and_bytes(self):
        out = array("d", [0] * 8)
        arguments = [out, -3, True, 2**32 - 7, 2**40, 2, 0.1, struct.pack("id", 5, 6.5)]
        launch = kernel("typed").launch(1, 1, arguments)
        self.assertEqual(list(out), [-3, 1, -7, 2**40, 2, 0.1, 5, 6.5])
        self.assertIsNone(launch.gpu)
        self.assertGreater(launch.warp_instructions, 8)

    def test_any_buffer_is_a_pointer(self):
        source = memoryview(bytes(words(1, 2)))
        for target in (words(0, 0), bytearray(8), (ctypes.c_uint32 * 2)(), memoryview(words(0, 0))):
            kernel("copy").launch(1, 2, [source, target])
            self.assertEqual(bytes(target), bytes(source))

    def test_sizes_may_be_tuples(self):
        out = words(*[0] * 8)
        kernel("places").launch((1, 2), [2, 1, 2], [out])
        self.assertEqual(out, words(0, 1, 2, 3, 100, 101, 102, 103))
        kernel("cluster_ranks").launch(8, 1, [out], cluster=4)
        self.assertEqual(out, words(0, 1, 2, 3, 0, 1, 2, 3))

    def test_what_does_not_fit_is_an_error_and_no_fault(self):
        two = words(1, 2)
        for message, grid, arguments in [
            ("it takes 2 arguments", 1, [two]),
            ("argument 2: a list has no buffer", 1, [two, [0, 0]]),
            ("argument 1: the array has gaps", 1, [memoryview(words(1, 2, 3, 4))[::2], two]),
            ("argument 1: a value of 3 bytes does not fit", 1, [b"abc", two]),
            ("argument 1: the number has more than 64 bits", 1, [2**64, two]),
            ("argument 2 is read-only", 1, [two, memoryview(bytes(8))]),
            ("one to three sizes", (1, 1, 1, 1), [two, two]),
            ("grid", 2**31, [two, two]),
        ]:
            with self.subTest(message), self.assertRaisesRegex(unkern.Error, message) as caught:
                kernel("copy").launch(grid, 2, arguments)
            self.assertNotIsInstance(caught.exception, unkern.KernelFault)

    def test_variables(self):
        counter = words(5)
        for expected in (125, 245):
            kernel("count").launch(
                1, 3, variables={"counter": counter, "step": bytes(words(10, 100))}
            )
            self.assertEqual(counter[0], expected)

    def test_tensor_maps(self):
        matrix = memoryview(words(*range(8 * 16))).cast("B").cast("I", (8, 16))
        tiles = unkern.TensorMap(matrix, (4, 8))
        expected = [
            16 * row + column if row < 8 else 0 for row in range(6, 10) for column in range(4, 12)
        ]
        for name in ("tile", "tile_behind_pointer"):
            out = words(*[9] * 32)
            kernel(name).launch(1, 32, [tiles, 4, 6, out])
            self.assertEqual(list(out), expected)
        with self.assertRaisesRegex(unkern.Error, "have 4 bytes, so they are no bf16"):
            kernel("tile").launch(1, 32, [unkern.TensorMap(matrix, (4, 8), type="bf16"), 0, 0, out])


class Running(Case):
    def test_a_kernel_under_edit(self):
        saxpy = unkern.load(DEMO).kernel("saxpy", arch="sm_90")

        def result(**options):
            y = array("f", [0.5, 0.5])
            saxpy.launch(1, 32, [2, 2, array("f", [1, -2]), y], **options)
            return list(y)

        self.assertEqual(result(), [2.5, -3.5])
        saxpy.insert(first(saxpy, "STG"), "FMNMX R7, R7, RZ, !PT ;")
        self.assertEqual(result(), [2.5, 0])

        first(saxpy, "FFMA").control.wait_mask = 0
        with self.assertRaises(unkern.Error) as refused:
            result()
        self.assertNotIsInstance(refused.exception, unkern.KernelFault)
        with self.assertRaises(unkern.KernelFault) as caught:
            result(allow_hazards=True)
        self.assertEqual(caught.exception.kind, "hazard")
        self.assertEqual(result(reschedule=True), [2.5, 0])

    def test_faults_have_kinds(self):
        with self.assertRaisesRegex(unkern.KernelFault, "copy") as caught:
            kernel("copy").launch(1, 1, [None, words(0)])
        self.assertEqual(caught.exception.kind, "out-of-bounds")

    def test_printf_goes_to_sys_stdout(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            kernel("say").launch(2, 1, [42])
        self.assertEqual(printed.getvalue(), "number 42\n" * 2)

    def test_profile_and_approximations(self):
        data = array("f", [1] * 40)
        with self.assertLogs("unkern") as logs:
            launch = kernel("sine").launch(1, 40, [data], profile=True)
        self.assertAlmostEqual(data[39], math.sin(1), 5)
        self.assertEqual(launch.approximations, ["MUFU.SIN"])
        self.assertIn("MUFU.SIN", logs.output[0])
        (profile,) = launch.profile["kernels"]
        (load,) = (one for one in profile["instructions"] if "LDG" in one["text"])
        self.assertEqual((load["executions"], load["lanes"], load["sectors"]), (2, 40, 5))

    def test_ctrl_c_ends_an_endless_kernel(self):
        stop, turns, sent = words(0), words(0), []

        def interrupt():
            while turns[0] == 0:  # so the launch has let go of the GIL
                time.sleep(0.001)
            sent.append(time.monotonic())
            signal.raise_signal(signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt, daemon=True).start()
        with self.assertRaises(KeyboardInterrupt):
            kernel("spin").launch(8, 32, [stop, turns])
        self.assertLess(time.monotonic() - sent[0], 2)

    def test_through_a_driver(self):
        """The stand-in of `unkern run` takes the driver's place."""
        script = f"""
import array, unkern
matrix = memoryview(array.array("I", range(128))).cast("B").cast("I", (8, 16))
out = array.array("I", [0] * 32)
tile = unkern.load({str(FATBIN)!r}).kernel("tile")
launch = tile.launch(1, 32, [unkern.TensorMap(matrix, (4, 8)), 4, 2, out], gpu=True)
print(unkern.gpu_architecture(), launch.gpu is not None, out[0], out[31])
"""
        command = [BUILD / "unkern", "run", "--arch", "sm_90", "--", sys.executable, "-c", script]
        self.assertEqual(subprocess.check_output(command), b"sm_90 True 36 91\n")


class Triton(Case):
    """conformance/execute/triton.py runs kernels that Triton has really compiled."""

    def compiled(self, name, signature, **metadata):
        defaults = {"name": name, "num_warps": 1, "num_ctas": 1, "shared": 0}
        return SimpleNamespace(
            kernel=unkern.assemble(unkern.disassemble(FATBIN, arch="sm_90", module=True)),
            src=SimpleNamespace(signature=signature),
            metadata=SimpleNamespace(**{**defaults, **metadata}),
        )

    def test_scratch_memory_is_a_hidden_last_parameter(self):
        signature = {"x": "*i32", "TILE": "constexpr"}
        source = words(*range(32))
        unkern.triton.launch(self.compiled("copy", signature, global_scratch_size=64), 2, [source])
        for size in (0, 60):
            with self.assertRaises(unkern.KernelFault):
                compiled = self.compiled("copy", signature, global_scratch_size=size)
                unkern.triton.launch(compiled, 2, [source])
        with self.assertRaisesRegex(unkern.Error, r"takes 1 arguments \(x\), and was given 2"):
            unkern.triton.launch(compiled, 2, [source, 32])

    def test_the_metadata_gives_the_block_and_its_shared_memory(self):
        data = words(*range(64))
        compiled = self.compiled("reverse", {"x": "*i32", "waits": "i1"}, num_warps=2, shared=256)
        unkern.triton.launch(compiled, (1,), [data, True], races=True)
        self.assertEqual(data, words(*reversed(range(64))))
