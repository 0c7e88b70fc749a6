"""Includes point one way, and the lower layers stay free of CUDA and LLVM."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What each layer may include, besides itself.
ALLOWED = {
    "abi": set(),
    "include": set(),
    "proof": {"abi"},
    "device": {"abi", "CUDA"},
    "core": {"abi", "proof", "device", "the demangler"},
    "cuda": {"abi", "proof", "core", "CUDA"},
    "cpu": {"abi", "proof", "core", "device", "CUDA", "LLVM", "the demangler"},
    "intercept": {"abi", "proof", "core", "cuda", "cpu", "include", "CUDA"},
    "pass": {"abi", "proof", "LLVM", "the demangler"},
    "tools": {"abi", "core"},
}
CUDA_HEADER = re.compile(r"cuda(_\w+|Typedefs)?\.h|cupti\w*\.h|(driver|vector)_types\.h|nvtx3/.*")
SOURCE_SUFFIXES = {".h", ".cpp", ".cu", ".cuh", ".inc"}


def layer_of(file):
    parts = file.relative_to(ROOT).parts
    return parts[1] if parts[0] == "runtime" else parts[0]


def included_layer(file, name):
    for folder in (file.parent, ROOT / "runtime", ROOT / "runtime/include", ROOT / "tools", ROOT):
        if (folder / name).is_file():
            return layer_of((folder / name).resolve())
    # A static library by itself, which does not make the runtime need LLVM.
    if name == "llvm/Demangle/Demangle.h":
        return "the demangler"
    if name.startswith(("llvm/", "llvm-c/")):
        return "LLVM"
    return "CUDA" if CUDA_HEADER.fullmatch(name) else None


def violations(file, text):
    own = layer_of(file)
    for name in re.findall(r'^\s*#\s*include [<"](.+?)[>"]', text, re.MULTILINE):
        other = included_layer(file, name)
        if other not in {None, own} | ALLOWED[own]:
            yield f"{file.relative_to(ROOT)}: {own} must not include {other} ({name})"


class IncludeDirection(unittest.TestCase):
    def test_the_sources_keep_to_it(self):
        files = [
            file
            for folder in ("runtime", "pass", "tools")
            for file in (ROOT / folder).rglob("*")
            if file.suffix in SOURCE_SUFFIXES
        ]
        self.assertGreater(len(files), 20)
        self.assertEqual([v for file in files for v in violations(file, file.read_text())], [])

    def test_a_wrong_include_is_caught(self):
        for line in ('"core/options.h"', '"../core/options.h"', "<cuda.h>", "<llvm/IR/Value.h>"):
            found = list(violations(ROOT / "runtime/abi/records.h", f"#include {line}"))
            self.assertEqual(len(found), 1, line)
