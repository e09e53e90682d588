"""Usage: scale_with_cublas.py LIBRARY. Prints the bits of 3.0 after cublasSscal by 2.0."""

import ctypes
import sys
from ctypes import byref, c_float, c_void_p

from driver import Driver

if __name__ == "__main__":
    driver, cublas, handle = Driver(), ctypes.CDLL(sys.argv[1]), c_void_p()
    data = driver.upload([0x40400000] * 64)
    if cublas.cublasCreate_v2(byref(handle)) or cublas.cublasSscal_v2(
        handle, 64, byref(c_float(2)), data, 1
    ):
        sys.exit("cuBLAS has failed")
    print(*{hex(word) for word in driver.download(data, 64)})
