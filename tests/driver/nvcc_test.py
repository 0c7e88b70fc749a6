"""cudamem-nvcc and the CMake package, on projects written for nvcc."""

import re
import shutil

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

    def test_cmake_with_cuda_calls_in_cpp_files(self):
        with (self.folder / "CMakeLists.txt").open("a") as file:
            file.write(
                "target_include_directories(scale PRIVATE\n"
                "  ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})\n"
            )
        with (self.folder / "main.cpp").open("a") as file:
            file.write("#include <cuda_runtime.h>\nvoid* memory;\n")
            file.write("int allocated = cudaMalloc(&memory, 4) == 0 ? 0 : (std::abort(), 0);\n")
        self.build_with_cmake(
            f"-DCMAKE_CUDA_COMPILER={NVCC}",
            f"-DCMAKE_CXX_COMPILER={PREFIX}/bin/cudamem-clang++",
            "-DCMAKE_CXX_FLAGS=-fsanitize-cudamem",
        )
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
        flags += ("-static-global-template-stub=false",)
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
        for flags in (["-rdc=true"], []):
            self.link(NVCC, TOOLKIT / "bin/nvcc", *flags)
        self.need_gpu()
        self.assertIn("last is 12", self.call("./a.out", "4"))


class BesideNvcc(Workspace):
    """The same command gives the same program with either compiler."""

    def with_both(self, build):
        ours, theirs = build(NVCC), build(TOOLKIT / "bin/nvcc")
        self.assertEqual(ours, theirs)
        return ours

    def test_template_stubs_macros_and_openmp(self):
        def build(nvcc):
            flags = [
                ARCH_FLAG,
                r'-DTEXT="a\\\\b"',
                "-Xcompiler",
                "-fopenmp,-fPIC",
                INPUTS / "as_nvcc.cu",
            ]
            self.call(nvcc, *flags, "-DSECOND", "-c", "-o", "second.o")
            self.call(nvcc, *flags, "second.o")
            self.call(nvcc, ARCH_FLAG, "-shared", "second.o", "-o", "second.so")
            return self.call("./a.out"), "apply" in self.call("nm", "-D", "second.so")

        output, is_exported = self.with_both(build)
        self.assertRegex(output, "shared 0, .* threads 3, sum 4950, last 99, tasks 45")
        self.assertFalse(is_exported)

    def test_kernels_and_variables_of_a_library_are_hidden(self):
        self.write(
            "k.cu",
            """__device__ int hiddenData; __global__ void hiddenKernel() { ++hiddenData; }
            __attribute__((visibility("default"))) __global__ void shownKernel() {}
            """,
        )

        def build(nvcc):
            self.call(nvcc, ARCH_FLAG, "-shared", "-Xcompiler", "-fPIC", "k.cu", "-o", "k.so")
            symbols = self.call("nm", "-DC", "--defined-only", "k.so")
            return set(re.findall(r" ((?:hidden|shown)\w+)", symbols))

        self.assertEqual(self.with_both(build), {"shownKernel"})

    def test_device_code_gets_the_same_maths_and_macros(self):
        self.write(
            "k.cu",
            """__global__ void k(float* p, int* n) {
              p[0] = expf(p[1]) + powf(p[2], p[3]) + log10f(p[4]) + tanhf(p[5]) + p[6] / p[7];
              n[0] = n[1] + n[2];
            #ifdef __CUDA_ARCH__
              asm volatile("mov.b32 %0, %1; // arch" : "=r"(n[3]) : "n"(__CUDA_ARCH__));
            #endif
            #ifdef __CUDA_ARCH_SPECIFIC__
              asm volatile("mov.b32 %0, %1; // arch" : "=r"(n[4]) : "n"(__CUDA_ARCH_SPECIFIC__));
            #endif
            }
            """,
        )

        def build(nvcc):
            found = []
            for target in ("compute_75,code=compute_75", "compute_90a,code=compute_90a"):
                flags = ["-use_fast_math", "-Xcompiler", "-ftrapv", f"-gencode=arch={target}"]
                self.call(nvcc, "-ptx", *flags, "k.cu")
                ptx = re.search(r"(?s)\.entry.*?\n\}", (self.folder / "k.ptx").read_text())[0]
                words = re.findall(r"\b(?:ex2|lg2|tanh|div)\.(?:approx|rn|full)|\btrap;", ptx)
                found.append((set(words), set(re.findall(r"(\d+); // arch", ptx))))
            return found

        self.assertEqual([macros for _, macros in self.with_both(build)], [{"750"}, {"900"}])

    def test_an_older_virtual_architecture_is_what_the_source_sees(self):
        self.write("k.cu", "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 750\n#error\n#endif\n")
        self.with_both(
            lambda nvcc: self.call(nvcc, "-c", "-gencode=arch=compute_75,code=sm_90", "k.cu")
        )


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
        flags = [ARCH_FLAG, "-cudart=shared", "-device-entity-has-hidden-visibility=false"]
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

    def test_refuses_another_major_version_of_the_toolkit(self):
        self.write("cuda/include/cuda_runtime_api.h", "#define CUDART_VERSION 12080\n")
        self.write("cuda/include/cuda_runtime.h", "")
        for program in ("ptxas", "nvcc"):
            self.write(f"cuda/bin/{program}", "#!/bin/sh\n", executable=True)
        output = self.call(NVCC, "-c", DEMO, status=1, CUDA_PATH=self.folder / "cuda")
        self.assertIn("is CUDA 12.8, but cudamem needs CUDA 13", output)

    def test_refuses_an_unchecked_list_in_utf16(self):
        (self.folder / "list").write_text("demo.cu\n", encoding="utf-16")
        self.assertIn("UTF-16", self.call(NVCC, "--cudamem-unchecked=list", "-c", DEMO, status=1))

    def test_version_and_help(self):
        self.assertRegex(self.call(NVCC, "--version"), r"(?s)^nvcc: NVIDIA.*\ncudamem \d")
        self.assertIn("--cudamem-arch", self.call(NVCC, "--help"))

    def test_googletest_listener_fails_exactly_the_faulty_tests(self):
        self.call(NVCC, ARCH_FLAG, "-c", INPUTS / "fill.cu")
        self.call("c++", "-c", f"-I{PREFIX}/include", INPUTS / "suite.cpp")
        self.call(NVCC, ARCH_FLAG, "suite.o", "fill.o", "-lgtest", "-lgtest_main")
        summary = self.call("./a.out", status=66).split("5 tests from 1 test suite ran")[1]
        self.assertIn("[  PASSED  ] 3 tests", summary)
        self.assertIn("[  FAILED  ] Fill.Overflows\n[  FAILED  ] Fill.OverflowsAgain\n", summary)
