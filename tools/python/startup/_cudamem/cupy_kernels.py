"""CuPy keeps only cubins. Ours have their PTX behind them, under keys that no plain run makes."""

import functools
import hashlib
from types import SimpleNamespace
from typing import Any

from . import losses
from .notices import or_else
from .origins import trace_to_strings
from .runtime import cubins_made_of

# CuPy's keys include the options. This one also carries the name that reports know the source by.
_NAME_OPTION = "-D__CUDAMEM_SOURCE="
_SEPARATOR = b"\0cudamem: the PTX of the above\0"


def keep_ptx(compiler: Any) -> None:
    compile_module = compiler._compile_module_with_cache
    compile_program = compiler._NVRTCProgram.compile
    needs_linking = compiler._is_cudadevrt_needed

    @functools.wraps(compile_module)
    def compile_with_lines(source: str, options: Any = (), *args: Any, **kwargs: Any) -> Any:
        with or_else(losses.CUPY_KERNELS):
            is_whole = not needs_linking(options) and not kwargs.get("to_ltoir")
            if is_whole and kwargs.get("backend", "nvrtc") == "nvrtc":
                name = "cupy_" + hashlib.sha256(source.encode()).hexdigest()[:16]
                trace_to_strings(f"/{name}.cu", source)
                options = (*options, "--generate-line-info", _NAME_OPTION + name)
        return compile_module(source, options, *args, **kwargs)

    @functools.wraps(compile_program)
    def compile_with_ptx(self: Any, options: Any = (), *args: Any, **kwargs: Any) -> Any:
        image, mapping = compile_program(self, options, *args, **kwargs)
        with or_else(losses.CUPY_KERNELS):
            ours = [option for option in options if option.startswith(_NAME_OPTION)]
            if ours and self.src and self.method == "cubin":
                ptx = compiler.nvrtc.getPTX(self.ptr)
                name = ours[0].removeprefix(_NAME_OPTION)
                image += _SEPARATOR + ptx.replace(
                    f'"{self.name}"'.encode(), f'"/{name}.cu"'.encode()
                )
        return image, mapping

    class Module(compiler.function.Module):  # type: ignore[misc]
        def load(self, image: bytes) -> None:
            cubin, _, ptx = image.partition(_SEPARATOR)
            with cubins_made_of(ptx):
                super().load(cubin)

    # Cython checks the classes that it imports, so only this module may see ours.
    compiler.function = SimpleNamespace(**vars(compiler.function) | {"Module": Module})
    compiler._NVRTCProgram.compile = compile_with_ptx
    compiler._compile_module_with_cache = compile_with_lines
