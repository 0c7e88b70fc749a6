"""Numba's kernels get lines, and the runtime gets the PTX of what Numba links."""

import functools
import sys
from typing import Any

from . import losses
from .notices import or_else
from .runtime import cubins_made_of


def keep_lines(dispatcher: Any) -> None:
    initialise = dispatcher.CUDADispatcher.__init__
    key_of = dispatcher.CUDACache._index_key

    @functools.wraps(initialise)
    def initialise_with_lines(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        with or_else(losses.NUMBA_LINES):
            if not self.targetoptions.get("debug"):
                self.targetoptions["lineinfo"] = True

    @functools.wraps(key_of)
    def our_key_of(*args: Any, **kwargs: Any) -> Any:
        """Numba's own leaves the options out, so a plain run would find our code."""
        return (*key_of(*args, **kwargs), "cudamem")

    dispatcher.CUDACache._index_key = our_key_of
    dispatcher.CUDADispatcher.__init__ = initialise_with_lines


def _linked_ptx(library: Any) -> bytes:
    if not getattr(library, "_lto", False):
        return str(library.get_asm_str()).encode()
    # As get_lto_ptx does, which would drop the lines.
    capability = library._ensure_cc(None)
    linker = sys.modules["numba.cuda.cudadrv.driver"]._Linker(
        max_registers=library._max_registers,
        lineinfo=True,
        cc=capability,
        additional_flags=["-ptx"],
        lto=True,
    )
    library._link_all(linker, capability, ignore_nonlto=True)
    return bytes(linker.get_linked_ptx())


def keep_ptx(codegen: Any) -> None:
    load = codegen.CUDACodeLibrary.get_cufunc

    # Numba calls this at every launch.
    @functools.wraps(load)
    def load_with_ptx(self: Any) -> Any:
        if "_cudamem_ptx" not in vars(self):
            self._cudamem_ptx = None
            with or_else(losses.NUMBA_KERNELS):
                self._cudamem_ptx = _linked_ptx(self)
        with cubins_made_of(self._cudamem_ptx):
            return load(self)

    codegen.CUDACodeLibrary.get_cufunc = load_with_ptx
