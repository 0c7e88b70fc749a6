"""Pairs clang's host half with nvcc's lifted PTX, for the CPU backend.

cudart does not start on a fake driver, so this is how the lifter is tested without a GPU.
"""

from pathlib import Path

LEVEL = "lifted"


def lifted_commands(
    prefix: Path, toolkit: Path, common: list[str], clang: list[str], binary: Path, *, lines: bool
) -> list[list[str]]:
    """`common` has the source and the flags that both compilers take, and `clang` is a command."""
    ptx, bitcode = f"{binary}.ptx", f"{binary}.bc"
    nvcc = [str(toolkit / "bin/nvcc"), "-arch=sm_90", "-w", f"-I{prefix}/include"]
    nvcc += ["--extended-lambda", "--expt-relaxed-constexpr", *["-lineinfo"] * lines]
    # Clang registers kernels only if there is an image, which the CPU backend never reads.
    host = ["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", ptx]
    return [
        [*nvcc, *common, "-ptx", "-o", ptx],
        [str(prefix / "libexec/cudamem/rewriter"), "bitcode", ptx, bitcode],
        ["env", f"CUDAMEM_DEVICE_IR={bitcode}", *clang, *host, *common, "-o", str(binary)],
    ]
