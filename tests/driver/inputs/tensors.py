"""tensors.py LIBRARY torch|torch-profiled|cupy EXCESS: has the library double a tensor and more."""

import contextlib
import ctypes
import importlib
import sys

# Large enough that the framework's pool gives it an allocation of its own.
COUNT = 8 << 20

framework, excess = sys.argv[2], int(sys.argv[3])
module = importlib.import_module(framework.removesuffix("-profiled"))
library = ctypes.CDLL(sys.argv[1])
if framework == "cupy":
    tensor = module.ones(COUNT, dtype="float32")
    address = tensor.data.ptr
else:
    tensor = module.ones(COUNT, device="cuda")
    address = tensor.data_ptr()

is_profiled = framework.endswith("-profiled")
with module.profiler.profile() if is_profiled else contextlib.nullcontext() as profile:
    assert library.doubleEach(ctypes.c_void_p(address), COUNT + excess) == 0
assert float(tensor.min()) == float(tensor.max()) == 2
assert not is_profiled or any("scale" in event.name for event in profile.events())
