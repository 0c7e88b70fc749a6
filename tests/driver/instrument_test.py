"""`cudamem instrument`, on nvcc's PTX and on text that is not PTX."""

import os
import subprocess
from pathlib import Path

from workspace import CLANG, CUDAMEM, DEMO, INPUTS, PREFIX, TOOLKIT, Workspace

HEADER = ".version 8.8\n.target sm_90\n.address_size 64\n"
KERNEL = """.visible .entry {name}(.param .u64 out) {{
  .reg .b32 %r<5>;
  .reg .b64 %rd<3>;
  ld.param.u64 %rd1, [out];
  {body};
  ret;
}}
"""
STORE = KERNEL.format(name="store", body="st.global.u32 [%rd1], 7")


class Instrument(Workspace):
    def instrument(self, text, status=0):
        (self.folder / "in.ptx").write_bytes(text.encode())
        return self.call(CUDAMEM, "instrument", "in.ptx", "-o", "out.ptx", status=status)

    def assert_refused(self, text, reason):
        self.write("out.ptx", "precious")
        self.assertRegex(self.instrument(text, status=65), f"error: in.ptx: .*{reason}")
        self.assertEqual((self.folder / "out.ptx").read_text(), "precious")

    def test_ptxas_accepts_checked_ptx_of_nvcc(self):
        for flag in ("-lineinfo", "-G", "-arch=sm_75"):
            self.call(TOOLKIT / "bin/nvcc", "-ptx", flag, DEMO, "-o", "in.ptx")
            output = self.call(CUDAMEM, "instrument", "in.ptx", "-o", "out.ptx", PATH="")
            self.assertIn("1 of 1 kernels rewritten", output)
            self.assertIn("__cudamem_state", (self.folder / "out.ptx").read_text())
            self.call(TOOLKIT / "bin/ptxas", "-arch=sm_90", "out.ptx")

    def test_it_says_what_it_could_not_check(self):
        odd = KERNEL.format(name="odd", body="frobnicate.sync")
        fetch = "multimem.ld_reduce.add.u32 %r1, [%rd1]; st.u32 [%rd1], %r1"
        output = self.instrument(HEADER + STORE + odd + KERNEL.format(name="fetch", body=fetch))
        self.assertIn("odd is not checked: we do not know the instruction frobnicate", output)
        self.assertRegex(output, r"in\.ptx:22:.*what multimem touches")
        self.assertIn("2 of 3 kernels rewritten", output)

    def test_tensor_copies_and_textures_are_checked(self):
        for program in (
            "tensor_map_outruns_buffer",
            "tensor_box_outgrows_tile",
            "texture_over_bad_memory",
        ):
            source = Path(__file__).parents[1] / f"programs/memory/{program}.cu"
            nvcc = (TOOLKIT / "bin/nvcc", "-ptx", "-arch=sm_90", f"-I{source.parents[1]}")
            self.call(*nvcc, source, "-o", "a.ptx")
            self.assertNotIn("not checked", self.instrument((self.folder / "a.ptx").read_text()))
            self.assertRegex((self.folder / "out.ptx").read_text(), "judge_(tile|texture)")
            self.call(TOOLKIT / "bin/ptxas", "-arch=sm_90", "out.ptx")

    def test_an_unchecked_kernel_can_still_name_a_checked_one(self):
        parent = KERNEL.format(name="parent", body="mov.u64 %rd2, store")
        self.assertIn("1 of 2 kernels rewritten", self.instrument(HEADER + STORE + parent))
        self.call(TOOLKIT / "bin/ptxas", "-arch=sm_90", "-c", "out.ptx")

    def test_bytes_that_are_added_to_a_typed_pointer_may_lead_to_another_buffer(self):
        kernel = """.visible .entry k(.param .u64 .ptr .global .align 1 p, .param .u32 n) {{
          .reg .b32 %r<2>;
          .reg .b64 %rd<7>;
          ld.param.b64 %rd1, [p];
          ld.param.s32 %rd2, [n];
          {offset};
          add.s64 %rd4, %rd1, %rd3;
          mov.u32 %r1, %tid.x;
          mul.wide.u32 %rd5, %r1, 4;
          add.s64 %rd6, %rd4, %rd5;
          st.global.u32 [%rd6], 7;
          ret;
        }}"""
        for offset, is_looked_up in (
            ("mov.b64 %rd3, %rd2", True),
            ("shl.b64 %rd3, %rd2, 2", False),
        ):
            self.instrument(HEADER + kernel.format(offset=offset))
            full = self.call("sed", "-n", r"/\.entry k__cudamem_full/,/^}/p", "out.ptx")
            self.assertEqual("lookup_slow" in full, is_looked_up, offset)

    def test_several_files_are_lifted_as_one_program(self):
        source, rewriter = INPUTS / "two_halves.cu", PREFIX / "libexec/cudamem/rewriter"
        for half in ("MAIN", "OTHER"):
            flags = ["-arch=sm_90", "-rdc=true", "-lineinfo", f"-D{half}"]
            self.call(TOOLKIT / "bin/nvcc", "-ptx", *flags, source, "-o", half)
        self.write("WEAK", HEADER + ".weak .func (.param .b32 r) _Z4hookv() { trap; }")
        self.call(rewriter, "bitcode", "MAIN", "WEAK", "OTHER", "both.bc")
        host = ["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", "MAIN"]
        self.call(CLANG, "-fsanitize-cudamem", *host, "-DMAIN", source, CUDAMEM_DEVICE_IR="both.bc")
        output = self.call("./a.out", CUDAMEM_OPTIONS="backend=cpu", status=66)
        self.assertRegex(output, r"(?s)at weigh .*two_halves.cu:\d+.*variable 'weights'")
        self.assertRegex(output, r"(?s)main half\n.*other half\n.*sum 142\n")
        self.assertIn("1 finding", output)

        # The variant for a GPU, between the lengths that frame an answer's parts.
        command = [rewriter, "variant", "total", "full", "32", "whole", "MAIN", "OTHER"]
        answer = subprocess.check_output(command, cwd=self.folder)
        (self.folder / "full.ptx").write_bytes(answer[16:-8])
        self.assertEqual(self.call(TOOLKIT / "bin/ptxas", "-arch=sm_90", "full.ptx"), "")

    def test_a_light_lean_variant_keeps_its_tier_and_its_instructions(self):
        self.write(
            "k.cu",
            'extern "C" __global__ void k(float* p, int* at) { p[at[threadIdx.x]] = p[*at]; }',
        )
        self.call(TOOLKIT / "bin/nvcc", "-ptx", "-arch=sm_90", "k.cu")
        command = [PREFIX / "libexec/cudamem/rewriter", "variant", "k", "lean", "32", "whole"]
        answer = subprocess.check_output([*command, "k.ptx"], cwd=self.folder)
        kernel = answer[16:-8].decode().split(".entry k")[1].split("End function")[0]
        self.assertRegex(kernel, r"(?s)\.maxnreg 32.*mul\.wide\.s32")
        self.assertNotRegex(kernel, r"\s(ld|st)\.[bu]\d")

    def test_a_callee_may_name_a_space_that_its_pointer_is_not_in(self):
        self.write(
            "k.cu",
            """__device__ __noinline__ int get(const int* p, int i) {
              return __isGlobal(p) ? __ldg(p + i) : p[i];
            }
            __global__ void k(int* p) {
              __shared__ int tile[32];
              tile[threadIdx.x] = p[0];
              p[0] = get(tile, p[1]) + get(p, p[2]);
            }""",
        )
        self.call(TOOLKIT / "bin/nvcc", "-ptx", "-arch=sm_90", "k.cu")
        self.assertIn("1 of 1", self.call(CUDAMEM, "instrument", "k.ptx", "-o", "out.ptx"))
        self.call(TOOLKIT / "bin/ptxas", "-arch=sm_90", "out.ptx")

    def test_line_ends_do_not_matter(self):
        self.instrument(HEADER + STORE)
        clean = (self.folder / "out.ptx").read_text()
        self.instrument((HEADER + STORE).replace("\n", "\r\n"))
        self.assertEqual((self.folder / "out.ptx").read_text(), clean)

    def test_bad_input_is_refused_and_the_output_is_spared(self):
        self.assert_refused((HEADER + STORE)[:-20], "line 4: .*cut short")
        self.assert_refused(HEADER.replace("8.8", "12.3") + STORE, "12.3 is newer than")
        self.assert_refused("int main() {}", "not PTX")
        self.assert_refused(HEADER + ".entry k() " + "{" * 300 + "}" * 300, "nested more than 256")

    def test_a_module_past_the_size_limit_is_refused(self):
        os.truncate(self.write("huge.ptx", HEADER), 2**30 + 1)
        output = self.call(CUDAMEM, "instrument", "huge.ptx", "-o", "out.ptx", status=65)
        self.assertIn("larger than 1 GiB", output)

    def test_checked_ptx_is_not_checked_again(self):
        self.instrument(HEADER + STORE)
        self.assert_refused((self.folder / "out.ptx").read_text(), "checked already")
