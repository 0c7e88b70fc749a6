"""The driver's calls that the mock frameworks make."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

CUBIN = b"\x7fELF and no PTX"

driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
driver.cuCtxCreate_v4(byref(c_void_p()), None, 0, 0)


def allocate(size):
    address = c_void_p()
    driver.cuMemAlloc_v2(byref(address), c_size_t(size))
    return address.value


def fill(address, size):
    driver.cuMemsetD8Async(c_void_p(address), 0, c_size_t(size), None)


def load(image, how="cuModuleLoadData"):
    module = c_void_p()
    getattr(driver, how)(byref(module), image)
    return module


def launch(module, argument=10):
    function, value = c_void_p(), c_void_p(argument)
    driver.cuModuleGetFunction(byref(function), module, b"fill")
    parameters = (c_void_p * 1)(ctypes.addressof(value))
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)


def ptx(file="/kernels.py", line=1):
    """fill(p) writes the four bytes before p."""
    return f""".version 8.8
.target sm_90
.address_size 64
.visible .entry fill(.param .u64 .ptr .global .align 1 out) {{
  .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [out];
  .loc 1 {line} 1
  st.global.u32 [%rd1+-4], 7;
  ret;
}}
.file 1 "{file}"
"""
