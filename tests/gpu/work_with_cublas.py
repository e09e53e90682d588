"""Prints a digest of what each of many cuBLAS routines makes of random matrices."""

import ctypes
import hashlib
import random
import struct
import sys
from ctypes import byref, c_double, c_float, c_void_p

from driver import Driver

SIZE = 200


def main(path: str) -> None:
    gpu, cublas, handle = Driver(), ctypes.CDLL(path), c_void_p()
    cublas.cublasCreate_v2(byref(handle))
    chance = random.Random(0)
    numbers = [chance.random() + 9 * (i % (SIZE + 1) == 0) for i in range(2 * SIZE * SIZE)]
    n = SIZE
    for letter, code, number in [
        ("S", "f", c_float),
        ("D", "d", c_double),
        ("C", "f", c_float),
        ("Z", "d", c_double),
        ("H", "e", c_float),
    ]:
        packed = struct.pack(f"{len(numbers)}{code}", *numbers)
        words = list(struct.unpack(f"{len(packed) // 4}I", packed))
        a, b = gpu.upload(words), gpu.upload(words[::-1] if code == "f" else words)
        one = (ctypes.c_uint16 * 2)(0x3C00, 0) if letter == "H" else (number * 2)(1, 0)
        for name, before, after in [
            ("gemm", (0, 1, n, n, n, one, a, n, b, n, one), (n,)),
            ("gemv_v2", (0, n, n, one, a, n, b, 1, one), (1,)),
            ("gemv_v2", (1, n, n, one, a, n, b, 1, one), (1,)),
            ("symv_v2", (0, n, one, a, n, b, 1, one), (1,)),
            ("symm_v2", (0, 0, n, n, one, a, n, b, n, one), (n,)),
            ("syrk_v2", (0, 0, n, n, one, a, n, one), (n,)),
            ("trsm_v2", (0, 0, 0, 0, n, n, one, a, n), (n,)),
            ("trsv_v2", (1, 0, 0, n, a, n), (1,)),
            ("trmv_v2", (0, 1, 0, n, a, n), (1,)),
            ("geam", (1, 0, n, n, one, a, n, one, b, n), (n,)),
        ][: 1 if letter == "H" else None]:
            result = gpu.upload(words)
            suffix = "_v2" if name == "gemm" and letter != "H" else ""
            status = getattr(cublas, f"cublas{letter}{name}{suffix}")(
                handle, *before, result, *after
            )
            if status != 0 or (values := gpu.download(result, len(words))) == words:
                sys.exit(f"{letter}{name}: status {status}, or no result")
            print(letter + name, hashlib.sha256(str(values).encode()).hexdigest()[:16])


if __name__ == "__main__":
    main(sys.argv[1])
