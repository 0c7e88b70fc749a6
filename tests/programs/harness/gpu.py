"""Asks the CUDA driver, if there is one, about the first GPU."""

import ctypes
import functools

_ATTRIBUTE_MAJOR = 75
_ATTRIBUTE_MINOR = 76


@functools.cache
def gpu_architecture() -> int | None:
    """90 for sm_90, or None where there is no usable GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    major, minor = ctypes.c_int(), ctypes.c_int()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _ATTRIBUTE_MAJOR, 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _ATTRIBUTE_MINOR, 0)
    )
    return None if failed else major.value * 10 + minor.value
