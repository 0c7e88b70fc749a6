"""Triton gives the driver a cubin, and keeps the PTX, with lines, beside it in its cache."""

import functools
from pathlib import Path
from typing import Any

from . import losses
from .notices import or_else
from .runtime import cubins_made_of


def keep_ptx(compiler: Any) -> None:
    load = compiler.CompiledKernel._init_handles

    @functools.wraps(load)
    def load_with_ptx(self: Any) -> Any:
        ptx = None
        with or_else(losses.TRITON_KERNELS):
            if self.module is None:
                ptx = self.asm.get("ptx", "").encode()
        with cubins_made_of(ptx):
            return load(self)

    compiler.CompiledKernel._init_handles = load_with_ptx


def keep_inductors_ptx(launcher: Any) -> None:
    """torch.compile loads the file in Triton's cache by itself."""
    kernel = launcher.StaticallyLaunchedCudaKernel
    load = kernel.load_kernel

    @functools.wraps(load)
    def load_with_ptx(self: Any, *args: Any, **kwargs: Any) -> Any:
        ptx = None
        with or_else(losses.INDUCTOR_KERNELS):
            if self.cubin_path and (file := Path(self.cubin_path).with_suffix(".ptx")).exists():
                ptx = file.read_bytes()
        with cubins_made_of(ptx):
            return load(self, *args, **kwargs)

    kernel.load_kernel = load_with_ptx
