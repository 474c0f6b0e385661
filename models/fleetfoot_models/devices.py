"""Whether there is a GPU, found without the seconds and the memory that importing torch costs."""

import ctypes
from functools import cache


@cache
def has_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return not failed and count.value > 0
