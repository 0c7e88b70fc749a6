"""bin/clang++, end to end."""

import os
import shutil
import signal
import subprocess
import time

from workspace import ARCHITECTURE, CLANG, DEMO, DEMO_FAULT, INPUTS, PREFIX, Workspace

FLAG = "-fsanitize-cudamem"
ARCHITECTURE_FLAG = f"--offload-arch={ARCHITECTURE}"

CALLEE = "__device__ void put(int* p, int i) { p[i] = i; }\n"
CALLER = """__device__ void put(int* p, int i);
__global__ void fill(int* p) { put(p, threadIdx.x); }
int main() {
  int* p = nullptr;
  cudaMalloc(&p, 4 * sizeof(int));
  fill<<<1, 5>>>(p);
  return cudaDeviceSynchronize();
}
"""


class Building(Workspace):
    def test_without_the_flag_it_is_clang(self):
        self.write("a.cpp", "#ifdef __SANITIZE_CUDAMEM__\n#error\n#endif\nint main() {}\n")
        self.call(CLANG, "a.cpp", "-o", "a")
        self.assertNotIn("cudamem.so", self.call("readelf", "-d", "a"))
        self.call(CLANG, FLAG, "-fno-sanitize-cudamem", "-c", "a.cpp")
        self.call(CLANG, FLAG, "-c", "a.cpp", status=1)

    def test_apart_with_response_files_and_warnings_as_errors(self):
        self.write("flags", f"{FLAG} -Wall -Werror -O3 -g0\n")
        self.assertEqual(self.call(CLANG, "@flags", "-c", DEMO, "-o", "demo.o"), "")
        self.assertEqual(self.call(CLANG, "@flags", "demo.o", "-o", "demo"), "")
        self.assertRegex(self.call("readelf", "-d", "demo"), rf"RUNPATH.*{PREFIX}/lib")
        self.assert_finds(["./demo"], DEMO_FAULT)

    def test_two_architectures_debug_info_and_static_cudart(self):
        architectures = ["--offload-arch=sm_75", "--offload-arch=sm_90"]
        self.call(CLANG, FLAG, *architectures, "-g", DEMO, "-lcudart_static", "-o", "demo")
        self.assertNotIn("libcudart", self.call("readelf", "-d", "demo"))
        self.assert_finds(["./demo"], DEMO_FAULT)

    def test_shared_library_in_an_unchecked_program(self):
        self.call(CLANG, FLAG, "-O1", "-shared", "-fPIC", INPUTS / "fill.cu", "-o", "libfill.so")
        self.write("host.cpp", 'extern "C" void fillFour(int);\nint main() { fillFour(5); }\n')
        self.call(CLANG, "host.cpp", "./libfill.so", "-o", "host")
        self.assert_finds(["./host"], "fill.cu:2")

    def test_relocatable_device_code_linked_apart(self):
        sources = [self.write("callee.cu", CALLEE), self.write("caller.cu", CALLER)]
        self.call(CLANG, FLAG, "-fgpu-rdc", ARCHITECTURE_FLAG, "-O2", "-c", *sources)
        self.call(CLANG, FLAG, "callee.o", "caller.o", "-o", "a")
        self.assertIn(".nv_fatbin", self.call("readelf", "-S", "a"))
        self.assert_finds(["./a"], "callee.cu:1")

    def long_kernel(self, beginning, entry):
        """The PTX of one entry, for a kernel that goes on to read 300 floats from p."""
        sums = "".join(f"sum = fmaf(sum, 0.5F, p[{i}]);\n" for i in range(300))
        self.write("a.cu", f"__global__ void {beginning} float sum = 0; {sums} *p = sum; }}\n")
        self.call(
            CLANG, FLAG, ARCHITECTURE_FLAG, "-O2", "--cuda-device-only", "-S", "a.cu", "-o", "a"
        )
        return self.call("sed", "-n", rf"/\.entry {entry}/,/^}}/p", "a")

    def test_only_the_slow_copy_of_a_long_region_is_cut_out(self):
        kernel = self.long_kernel("k(float* p) {", "_Z1kPf(")
        self.assertIn("piece", kernel)
        self.assertGreaterEqual(kernel.count("fma.rn"), 300)
        self.assertLess(kernel.count("call "), 100)

    def test_a_long_lean_variant_gets_no_call_that_would_cost_it_registers(self):
        lean = self.long_kernel("k(float* p, int* at) { *p = 0; p += *at;", ".*cudamem_lean")
        self.assertGreaterEqual(lean.count("fma.rn"), 500)
        self.assertNotIn("piece", lean)

    def test_more_arguments_than_a_command_line_holds(self):
        self.write("a.cpp", "static_assert(LAST == 1);\n")
        self.write("flags", f"-DPADDING={'x' * 200_000} -DLAST=1")
        self.call(CLANG, FLAG, "@flags", "-fsyntax-only", "a.cpp")

    def test_a_moved_prefix_uses_its_own_files(self):
        moved = self.folder / "moved"
        for part in ("bin", "lib"):
            shutil.copytree(PREFIX / part, moved / part, symlinks=True)
        commands = self.call(moved / "bin/clang++", FLAG, "-###", DEMO)
        self.assertIn(f"{moved}/lib/cudamem/pass.so", commands)
        self.assertIn(f"{moved}/lib/libcudamem.so", commands)
        (moved / "lib/cudamem/pass.so").unlink()
        self.assertIn("pass.so' is missing", self.call(moved / "bin/clang++", FLAG, DEMO, status=1))


