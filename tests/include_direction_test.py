"""Includes go only to the folders that a CMakeLists.txt names, and never in a circle."""

import graphlib
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_SUFFIXES = {".h", ".cpp", ".cu", ".cuh", ".inc"}
CUDA_HEADER = re.compile(r"cuda(_\w+|Typedefs)?\.h|cupti\w*\.h|(driver|vector)_types\.h|nvtx3/.*")
# The commands are not one library to a folder.
TOOLS_USE = {
    "tools/common": set(),
    "tools/driver": {"tools/common"},
    "tools/nvcc": {"tools/driver", "runtime/abi"},
    "tools/cudamem": {"tools/driver", "runtime/report"},
    "tools/rewriter": {"pass/lift", "pass/pipeline", "pass/host"},
    "tools/gtest": {"runtime/include"},
}


def declared_uses(folder):
    """The folders and the toolkits' headers that a folder names."""
    while not (ROOT / folder / "CMakeLists.txt").exists() and folder not in TOOLS_USE:
        folder = str(Path(folder).parent)
    if folder in TOOLS_USE:
        return TOOLS_USE[folder]
    text = (ROOT / folder / "CMakeLists.txt").read_text()
    uses = re.search(r"USES((?:\s+[a-z]+/[a-z/]+)+)", text)
    private = {"pass/" + name for name in re.findall(r"PRIVATE cudamem_pass_(\w+)", text)}
    return (
        set(uses[1].split() if uses else [])
        | private
        | set(re.findall(r"cudamem_\w+_headers", text))
    )


def allowed(folder):
    found = {folder}
    for used in declared_uses(folder):
        found |= allowed(used) if "/" in used else {used}
    return found


def includes(file, text):
    """Each as a file of ours, or as the target that has it."""
    for name in re.findall(r'^\s*#\s*include [<"](.+?)[>"]', text, re.MULTILINE):
        roots = (
            file.parent,
            ROOT / "runtime",
            ROOT / "runtime/include",
            ROOT / "pass",
            ROOT / "tools",
        )
        ours = [(root / name).resolve() for root in roots if (root / name).is_file()]
        if ours:
            yield ours[0]
        elif name.startswith("llvm") and name != "llvm/Demangle/Demangle.h":
            yield "cudamem_llvm_headers"
        elif CUDA_HEADER.fullmatch(name) and file.parent.name != "files":
            yield "cudamem_cuda_headers"


def folder_of(item):
    return item if isinstance(item, str) else str(item.parent.relative_to(ROOT))


def violations(file, text):
    own = folder_of(file)
    return [
        f"{file.relative_to(ROOT)} must not include {item}"
        for item in includes(file, text)
        if folder_of(item) not in allowed(own)
    ]


def check_for_cycles(texts):
    """A header and its source file are one unit."""
    order = graphlib.TopologicalSorter()
    for file, text in texts.items():
        units = {item.with_suffix("") for item in includes(file, text) if isinstance(item, Path)}
        order.add(file.with_suffix(""), *(units - {file.with_suffix("")}))
    order.prepare()


class IncludeDirection(unittest.TestCase):
    def setUp(self):
        self.texts = {
            file: file.read_text()
            for folder in ("runtime", "pass", "tools")
            for file in (ROOT / folder).rglob("*")
            if file.suffix in SOURCE_SUFFIXES
        }

    def test_the_sources_keep_to_it(self):
        self.assertGreater(len(self.texts), 200)
        self.assertEqual([v for item in self.texts.items() for v in violations(*item)], [])
        check_for_cycles(self.texts)

    def test_only_the_plugin_reads_the_environment(self):
        readers = {
            f.name
            for f, text in self.texts.items()
            if ROOT / "pass" in f.parents and "getenv" in text
        }
        self.assertEqual(readers, {"settings.cpp"})

    def test_a_wrong_include_is_caught(self):
        for line in ('"core/sanitizer.h"', '"../state/waiter.h"', "<cuda.h>", "<llvm/IR/Value.h>"):
            found = violations(ROOT / "runtime/core/memory/block.h", f"#include {line}")
            self.assertEqual(len(found), 1, line)

    def test_a_cycle_within_a_folder_is_caught(self):
        self.texts[ROOT / "runtime/core/memory/leaf.cpp"] += '#include "device_table.h"\n'
        self.assertRaises(graphlib.CycleError, check_for_cycles, self.texts)
