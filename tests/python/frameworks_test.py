"""The real frameworks, on a GPU. programs/ has the markers of tests/programs/README.md."""

import importlib.util
import json
import re
import sys
from pathlib import Path

from markers import parse_markers
from verdict import Run, faulty_run_problems
from workspace import CUDAMEM, SOURCE_ROOT, TOOLKIT, Workspace

PROGRAMS = Path(__file__).with_name("programs")
SLOTS = r"""
#include <c10/cuda/CUDACachingAllocator.h>
#include <cstdio>
using Allocator = c10::cuda::CUDACachingAllocator::CUDAAllocator;
template <class Member> long slot(Member member) { return *reinterpret_cast<long*>(&member) / 8; }
int main() {
  void (Allocator::*record)(const c10::DataPtr&, c10::cuda::CUDAStream) = &Allocator::recordStream;
  std::printf("(%ld, %ld)", slot(record), slot(&Allocator::attachAllocatorTraceTracker));
}
"""


class Frameworks(Workspace):
    def need(self, *modules):
        self.need_gpu()
        for module in modules:
            if importlib.util.find_spec(module) is None:
                self.skipTest(f"{module} is not installed")

    def check(self, name):
        source = PROGRAMS / f"{name}.py"
        text = source.read_text()
        self.need(*re.findall(r"(?m)^(?:import|from) (\w+)", text))
        markers = parse_markers(text.replace("# ", "// "))
        command = [CUDAMEM, "run", "--json=log", "--", sys.executable, source]
        if markers.has_faulty_run:
            output = self.call(*command, status=66)
            findings = list(map(json.loads, (self.folder / "log").read_text().splitlines()))
            problems = faulty_run_problems(Run(66, output, findings), markers, source.name)
            self.assertEqual(problems, [], output)
        self.assertNotRegex(self.call(*command, "fixed"), "do not know|as we expect")

    def test_the_slots_are_those_of_the_installed_headers(self):
        self.need("torch")
        torch = importlib.import_module("torch")
        sys.path.insert(0, str(SOURCE_ROOT / "tools/python/startup"))
        slots = importlib.import_module("_cudamem.torch_pool").slots_of(torch.__version__)
        folders = [f"-I{folder}/include" for folder in (torch.__path__[0], TOOLKIT)]
        ignore = "-Wl,--unresolved-symbols=ignore-all"
        self.call("g++", "-std=c++20", "-w", *folders, self.write("slots.cpp", SLOTS), ignore)
        self.assertEqual(self.call("./a.out"), str(slots))

    def test_under_torchrun(self):
        self.need("torch", "triton")
        command = [CUDAMEM, "run", "--", sys.executable, "-m", "torch.distributed.run"]
        command += ["--standalone", "--nproc-per-node=2", PROGRAMS / "pool_neighbour.py"]
        self.assertIn("2 checked launches", self.call(*command, "fixed"))
        self.assertIn("pool_neighbour.py:17", self.call(*command, status=66))

    def test_clean_autotuned_matmul(self):
        self.check("clean_autotuned_matmul")

    def test_clean_compiled_graphs(self):
        self.check("clean_compiled_graphs")

    def test_clean_expandable_segments(self):
        self.check("clean_expandable_segments")

    def test_clean_graph_replay(self):
        self.check("clean_graph_replay")

    def test_clean_loader_and_profiler(self):
        self.check("clean_loader_and_profiler")

    def test_clean_memory_counts(self):
        self.check("clean_memory_counts")

    def test_clean_transformer_step(self):
        self.check("clean_transformer_step")

    def test_clean_views(self):
        self.check("clean_views")

    def test_compile_table_lookup(self):
        self.check("compile_table_lookup")

    def test_cupy_elementwise_raw(self):
        self.check("cupy_elementwise_raw")

    def test_cupy_freed_array(self):
        self.check("cupy_freed_array")

    def test_extension_vector_tail(self):
        self.check("extension_vector_tail")

    def test_graph_freed_input(self):
        self.check("graph_freed_input")

    def test_graph_temporary_overflow(self):
        self.check("graph_temporary_overflow")

    def test_numba_missing_guard(self):
        self.check("numba_missing_guard")

    def test_pool_freed_and_reused(self):
        self.check("pool_freed_and_reused")

    def test_pool_neighbour(self):
        self.check("pool_neighbour")

    def test_rmm_pool_neighbour(self):
        self.check("rmm_pool_neighbour")

    def test_triton_atomic_padding(self):
        self.check("triton_atomic_padding")

    def test_triton_block_pointer(self):
        self.check("triton_block_pointer")

    def test_triton_missing_mask(self):
        self.check("triton_missing_mask")

    def test_triton_pipelined_tail(self):
        self.check("triton_pipelined_tail")
