"""Precompiles CUDA's implicit headers, which take two thirds of a small program's compile time."""

import fcntl
import hashlib
import subprocess
from pathlib import Path

_HEADER = "#include <cstdio>\n#include <cstring>\n#include <vector>\n"


def precompiled_header_flags(compiler: list[str], cache: Path) -> list[str]:
    """The flags that make `compiler` use the headers, which are built on first use."""
    key = repr((compiler, _HEADER, Path(compiler[0]).stat().st_mtime))
    folder = cache / hashlib.sha256(key.encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    flags = []
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for side in ("host", "device"):
            header, precompiled = folder / f"{side}.h", folder / f"{side}.h.pch"
            if not precompiled.exists():
                header.write_text(_HEADER)
                emit = ["-S", "-Xclang", "-emit-pch", "-Xclang", "-fpch-instantiate-templates"]
                files = ["-x", "cuda", str(header), "-o", str(precompiled)]
                subprocess.run([*compiler, f"--cuda-{side}-only", *emit, *files], check=True)
            # Clang takes the .pch beside a forced include in its place.
            flags += [f"-Xarch_{side}", f"-include{header}"]
    return flags
