"""Device arrays for Triton without PyTorch. A project that has PyTorch uses its tensors instead."""

import ctypes
import weakref
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import DTypeLike, NDArray
from triton.backends.amd import driver

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
TYPES = {
    "float32": tl.float32,
    "float16": tl.float16,
    "bfloat16": tl.bfloat16,
    "float8_e4m3fn": tl.float8e4nv,
    "float8_e4m3fnuz": tl.float8e4b8,
    "int32": tl.int32,
}


class Driver(driver.HIPDriver):
    """Triton's own driver, less the three questions that it puts to PyTorch."""

    def __init__(self) -> None:
        self.utils = driver.HIPUtils()
        self.launcher_cls = driver.HIPLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device=0: 0
        self.set_current_device = lambda device: None


triton.runtime.driver.set_active(Driver())
ARCH: str = triton.runtime.driver.active.get_current_target().arch
HIP = ctypes.CDLL(driver._get_path_to_hip_runtime_dylib())


def call(name: str, *arguments: object) -> None:
    if status := getattr(HIP, name)(*arguments):
        raise RuntimeError(f"{name} gave error {status}")


class Array:
    """Memory from hipMalloc, with the members that Triton looks for in a tensor."""

    def __init__(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> None:
        self.host: NDArray[Any] = np.empty(shape, dtype)
        self.dtype = TYPES[self.host.dtype.name]
        self.pointer = ctypes.c_void_p()
        self.bytes = ctypes.c_size_t(self.host.nbytes)
        call("hipMalloc", ctypes.byref(self.pointer), self.bytes)
        weakref.finalize(self, call, "hipFree", self.pointer)

    def data_ptr(self) -> int | None:
        return self.pointer.value

    def ptr_range(self) -> int:
        return self.bytes.value

    def download(self) -> NDArray[Any]:
        call("hipMemcpy", ctypes.c_void_p(self.host.ctypes.data), self.pointer, self.bytes, DEVICE_TO_HOST)
        return self.host


def upload(values: NDArray[Any]) -> Array:
    array, values = Array(values.shape, values.dtype), np.ascontiguousarray(values)
    call("hipMemcpy", array.pointer, ctypes.c_void_p(values.ctypes.data), array.bytes, HOST_TO_DEVICE)
    return array
