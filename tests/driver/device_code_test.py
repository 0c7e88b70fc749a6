"""What the plugin makes of kernels, as the PTX and ptxas tell it."""

import json
import re
import struct

from workspace import CLANG, CUDAMEM, INPUTS, TOOLKIT, Workspace

MAY_WAIT = 1 << 9  # abi::kMayWait
USED_BY_LEAN = 1 << 2  # abi::kRootUsedByLean
FLAGS, STACK_GROWTH = 1, 11  # Among the words of abi::KernelInfo.


def descriptions(ptx):
    found = re.findall(r"(\w+)__cudamem_info\[\d+\] = \{([^}]*)", ptx)
    return {
        name: struct.unpack_from("12I", bytes(map(int, values.split(","))) + bytes(48))
        for name, values in found
    }


class DeviceCode(Workspace):
    def ptx(self, source: object, *flags: str) -> str:
        device_only = ["--offload-arch=sm_90", "--cuda-device-only", "-S"]
        self.call(CLANG, "-fsanitize-cudamem", *device_only, *flags, source, "-o", "a.ptx")
        return (self.folder / "a.ptx").read_text()

    def waiting(self, ptx: str) -> set[str]:
        infos = descriptions(ptx)
        self.assertEqual(len(infos), 10)
        return {name for name, words in infos.items() if words[FLAGS] & MAY_WAIT}

    def test_knows_which_kernels_may_wait(self) -> None:
        source = INPUTS / "waiting.cu"
        waits = set(re.findall(r"void (waits\w+)", source.read_text()))
        self.assertEqual(self.waiting(self.ptx(source, "-O2")), waits)
        # Without optimisation, an atomic's operands are out of sight.
        unsure = {"takesTickets", "retriesSwap"}
        self.assertEqual(self.waiting(self.ptx(source, "-O0")) - unsure, waits)

    def test_counts_what_it_did(self) -> None:
        self.write("k.cu", "__global__ void k(int* p, int* at) { p[at[threadIdx.x]] = 0; }")
        self.ptx("k.cu", "-O2", "-save-stats=cwd")
        counts = json.loads(next(self.folder.glob("*.stats")).read_text())
        self.assertEqual((counts["cudamem.provedAtLaunch"], counts["cudamem.notProved"]), (1, 1))

    def registers(self, source: object, *flags: str) -> dict[str, int]:
        device_only = ["--offload-arch=sm_90", "--cuda-device-only", "-c", "-Xcuda-ptxas", "-v"]
        log = self.call(CLANG, "-fsanitize-cudamem", *device_only, *flags, source)
        found = re.findall(r"(?s)entry function '(\w+?)(?:_[0-9a-f]+)?' .*?Used (\d+) reg", log)
        return {name: int(count) for name, count in found}

    def test_a_kernel_that_waits_fits_the_device_as_without_checks(self) -> None:
        for level in ("-O0", "-O2"):
            self.assertLessEqual(self.registers(INPUTS / "waiting.cu", level)["waitsAtBarrier"], 32)

    def test_lean_and_full_keep_multiplies_asynchronous(self) -> None:
        source, architecture = INPUTS / "warpgroups.cu", "sm_90a"
        device_only = [f"--offload-arch={architecture}", "--cuda-device-only", "-O2", "-c"]
        logs = [self.call(CLANG, "-fsanitize-cudamem", *device_only, "-Xcuda-ptxas", "-v", source)]
        self.call(TOOLKIT / "bin/nvcc", "-ptx", f"-arch={architecture}", source, "-o", "in.ptx")
        self.call(CUDAMEM, "instrument", "in.ptx", "-o", "out.ptx")
        logs.append(self.call(TOOLKIT / "bin/ptxas", "-v", f"-arch={architecture}", "out.ptx"))
        self.assertEqual((self.folder / "out.ptx").read_text().count("setmaxnreg"), 2)  # Plain's.
        for log in logs:
            self.assertIn("entry function 'pipeline__cudamem_lean", log)
            self.assertNotRegex(log, "Performance Loss.*pipeline__cudamem_(lean|full)")

    def test_a_kernel_past_its_budget_keeps_one_checked_variant(self) -> None:
        self.write(
            "k.cu",
            """extern "C" __global__ void big(int* p) {
              extern __shared__ volatile int tile[];
              const int at = *p;
              _Pragma("unroll") for (int i = 0; i < 1200; ++i) tile[at] = i;
            }
            extern "C" __global__ void small(int* p) { p[*p] = 1; }
            """,
        )
        ptx = self.ptx("k.cu", "-O2")
        variants = set(re.findall(r"\.entry (big|small)(?:__cudamem_([a-z]+))?", ptx))
        self.assertEqual({name for kernel, name in variants if kernel == "big"}, {"", "plain"})
        self.assertIn(("small", "full"), variants)
        self.assertLess(ptx.count("call"), 100)

    def test_honours_a_register_limit_from_the_command_line(self) -> None:
        self.write(
            "k.cu",
            """__device__ __noinline__ float at(const float* p, int i) { return p[i]; }
            extern "C" __global__ void mix(float* p, int rounds) {
              float state[96];
              _Pragma("unroll") for (int i = 0; i < 96; ++i) state[i] = p[i];
              _Pragma("unroll 1") for (int round = 0; round < rounds; ++round) {
                const float weight = at(p, round);
                _Pragma("unroll") for (int i = 0; i < 96; ++i) state[i] += weight * state[95 - i];
              }
              _Pragma("unroll") for (int i = 0; i < 96; ++i) p[i] = state[i];
            }
            """,
        )
        used = self.registers("k.cu", "-O2", "-Xcuda-ptxas", "--maxrregcount=64")
        self.assertLessEqual(max(used["mix"], used["mix__cudamem_plain"]), 64)

    def test_inlines_calls_without_fusing_or_folding_across_them(self) -> None:
        self.write(
            "k.cu",
            """__device__ __noinline__ float f(const float* p, float x) { return *p * __sinf(x); }
            extern "C" __global__ void k(float* p, int* at) {
              p[0] = f(p + *at, p[2]) + p[1];
              p[1] = f(p, 3.3F);
            }
            """,
        )
        lean = self.ptx("k.cu", "-O2").split(".entry k__cudamem_lean")[1].split("\n}")[0]
        self.assertRegex(lean, r"(?s)xor\.b32.*sin\.approx.*mul\.rn\.f32.*add\.f32")
        self.assertEqual(len(re.findall(r"call\.uni .*_Z1f", lean)), 1)

    def test_a_function_for_other_files_keeps_its_tier_of_registers(self) -> None:
        self.write(
            "k.cu",
            """extern "C" __device__ void light(int* p) { p[*p] = 0; }
            extern "C" __device__ void heavy(float* p) {
              float all[100];
              _Pragma("unroll") for (int i = 0; i < 100; ++i) all[i] = p[i];
              __syncthreads();
              _Pragma("unroll") for (int i = 0; i < 100; ++i) p[i] = all[99 - i];
            }
            """,
        )
        ptx = self.ptx("k.cu", "-O2", "-fgpu-rdc")
        limits = dict(re.findall(r"(?s)\.visible \.func (\w+)\([^;]*?{.*?local_maxnreg (\d+)", ptx))
        self.assertEqual((limits["light"], len(limits)), ("32", 4))
        self.assertGreater(int(limits["heavy"]), 100)
        self.assertEqual(self.call(TOOLKIT / "bin/ptxas", "-c", "-arch=sm_90", "a.ptx"), "")

    def test_says_how_much_checks_enlarge_a_recursive_frame(self) -> None:
        self.write(
            "k.cu",
            """__device__ int depth(const int* up, int at) {
              return at < 0 ? 0 : at ^ depth(up, up[at]) * 3;
            }
            __global__ void k(int* p) { *p = depth(p, 1); }
            """,
        )
        (words,) = descriptions(self.ptx("k.cu", "-O2")).values()
        log = self.call(TOOLKIT / "bin/ptxas", "-v", "-arch=sm_90", "a.ptx")
        frames = dict(re.findall(r"depth\w+__cudamem_(plain|v)\d*\s+(\d+) bytes stack", log))
        self.assertGreaterEqual(words[STACK_GROWTH] * int(frames["plain"]), int(frames["v"]))

    def test_lifted_recursion_has_room_to_reach_the_limit(self) -> None:
        """Without ptxas, the growth must still cover the checked frames that the count allows."""
        for words in (8, 24, 100):
            self.write(
                "k.cu",
                f"""__device__ __noinline__ int fold(const int* up, const int* weight, int at) {{
                  if (at < 0) return 1;
                  int terms[{words}];
                  for (int i = 0; i < {words}; ++i) terms[i] = weight[at] * (i + 1);
                  return terms[fold(up, weight, up[at]) % {words}];
                }}
                __global__ void k(int* p, int* q) {{ *p = fold(p, q, 1); }}
                """,
            )
            self.call(TOOLKIT / "bin/nvcc", "-ptx", "-arch=sm_90", "k.cu", "-o", "in.ptx")
            self.call(CUDAMEM, "instrument", "in.ptx", "-o", "out.ptx")
            (info,) = descriptions((self.folder / "out.ptx").read_text()).values()
            log = self.call(TOOLKIT / "bin/ptxas", "-v", "-arch=sm_90", "out.ptx")
            frame = max(map(int, re.findall(r"fold\w+__cudamem_v\d+\s+(\d+) bytes stack", log)))
            self.assertGreaterEqual(info[STACK_GROWTH] * (4 * words + 8), frame)

    def test_lean_needs_no_bounds_of_a_pointer_that_may_give_way_to_a_loaded_one(self) -> None:
        self.write(
            "k.cu",
            """extern "C" __global__ void k(int** table, int* optional, int* a, int* b, int side) {
              (side ? a : b)[*(table ? *table : optional)] = 0;
            }
            """,
        )
        values = re.findall(r"k__cudamem_info\[\d+\] = \{([^}]*)", self.ptx("k.cu", "-O2"))[0]
        description = bytes(map(int, values.split(","))) + bytes(64)
        roots = struct.iter_unpack("IIHHI", description[48 + 5 * 8 :][: 4 * 16])
        self.assertEqual({param for param, _, flags, *_ in roots if flags & USED_BY_LEAN}, {2, 3})

    def test_a_tensor_map_is_not_copied_to_local_memory(self) -> None:
        """CUTLASS leaves out `__grid_constant__` for clang."""
        self.write(
            "k.cu",
            """#include <cuda.h>
            struct Params { int x; CUtensorMap map; };
            __global__ void k(const Params params, unsigned to, unsigned barrier) {
              asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global"
                           ".mbarrier::complete_tx::bytes [%0], [%1, {%2}], [%3];"
                           :: "r"(to), "l"(&params.map), "r"(params.x), "r"(barrier) : "memory");
            }
            """,
        )
        kernels = self.ptx("k.cu", "-O2").split(".entry ")[1:]
        self.assertGreater(len(kernels), 1)
        for kernel in kernels:
            self.assertIn("cvta.param", kernel.split("\n}")[0])

    def test_a_struct_that_is_written_is_copied_although_it_holds_a_tensor_map(self) -> None:
        self.write(
            "k.cu",
            """#include <cuda.h>
            struct Params { int count, values[15]; CUtensorMap map; };
            __global__ void k(Params params, unsigned to, unsigned barrier, int* out) {
              for (int* value = params.values; *value != 0; ++value) *value += threadIdx.x;
              *out = params.values[params.count];
              if (to != 0)
                asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global"
                             ".mbarrier::complete_tx::bytes [%0], [%1, {%2}], [%3];"
                             :: "r"(to), "l"(&params.map), "r"(0), "r"(barrier) : "memory");
            }
            """,
        )
        kernels = self.ptx("k.cu", "-O2").split(".entry ")[1:]
        self.assertGreater(len(kernels), 1)
        for kernel in kernels:
            self.assertIn("__local_depot", kernel.split("\n}")[0])

    def test_a_skipped_bulk_copy_signals_the_barrier_that_it_named(self) -> None:
        self.write(
            "k.cu",
            """__global__ void k(const int* from, unsigned to, unsigned barriers, unsigned bytes) {
              asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                           " [%0], [%1], %2, [%3+24];"
                           :: "r"(to), "l"(from), "r"(bytes), "r"(barriers));
            }
            """,
        )
        ptx = self.ptx("k.cu", "-O2")
        signalled = re.findall(r"mbarrier\.complete_tx\S* \[(%r\d+)\]", ptx)
        self.assertNotEqual(signalled, [])
        for register in signalled:
            self.assertRegex(ptx, rf"add\.s32\s+{register}, %r\d+, 24;")

    def test_only_a_loop_that_divides_makes_ptxas_copy_the_device_library(self) -> None:
        """A comma in the temporary folder's name must not split ptxas's list of option files."""
        (self.folder / "t,mp").mkdir()
        device_only = ["--offload-arch=sm_90", "--cuda-device-only", "-O2", "-o", "k.cubin"]
        for operator, is_shared in (("*", True), ("/", False)):
            self.write(
                "k.cu",
                f"""__global__ void k(float** p, int n) {{
                  for (int i = 0; i < n; ++i) p[i][0] = p[i][1] {operator} p[i][2];
                }}
                """,
            )
            command = [CLANG, "-fsanitize-cudamem", *device_only, "-c", "k.cu"]
            self.call(*command, TMPDIR=str(self.folder / "t,mp"))
            cubin = (self.folder / "k.cubin").read_bytes()
            self.assertEqual(b".text.__cudamem_judge" in cubin, is_shared, operator)

    def test_small_images_are_packed_tightly_unless_the_user_chooses(self) -> None:
        self.write("k.cu", "__global__ void k(int** p) { p[0][threadIdx.x] = 0; }")
        sizes = []
        for flags in ([], ["-Xcuda-fatbinary", "--compress-mode=balance"]):
            self.call(CLANG, "-fsanitize-cudamem", "-O2", *flags, "-c", "k.cu", "-o", "k.o")
            sizes.append((self.folder / "k.o").stat().st_size)
        self.assertLess(sizes[0], sizes[1])
