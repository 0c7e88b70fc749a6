"""Adapts each framework as the program imports it, and imports none by itself."""

from __future__ import annotations

import os
import sys

from . import losses

TYPE_CHECKING = False  # Importing typing would slow the start of every process.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# For each module: the function of ours that adapts it, and what is lost if that fails.
ADAPTERS = {
    "cupy": ("cupy_pool.follow", losses.CUPY_ARRAYS),
    "cupy.cuda.compiler": ("cupy_kernels.keep_ptx", losses.CUPY_KERNELS),
    "numba.cuda.codegen": ("numba_kernels.keep_ptx", losses.NUMBA_KERNELS),
    "numba.cuda.dispatcher": ("numba_kernels.keep_lines", losses.NUMBA_LINES),
    "rmm": ("rmm_pool.follow", losses.RMM_BLOCKS),
    "torch": ("torch_pool.follow", losses.TENSORS),
    "torch._inductor.runtime.static_cuda_launcher": (
        "triton_kernels.keep_inductors_ptx",
        losses.INDUCTOR_KERNELS,
    ),
    "torch._inductor.runtime.static_triton_launcher": (
        "triton_kernels.keep_inductors_ptx",
        losses.INDUCTOR_KERNELS,
    ),
    "torch.utils.cpp_extension": ("torch_extensions.keep_lines", losses.EXTENSION_LINES),
    "triton.compiler.compiler": ("triton_kernels.keep_ptx", losses.TRITON_KERNELS),
}


def adapt(name: str, module: ModuleType) -> None:
    from importlib import import_module

    from .notices import or_else

    adapter, loss = ADAPTERS[name]
    file, function = adapter.split(".")
    with or_else(loss):
        getattr(import_module(f"{__name__}.{file}"), function)(module)


class Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        adapt(self._spec.name, module)


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = Loader(spec)  # type: ignore[assignment]
                return spec
        return None


def ask_for_ptx_in_extensions() -> None:
    """Containers often name architectures without it. Without the variable, PyTorch adds it."""
    if listed := os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split():
        os.environ["TORCH_CUDA_ARCH_LIST"] = ";".join(
            entry + "+PTX" if entry[0].isdigit() and "+" not in entry else entry for entry in listed
        )


def start() -> None:
    ask_for_ptx_in_extensions()
    sys.meta_path.insert(0, Finder())
