"""Checked code inside frameworks and beside profilers. Those need a GPU and the tool."""

import importlib.util
import shutil
import sys

from workspace import ARCHITECTURE, CUDAMEM, DEMO, DEMO_FAULT, INPUTS, NVCC, Workspace


class Python(Workspace):
    def setUp(self):
        super().setUp()
        self.call(NVCC, f"-arch={ARCHITECTURE}", "-shared", INPUTS / "fill.cu", "-o", "fill.so")

    def test_a_library_that_python_loads(self):
        script = "import ctypes; ctypes.CDLL('./fill.so').fillFour(5)"
        self.assert_finds([sys.executable, "-c", script], "fill.cu:2")

    def test_a_worker_of_multiprocessing(self):
        self.write(
            "work.py",
            """import ctypes, multiprocessing, sys
def work(): ctypes.CDLL("./fill.so").fillFour(int(sys.argv[1]))
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
sys.exit(worker.exitcode)
""",
        )
        self.assert_finds([sys.executable, "work.py", "5"], "fill.cu:2")
        self.assertIn("1 checked launch", self.call(CUDAMEM, "run", sys.executable, "work.py", "4"))


class OtherTools(Workspace):
    def check_tensors(self, framework):
        self.need_gpu()
        if importlib.util.find_spec(framework.removesuffix("-profiled")) is None:
            self.skipTest(f"{framework} is not installed")
        self.call(NVCC, f"-arch={ARCHITECTURE}", "-shared", INPUTS / "scale.cu", "-o", "scale.so")
        command = [sys.executable, INPUTS / "tensors.py", "./scale.so", framework]
        self.assertNotIn("cudamem", self.call(*command, "0"))
        self.assert_finds([*command, "1"], "scale.cu:4", "scale.cu:4")

    def test_pytorch_tensors(self):
        self.check_tensors("torch")

    def test_pytorch_profiler_still_sees_the_kernel(self):
        self.check_tensors("torch-profiled")

    def test_cupy_arrays(self):
        self.check_tensors("cupy")

    def test_under_nsight_compute(self):
        self.need_gpu()
        if not shutil.which("ncu"):
            self.skipTest("ncu is not installed")
        self.call(NVCC, f"-arch={ARCHITECTURE}", DEMO, "-o", "demo")
        self.assert_finds(["ncu", "--clock-control=none", "./demo"], DEMO_FAULT)