class RealClang(Workspace):
    def fake_clang(self, version, body="exit 0"):
        script = f'#!/bin/sh\n[ "$1" = -dumpversion ] && echo {version} && exit\n{body}\n'
        return self.write("fake/clang++", script, executable=True)

    def test_another_version_is_refused_with_the_remedy(self):
        output = self.call(CLANG, FLAG, DEMO, status=1, CUDAMEM_CLANG=self.fake_clang("21.1.0"))
        self.assertIn("is version 21.1.0, but cudamem's plugin needs clang 22", output)

    def test_the_search_passes_over_the_driver_and_its_copies(self):
        fake = self.fake_clang("22.1.0", "echo real")
        shutil.copytree(PREFIX / "bin", self.folder / "copy")
        path = f"{PREFIX}/bin:{self.folder}/copy:{fake.parent}"
        self.assertEqual(self.call(CLANG, "a.cpp", PATH=path, CUDAMEM_CLANG="clang++"), "real\n")
        self.assertIn(
            "not a real clang++", self.call(CLANG, "a.cpp", status=1, CUDAMEM_CLANG=CLANG)
        )

    def test_its_status_comes_back(self):
        self.call(CLANG, FLAG, DEMO, status=5, CUDAMEM_CLANG=self.fake_clang("22.1.0", "exit 5"))

    def test_a_signal_reaches_it_and_the_scratch_folder_goes(self):
        fake = self.fake_clang("22.1.0", 'touch "$CUDAMEM_IR_DIR/started"; exec sleep 60')
        environment = os.environ | {"CUDAMEM_CLANG": str(fake), "TMPDIR": str(self.folder)}
        with subprocess.Popen([CLANG, FLAG, DEMO], env=environment) as driver:
            while driver.poll() is None and not any(self.folder.glob("*/started")):
                time.sleep(0.01)
            driver.terminate()
            self.assertEqual(driver.wait(timeout=30), -signal.SIGTERM)
        self.assertEqual(list(self.folder.glob("cudamem-*")), [])

    def test_a_wrong_toolkit_is_named(self):
        output = self.call(CLANG, FLAG, "--cuda-path=/nowhere", DEMO, status=1)
        self.assertIn("'/nowhere' is not a CUDA toolkit", output)
