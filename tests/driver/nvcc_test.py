"""cudamem-nvcc and the CMake package, on projects written for nvcc."""

import shutil
import sys

from workspace import ARCHITECTURE, DEMO, DEMO_FAULT, INPUTS, NVCC, PREFIX, TOOLKIT, Workspace

ARCH_FLAG = f"-arch={ARCHITECTURE}"
ARCH_NUMBER = ARCHITECTURE.removeprefix("sm_")


class Projects(Workspace):
    def setUp(self):
        super().setUp()
        shutil.copytree(INPUTS.parent / "project", self.folder, dirs_exist_ok=True)

    def build_with_cmake(self, *settings):
        self.call("cmake", "-B", "out", f"-DCMAKE_CUDA_ARCHITECTURES={ARCH_NUMBER}", *settings)
        self.call("cmake", "--build", "out")

    def assert_is_checked(self, program):
        self.assertIn("__cudamem_call_begin", self.call("nm", program))
        self.assert_finds([program, "5"], "store.cu:1")
        self.assertNotIn("finding", self.call(program, "4"))

    def test_make(self):
        self.assertNotIn("warning", self.call("make", f"NVCC={NVCC}", f"ARCH={ARCH_NUMBER}"))
        self.assertRegex((self.folder / "scale.d").read_text(), r"(?s)^scale\.o: .* scale\.h")
        self.assert_is_checked("./scale")

    def test_make_with_one_file_left_to_nvcc(self):
        self.write("skip.txt", "\ufeff# Not for clang\r\n\r\n  sto*.cu \r\n")
        output = self.call(
            "make",
            f"NVCC={NVCC}",
            f"ARCH={ARCH_NUMBER}",
            CUDAMEM_NVCC_FLAGS="--cudamem-unchecked=skip.txt",
        )
        self.assertIn("'store.cu' is left to nvcc", output)
        self.assertNotIn("__cudamem", self.call("nm", "store.o"))
        self.assertIn("__cudamem", self.call("nm", "scale.o"))
        self.need_gpu()
        self.assertEqual(self.call("./scale", "4"), "")

    def test_cmake_with_one_setting(self):
        self.build_with_cmake(f"-DCMAKE_CUDA_COMPILER={NVCC}")
        self.assert_is_checked("out/scale")

    def test_cmake_package(self):
        with (self.folder / "CMakeLists.txt").open("a") as file:
            file.write("find_package(cudamem REQUIRED)\ncudamem_instrument(kernels)\n")
        self.build_with_cmake(
            f"-DCMAKE_CUDA_COMPILER={TOOLKIT}/bin/nvcc", f"-DCMAKE_PREFIX_PATH={PREFIX}"
        )
        self.assert_is_checked("out/scale")


class MixedObjects(Workspace):
    """One file launches kernels that another defines, and nvcc compiles either."""

    def link(self, launcher, definer, *flags):
        for compiler, name in ((launcher, "launches"), (definer, "kernels")):
            self.call(compiler, ARCH_FLAG, *flags, "-O2", "-c", INPUTS / f"{name}.cu")
        self.call(NVCC, ARCH_FLAG, *flags, "launches.o", "kernels.o")

    def test_both_checked(self):
        self.link(NVCC, NVCC)
        self.assertIn("last is 12", self.call("./a.out", "4"))
        self.assert_finds(["./a.out", "5"], "kernels.cu:4")

    def test_launches_left_to_nvcc(self):
        for flags in (["-rdc=true"], []):
            self.link(TOOLKIT / "bin/nvcc", NVCC, *flags)
        self.need_gpu()
        self.assertIn("last is 12", self.call("./a.out", "4"))
        self.assert_finds(["./a.out", "5"], "kernels.cu:4")

    def test_kernels_left_to_nvcc(self):
        for flags in (["-rdc=true"], ["-static-global-template-stub=false"]):
            self.link(NVCC, TOOLKIT / "bin/nvcc", *flags)
        self.need_gpu()
        self.assertIn("last is 12", self.call("./a.out", "4"))


class AcrossFiles(Workspace):
    LAUNCH = """#include <cstdio>
        int main() {
          int *out, result = 0;
          cudaMalloc(&out, sizeof(int));
          void* arguments[] = {&out};
          cudaLaunchKernel((void*)compute, 1, 1, arguments);
          cudaMemcpy(&result, out, sizeof(int), cudaMemcpyDeviceToHost);
          std::printf("result %d", result);
        }
        """

    def test_const_data_is_where_other_files_expect_it(self):
        declarations = "extern __device__ const int a[2]; extern __constant__ int b[10000];\n"
        self.write(
            "data.cu",
            declarations
            + """__device__ const int a[2] = {1, 2};
            __constant__ int b[10000] = {10, 20};
            extern const int forTheHost[20000] = {3};
            static const int own[10000] = {100, 200};
            __device__ int ownAt(int i) { return own[i]; }
            """,
        )
        self.write(
            "main.cu",
            declarations
            + """__device__ int ownAt(int i);
            __global__ void compute(int* out) { *out = a[1] + b[1] + ownAt(1); }
            """
            + self.LAUNCH,
        )
        self.call(NVCC, ARCH_FLAG, "-rdc=true", "data.cu", "main.cu")
        self.assertIn("result 222", self.call("./a.out"))

    def test_kernel_of_a_library_in_a_program_at_a_fixed_address(self):
        self.write("library.cu", "__global__ void compute(int* out) { *out = 7; }\n")
        self.write("main.cu", "__global__ void compute(int* out);\n" + self.LAUNCH)
        flags = [ARCH_FLAG, "-cudart=shared"]
        self.call(NVCC, *flags, "-shared", "library.cu", "-o", "library.so")
        library = self.folder / "library.so"
        self.call(NVCC, *flags, "-Xcompiler", "-fno-pie,-no-pie", "main.cu", library)
        self.assertIn("result 7", self.call("./a.out", LD_LIBRARY_PATH=str(TOOLKIT / "lib64")))


