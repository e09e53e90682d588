"""Usage: time_sgemm.py SIZE ROUNDS [CUBLAS]. Checks and times sgemm.sass, beside cuBLAS."""

import ctypes
import random
import sys
from array import array
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from operator import mul
from pathlib import Path

import unkern

from driver import Driver, Value

SOURCE = Path(__file__).resolve().parents[2] / "examples/sgemm.sass"
TILE, THREADS = 128, 256


class Product:
    """Square matrices of small integers, so that every order of summing gives the same bits."""

    def __init__(self, size: int) -> None:
        self.gpu, self.size, self.random = Driver(), size, random.Random(0)
        self.a, self.b = (array("f", self.random.choices(range(-8, 9), k=size**2)) for _ in "ab")
        self.on_gpu = [self.gpu.upload(list(array("I", x.tobytes()))) for x in (self.a, self.b)]
        self.c = self.gpu.upload([0] * size**2)

    def by_hand(self) -> Callable[[], None]:
        cubin = unkern.assemble(SOURCE.read_text(), arch=f"sm_{self.gpu.sm}")
        function, blocks = self.gpu.load(cubin, "sgemm"), self.size // TILE
        sizes = c_int(self.size), c_int(self.size)
        arguments: list[Value] = [*self.on_gpu, self.c, *sizes, c_float(1), c_float(0)]
        return lambda: self.gpu.launch(function, (blocks, blocks), THREADS, *arguments)

    def by_cublas(self, path: str) -> Callable[[], None]:
        cublas, handle, n = ctypes.CDLL(path), c_void_p(), self.size
        one, zero, (a, b) = byref(c_float(1)), byref(c_float(0)), self.on_gpu
        cublas.cublasCreate_v2(byref(handle))

        # cuBLAS stores by columns, so it is asked for the transposed product.
        def multiply() -> None:
            if cublas.cublasSgemm_v2(handle, 0, 0, n, n, n, one, b, n, a, n, zero, self.c, n):
                sys.exit("cuBLAS has failed")

        return multiply

    def report(self, name: str, multiply: Callable[[], None], rounds: int) -> list[int]:
        """Prints the speed, and returns the result's bits."""
        n = self.size
        self.gpu.call("cuMemsetD32_v2", self.c, 0, c_size_t(n**2))
        multiply()
        seconds = min(self.gpu.time(multiply) for _ in range(rounds))
        words = self.gpu.download(self.c, n**2)
        c = array("f", array("I", words).tobytes())
        for row, column in (divmod(at, n) for at in self.random.sample(range(n**2), 256)):
            expected = sum(map(mul, self.a[row * n : (row + 1) * n], self.b[column::n]))
            if c[row * n + column] != expected:
                sys.exit(f"{name} is wrong in row {row}, column {column}")
        print(f"{name}: {1e3 * seconds:.3f} ms, {2 * n**3 / seconds / 1e12:.3g} TFLOP/s")
        return words


def main(size: str, rounds: str, cublas: str = "") -> None:
    product = Product(int(size))
    ours = product.report("sgemm.sass", product.by_hand(), int(rounds))
    if cublas and product.report("cuBLAS", product.by_cublas(cublas), int(rounds)) != ours:
        sys.exit("the two products differ")


if __name__ == "__main__":
    main(*sys.argv[1:])
