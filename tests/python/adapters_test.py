"""Python programs under `cudamem run`, with mock frameworks on the fake driver."""

import json
import sys
import textwrap
from pathlib import Path

from workspace import CUDAMEM, PREFIX, Workspace

MOCKS = Path(__file__).with_name("mocks")


class Adapters(Workspace):
    def run_script(self, script, status=0, path=MOCKS, **settings):
        self.write("app.py", textwrap.dedent(script).lstrip())
        return self.call(
            *(CUDAMEM, "run", "--json=log", "--", sys.executable, "-B", "app.py"),
            status=status,
            LD_LIBRARY_PATH=PREFIX / "tests/fake_driver",
            PYTHONPATH=path,
            CUDAMEM_CACHE_DIR=self.folder / "cache",
            **settings,
        )

    def findings(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    def test_nothing_is_imported_and_the_path_is_the_programs(self):
        self.write("site/sitecustomize.py", "print('their own')")
        script = """
            import sys, sitecustomize
            print({"torch", "triton", "cupy", "numba", "ctypes"} & set(sys.modules))
            print([folder for folder in sys.path if "lib/cudamem" in folder])
            print(sitecustomize.__file__.endswith("site/sitecustomize.py"))
            """
        output = self.run_script(script, status=67, path=f"site:{MOCKS}")
        self.assertIn("their own\nset()\n[]\nTrue\n", output)

    def test_the_place_is_the_innermost_frame_outside_installed_packages(self):
        library = "import gpu_calls\ndef overrun(at): gpu_calls.fill(at, 9)"
        self.write("site-packages/library.py", library)
        self.write("site-packages/gpu_calls.py", (MOCKS / "gpu_calls.py").read_text())
        script = """
            import threading, library, gpu_calls
            def größer(at):
                library.overrun(at)
            def main():
                größer(gpu_calls.allocate(8))
            main()
            """
        output = self.run_script(script, status=66, path="site-packages")
        (finding,) = self.findings()
        self.assertEqual((finding["function"], finding["line"]), ("größer", 3))
        self.assertEqual([frame["line"] for frame in finding["stack"][1:]], [3, 5, 6])
        self.assertIn("allocated by cuMemAlloc at main  app.py:5", output)

    def test_a_tensor_has_exact_bounds_and_is_held_back(self):
        script = """
            import torch, gpu_calls
            first = torch.Tensor(100)
            gpu_calls.fill(first.address, 100)
            gpu_calls.fill(first.address, 101)
            first.free()
            assert torch.Tensor(100).address != first.address
            gpu_calls.fill(first.address, 4)
            """
        output = self.run_script(script, status=66)
        self.assertEqual([f["kind"] for f in self.findings()], ["out-of-bounds", "use-after-free"])
        self.assertRegex(output, r"allocated by PyTorch at .*\n.*app\.py:2\n")
        self.assertRegex(output, r"freed at .*\n.*app\.py:5\n")

    def test_holding_costs_no_memory_and_keeps_record_stream(self):
        script = """
            import torch
            for _ in range(9):
                torch.Tensor(512).free()
            tensors = [torch.Tensor(512) for _ in range(4)]
            assert tensors[0].record_stream()
            """
        self.run_script(script)

    def test_without_a_quarantine_a_block_is_reused_at_once(self):
        script = """
            import torch
            first = torch.Tensor(100)
            first.free()
            assert torch.Tensor(100).address == first.address
            """
        self.run_script(script, CUDAMEM_OPTIONS="quarantine_mb=0")

    def test_a_forked_child_frees_without_calling_cuda(self):
        script = """
            import os, torch
            tensor = torch.Tensor(100)
            if os.fork() == 0:
                tensor.free()
                os._exit(torch.Tensor(100).address != tensor.address)
            assert os.wait()[1] == 0
            """
        self.run_script(script)

    def test_an_unknown_pytorch_falls_back_to_segments_and_says_so_once(self):
        script = """
            import torch, gpu_calls
            gpu_calls.fill(torch.Tensor(100).address, 2048)
            gpu_calls.fill(torch.Tensor(100).address, 2048)
            """
        for version in ("9.1.0", "2.10.0.dev20260101+cu130", "2.10.0a0+git1234"):
            output = self.run_script(script, status=66, MOCK_VERSION=version)
            self.assertEqual(output.count(f"we do not know PyTorch {version}, so tensors"), 1)
            self.assertEqual([f["allocation"]["size"] for f in self.findings()], [2048])

    def test_tritons_cubin_gets_its_ptx_and_no_other_does(self):
        script = """
            import gpu_calls, triton.compiler.compiler as compiler
            compiler.CompiledKernel().run(10)
            gpu_calls.launch(gpu_calls.load(gpu_calls.CUBIN), 11)
            """
        self.assertIn("checked fill(a)\noriginal fill(b)\n", self.run_script(script))

    def test_a_tensors_start_is_not_the_end_of_the_one_below(self):
        script = """
            import gpu_calls, torch, triton.compiler.compiler as compiler
            below, above = torch.Tensor(512), torch.Tensor(512)
            compiler.CompiledKernel().run(above.address)
            compiler.CompiledKernel().run(above.address + 4)
            gpu_calls.launch(gpu_calls.load(gpu_calls.ptx().encode()), above.address)
            """
        self.assertRegex(self.run_script(script), "checked fill.*\noriginal fill.*\noriginal fill")

    def test_a_program_with_tensors_and_closed_kernels_keeps_its_status(self):
        launch = "import torch, gpu_calls; gpu_calls.launch(gpu_calls.load(gpu_calls.CUBIN))"
        self.run_script(launch, status=67)
        self.assertIn("no kernel was checked", self.run_script(f"{launch}; torch.Tensor(4)"))

    def test_extensions_are_built_with_ptx(self):
        script = "import os; print(os.environ['TORCH_CUDA_ARCH_LIST'])"
        output = self.run_script(script, status=67, TORCH_CUDA_ARCH_LIST="Ada 9.0a;10.0+PTX")
        self.assertIn("Ada;9.0a+PTX;10.0+PTX\n", output)

    def test_a_framework_that_has_changed_still_runs(self):
        self.write("other/triton/compiler/compiler.py", "print('it runs')")
        output = self.run_script("import triton.compiler.compiler", status=67, path="other")
        self.assertRegex(output, "(?s)(?=.*it runs).*not as we expect.*Triton's kernels run unch")

    def test_cupys_blocks_are_marked_and_held_and_its_counts_stay(self):
        script = """
            import cupy, gpu_calls
            address = cupy.cuda.alloc(100).ptr
            kept = cupy.cuda.alloc(100)
            assert kept.ptr != address
            gpu_calls.fill(address, 4)
            gpu_calls.fill(kept.ptr, 101)
            assert cupy.cuda.alloc(100).ptr == address
            assert cupy.get_default_memory_pool().used_bytes() == 512
            print("as without us")
            """
        self.assertIn("as without us", self.run_script(script, status=66))
        self.assertEqual([f["kind"] for f in self.findings()], ["use-after-free", "out-of-bounds"])