class Commands(Workspace):
    def test_implicit_headers_suit_every_standard(self):
        self.write("k.cu", "struct half {}; __global__ void k(int* p) { *p = __ldcg(p); }\n")
        for standard in ("c++03", "c++11", "c++20"):
            flags = [f"-std={standard}", "-D__NVCC__", "-ptx"]
            self.assertEqual(self.call(NVCC, ARCH_FLAG, *flags, "k.cu"), "")

    def test_one_step_with_debug_code_and_per_thread_streams(self):
        self.call(NVCC, ARCH_FLAG, "-g", "-G", "--default-stream", "per-thread", "-x", "cu", DEMO)
        self.assert_finds(["./a.out"], DEMO_FAULT)

    def test_supplies_the_implicit_headers(self):
        flags = [ARCH_FLAG, "-std=c++17", "--extended-lambda"]
        self.assertEqual(self.call(NVCC, *flags, INPUTS / "implicit.cu"), "")
        self.assertNotIn("finding", self.call("./a.out"))

    def test_supplies_the_atomic_builtins(self):
        for flags in (["-std=c++11"], ["-G"]):
            self.assertEqual(self.call(NVCC, ARCH_FLAG, *flags, INPUTS / "atomics.cu"), "")
            self.assertIn("0 wrong, bits 9", self.call("./a.out"))
            self.assert_finds(["./a.out", "overflow"], "atomics.cu:30")

    def test_powf_is_as_accurate_as_cuda_promises(self):
        self.call(NVCC, ARCH_FLAG, INPUTS / "powers.cu")
        self.assertIn("0 beyond 4 ulp", self.call("./a.out"))

    def test_project_may_define_nvccs_macro(self):
        self.write(
            "t.cu",
            """#include <thrust/device_vector.h>
            #ifdef __NVCC__
            int main() { return thrust::device_vector<int>(4, 7)[3] - 7; }
            #endif
            """,
        )
        self.assertEqual(self.call(NVCC, ARCH_FLAG, "--extended-lambda", "-D__NVCC__", "t.cu"), "")
        self.assertNotIn("finding", self.call("./a.out"))

    def test_signed_overflow_in_host_code_wraps(self):
        self.write(
            "w.cu",
            """#include <cstdio>
            int squares[100000];
            int main() {
              for (unsigned i = 0; i < 100000; ++i) squares[i] = i * i;
              std::fflush(stdout);
              for (int i = 0; i < 100000; ++i) {
                if (squares[i] != i * i) return std::printf("%d differs", i * i);
              }
            }
            """,
        )
        self.call(NVCC, ARCH_FLAG, "-O3", "w.cu")
        self.assertEqual(self.call("./a.out"), "")

    def test_device_images(self):
        self.write("k.cu", "__global__ void k(float* p) { p[0] = sqrtf(p[1]); }\n")
        self.call(NVCC, "-ptx", "-arch=compute_110", "k.cu")
        self.assertRegex((self.folder / "k.ptx").read_text(), r"(?s)\.target sm_110.*sqrt\.rn\.f32")
        self.call(NVCC, "-fatbin", ARCH_FLAG, "k.cu", "-o", "image")
        self.assertEqual((self.folder / "image").read_bytes()[:4], bytes.fromhex("50ed55ba"))

    def test_ptx_can_be_compiled_whole_or_for_linking(self):
        self.call(NVCC, "-ptx", ARCH_FLAG, DEMO, "-o", "demo.ptx")
        ptxas = [TOOLKIT / "bin/ptxas", ARCH_FLAG, "demo.ptx"]
        self.assertEqual(self.call(*ptxas, "--compile-only"), "")
        self.assertNotIn("error", self.call(*ptxas))

    def test_source_that_clang_cannot_compile_gets_the_way_out(self):
        self.write("m.cu", "__device__ __managed__ int count;\n")
        output = self.call(NVCC, "-c", "m.cu", status=1)
        self.assertIn("does not support __managed__", output)
        self.assertIn("--cudamem-unchecked", output)

    def test_version_and_help(self):
        self.assertRegex(self.call(NVCC, "--version"), r"(?s)^nvcc: NVIDIA.*\ncudamem \d")
        self.assertIn("--cudamem-arch", self.call(NVCC, "--help"))

    def test_library_loaded_by_python(self):
        self.call(NVCC, ARCH_FLAG, "-shared", INPUTS / "fill.cu", "-o", "fill.so")
        script = "import ctypes; ctypes.CDLL('./fill.so').fillFour(5)"
        self.assert_finds([sys.executable, "-c", script], "fill.cu:2")

    def test_googletest_listener_fails_exactly_the_faulty_tests(self):
        self.call(NVCC, ARCH_FLAG, "-c", INPUTS / "fill.cu")
        self.call("c++", "-c", f"-I{PREFIX}/include", INPUTS / "suite.cpp")
        self.call(NVCC, ARCH_FLAG, "suite.o", "fill.o", "-lgtest", "-lgtest_main")
        summary = self.call("./a.out", status=66).split("5 tests from 1 test suite ran")[1]
        self.assertIn("[  PASSED  ] 3 tests", summary)
        self.assertIn("[  FAILED  ] Fill.Overflows\n[  FAILED  ] Fill.OverflowsAgain\n", summary)
