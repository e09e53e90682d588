"""The little of NVIDIA's driver that the GPU tests need. It is loaded at run time."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint32, c_uint64, c_void_p

MAJOR, MINOR = 75, 76
PTX_INPUT = 1
Value = c_float | c_int | c_uint32 | c_uint64


class NoGpu(Exception):
    pass


class Driver:
    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
            self.call("cuInit", 0)
        except (OSError, RuntimeError) as error:
            raise NoGpu(str(error)) from None
        context, major, minor = c_void_p(), c_int(), c_int()
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuDeviceGetAttribute", byref(major), MAJOR, 0)
        self.call("cuDeviceGetAttribute", byref(minor), MINOR, 0)
        self.sm = 10 * major.value + minor.value

    def call(self, name: str, *arguments: object) -> None:
        if error := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name}: CUDA error {error}")

    def compile(self, ptx: bytes) -> bytes:
        """A cubin for this GPU."""
        state, cubin, size = c_void_p(), c_void_p(), c_size_t()
        self.call("cuLinkCreate_v2", 0, None, None, byref(state))
        self.call(
            "cuLinkAddData_v2",
            state,
            PTX_INPUT,
            c_char_p(ptx),
            c_size_t(len(ptx) + 1),
            None,
            0,
            None,
            None,
        )
        self.call("cuLinkComplete", state, byref(cubin), byref(size))
        return ctypes.string_at(cubin, size.value)

    def upload(self, words: list[int]) -> c_uint64:
        address, host = c_uint64(), (c_uint32 * len(words))(*words)
        self.call("cuMemAlloc_v2", byref(address), c_size_t(ctypes.sizeof(host)))
        self.call("cuMemcpyHtoD_v2", address, host, c_size_t(ctypes.sizeof(host)))
        return address

    def download(self, address: c_uint64, count: int) -> list[int]:
        host = (c_uint32 * count)()
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyDtoH_v2", host, address, c_size_t(ctypes.sizeof(host)))
        return list(host)

    def load(self, image: bytes, kernel: str) -> c_void_p:
        module, function = c_void_p(), c_void_p()
        self.call("cuModuleLoadData", byref(module), image)
        self.call("cuModuleGetFunction", byref(function), module, kernel.encode())
        return function

    def launch(self, function: c_void_p, grid: tuple[int, int], block: int, *values: Value) -> None:
        parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", function, *grid, 1, block, 1, 1, 0, None, parameters, None)

    def time(self, work: Callable[[], None]) -> float:
        """The seconds between an event before the work and one behind it."""
        start, end, milliseconds = c_void_p(), c_void_p(), c_float()
        for event in (start, end):
            self.call("cuEventCreate", byref(event), 0)
        self.call("cuEventRecord", start, None)
        work()
        self.call("cuEventRecord", end, None)
        self.call("cuEventSynchronize", end)
        self.call("cuEventElapsedTime", byref(milliseconds), start, end)
        return milliseconds.value / 1e3

    def run(self, image: bytes, kernel: str, words: list[int], *more: c_uint32) -> list[int]:
        """Runs a thread for each word, and returns what they have become."""
        address = self.upload(words)
        self.launch(self.load(image, kernel), (1, 1), len(words), address, *more)
        return self.download(address, len(words))
