"""Extensions that PyTorch builds at run time get lines, in build folders of their own."""

import functools
import inspect
from pathlib import Path
from typing import Any

from . import losses
from .notices import or_else
from .origins import trace_to_strings

_FLAGS_WITH_LINES = {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}


def keep_lines(extensions: Any) -> None:
    choose_folder, build = extensions._get_build_directory, extensions._jit_compile
    signature = inspect.signature(build)

    @functools.wraps(choose_folder)
    def choose_our_folder(*args: Any, **kwargs: Any) -> str:
        folder = Path(choose_folder(*args, **kwargs), "cudamem")
        folder.mkdir(exist_ok=True)
        return str(folder)

    @functools.wraps(build)
    def build_with_lines(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        with or_else(losses.EXTENSION_LINES):
            flags = list(call.arguments["extra_cuda_cflags"] or [])
            if _FLAGS_WITH_LINES.isdisjoint(flags):
                call.arguments["extra_cuda_cflags"] = [*flags, "-lineinfo"]
            # load_inline has written its strings there.
            generated = Path(call.arguments["build_directory"], "cuda.cu").absolute()
            if generated.exists():
                trace_to_strings(str(generated), generated.read_text(errors="replace"))
        return build(*call.args, **call.kwargs)

    extensions._get_build_directory = choose_our_folder
    extensions._jit_compile = build_with_lines
