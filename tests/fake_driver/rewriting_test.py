"""`cudamem run` on a program that was built without us, on the fake driver."""

import json
import shutil
import subprocess
from pathlib import Path

from workspace import CUDAMEM, PREFIX, TOOLKIT, Workspace

FAKE = PREFIX / "tests/fake_driver"
PROGRAM = FAKE / "driver_program"
SOURCE = Path(__file__).with_name("driver_program.cpp")
KERNELS = """.version 8.8
.target sm_90
.address_size 64
.visible .entry fill(.param .u64 out) {
  .reg .b64 %rd<3>;
  ld.param.u64 %rd1, [out];
  ld.global.u64 %rd2, [%rd1];
  st.global.u32 [%rd2], 7;
  ret;
}
.visible .entry odd(.param .u64 out) {
  frobnicate.sync;
  ret;
}
"""
CALLER = """extern __device__ int variable; __device__ void put(int* to, int value);
extern "C" __global__ void fill(int** out) { put(*out, variable); }"""
CALLEE = "__device__ int variable; __device__ void put(int* to, int value) { *to = value; }"
LAUNCH = (PROGRAM, "data", "kernels.ptx", "fill", "launch")


class Rewriting(Workspace):
    def setUp(self):
        super().setUp()
        self.write("kernels.ptx", KERNELS)
        self.cache = self.folder / "cache"

    def run_checked(self, *command, tool=CUDAMEM, flags=(), **settings):
        settings = {"LD_LIBRARY_PATH": FAKE, "CUDAMEM_CACHE_DIR": self.cache} | settings
        return self.call(tool, "run", *flags, "--", *command, **settings)

    def copy_with_rewriter(self, script):
        """What `run` needs of a prefix, with another program in the rewriter's place."""
        for part in ("bin/cudamem", "lib/libcudamem.so", "lib/cudamem/driver/libcuda.so.1"):
            (self.folder / "copy" / part).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PREFIX / part, self.folder / "copy" / part)
        self.write("copy/libexec/cudamem/rewriter", f"#!/bin/sh\n{script}\n", executable=True)
        return self.folder / "copy/bin/cudamem"

    def make_fatbin(self, name, *flags):
        self.write("fill.cu", 'extern "C" __global__ void fill(int** out) { **out = 7; }')
        self.call(TOOLKIT / "bin/nvcc", "-fatbin", *flags, "fill.cu", "-o", name)

    def test_each_way_of_loading_and_of_finding_the_driver(self):
        for how in ("data", "file", "library"):
            output = self.run_checked(PROGRAM, how, "kernels.ptx", "fill", "launch", "look-up")
            self.assertIn("checked fill(a)\nchecked fill(b)\n", output)
            self.assertIn("2 checked launches by 1 process; 1 of 1 kernel checked", output)

    def test_fatbins_however_they_are_compressed(self):
        for mode in ("none", "speed", "size"):
            self.make_fatbin(mode, "-arch=sm_90", f"--compress-mode={mode}")
            self.assertIn("checked fill", self.run_checked(PROGRAM, "data", mode, "fill", "launch"))

    def test_a_kernel_without_ptx_runs_as_it_is(self):
        self.make_fatbin("closed", "-gencode=arch=compute_90,code=sm_90")
        output = self.run_checked(PROGRAM, "data", "closed", "fill", "launch", status=67)
        self.assertIn("original fill(a)", output)
        self.assertRegex(output, r"unchecked: 1 launch of 1 kernel \(fill\).*nvcc -arch=sm_90")

    def test_what_the_driver_links_is_checked_if_its_parts_have_ptx(self):
        nvcc = [TOOLKIT / "bin/nvcc", "-arch=sm_90", "-rdc=true"]
        self.call(*nvcc, "-ptx", self.write("caller.cu", CALLER))
        self.call(*nvcc, "-c", self.write("callee.cu", CALLEE))
        self.write("closed.a", "!<arch>")
        output = self.run_checked(PROGRAM, "link", "caller.ptx,closed.a,callee.o", "fill", "launch")
        self.assertIn("checked fill(a)", output)
        output = self.run_checked(
            PROGRAM, "link", "caller.ptx,closed.a", "fill", "launch", status=67
        )
        self.assertRegex(output, r"(?s)original fill\(a\).*of another file, whose PTX we lack")

    def test_cubins_of_nvrtc_and_nvjitlink_are_checked(self):
        if not all((TOOLKIT / "include" / name).exists() for name in ("nvrtc.h", "nvJitLink.h")):
            self.skipTest("the toolkit lacks NVRTC or nvJitLink")
        source = SOURCE.with_name("compiling_program.cu")
        libraries = [f"-L{FAKE}", "-lcuda", "-lnvrtc", "-lnvJitLink", "--cudart=none"]
        paths = [f"-Xlinker=-rpath={folder}" for folder in TOOLKIT.glob("lib*")]
        self.call(TOOLKIT / "bin/nvcc", "-x", "c++", source, *libraries, *paths, "-o", "jit")
        self.assertIn("checked fill(a)", self.run_checked("./jit", "whole", CALLEE + CALLER))
        self.assertIn("checked fill(a)", self.run_checked("./jit", "-O3", CALLER, CALLEE))
        self.assertIn(
            "original fill(a)", self.run_checked("./jit", "-O0", CALLER, CALLEE, status=67)
        )

    def test_an_unknown_opcode_leaves_only_its_kernel_unchecked(self):
        script = '"$0" data kernels.ptx fill launch && "$0" data kernels.ptx odd launch replay'
        output = self.run_checked("sh", "-c", script, PROGRAM)
        self.assertIn("checked fill(a)\noriginal odd(a)\noriginal odd(1)", output)
        self.assertRegex(output, r"unchecked: 5 launches of 1 kernel \(odd\).*frobnicate")
        self.assertIn("1 checked launch by 2 processes; 1 of 2 kernels checked", output)

    def test_a_driver_that_is_older_than_the_ptx(self):
        self.assertIn("checked fill", self.run_checked(*LAUNCH, FAKE_NEWEST_PTX="8.5"))
        self.assertIn("original fill", self.run_checked(*LAUNCH, FAKE_NEWEST_PTX="7.8", status=67))

    def test_no_rewrite_checks_nothing(self):
        output = self.run_checked(*LAUNCH, flags=["--no-rewrite"], status=67)
        self.assertIn("only code that was built with -fsanitize-cudamem", output.splitlines()[0])
        self.assertIn("original fill", output)

    def test_a_program_without_launches_keeps_its_status(self):
        output = self.run_checked(PROGRAM, "data", "kernels.ptx", "fill", "allocate")
        self.assertIn("0 checked launches by 1 process", output)
        self.run_checked("true", status=67)

    def test_graphs_run_our_code_and_show_the_programs(self):
        for step in ("replay", "conditional"):
            output = self.run_checked(PROGRAM, "data", "kernels.ptx", "fill", step)
            self.assertIn("".join(f"checked fill({n})\n" for n in (1, 2, 3, 4)), output)
            self.assertIn("4 checked launches", output)

    def test_host_faults_have_their_lines(self):
        flags = ["--json=log", "--options=leaks=1"]
        output = self.run_checked(*LAUNCH, "overrun", "mark", "leak", flags=flags, status=66)
        self.assertIn("findings: 2", output)
        lines = SOURCE.read_text().splitlines()
        findings = map(json.loads, (self.folder / "log").read_text().splitlines())
        found = {finding["kind"]: lines[finding["line"] - 1] for finding in findings}
        self.assertIn("cuMemsetD8Async", found["out-of-bounds"])
        self.assertIn("cudamem_pool_free", found["double-free"])
        self.assertIn("cuMemAlloc", found["leak"])

    def test_marks_do_nothing_without_us(self):
        self.assertEqual(self.call(*LAUNCH, "mark"), "original fill(a)\nfindings: 0\n")

    def test_a_warm_run_needs_no_rewriter(self):
        rewriter = PREFIX / "libexec/cudamem/rewriter"
        tool = self.copy_with_rewriter(f'echo >>"{self.folder}/calls"; exec "{rewriter}" "$@"')
        for _ in range(2):
            self.assertIn("checked fill", self.run_checked(*LAUNCH, tool=tool))
            self.assertEqual((self.folder / "calls").read_text(), "\n\n")

    def test_damaged_entries_are_rebuilt(self):
        self.run_checked(*LAUNCH)
        entries = {file: file.read_bytes() for file in self.cache.iterdir()}
        for damage in (lambda data: data[:-9], lambda data: data.replace(b"fill", b"full")):
            for file, data in entries.items():
                file.write_bytes(damage(data))
            self.assertIn("checked fill", self.run_checked(*LAUNCH))
            self.assertEqual({file: file.read_bytes() for file in self.cache.iterdir()}, entries)

    def test_many_processes_share_a_cold_cache(self):
        script = 'for i in 1 2 3 4 5 6; do "$@" & done; wait'
        output = self.run_checked("sh", "-c", script, "sh", *LAUNCH)
        self.assertIn("6 checked launches by 6 processes", output)

    def test_a_crash_of_the_rewriter_leaves_the_program_running(self):
        tool = self.copy_with_rewriter("printf 12345678; kill -SEGV $$")
        output = self.run_checked(*LAUNCH, tool=tool, status=67)
        self.assertIn("original fill(a)", output)
        self.assertIn("the rewriter failed", output)

    def test_the_rewriter_needs_only_the_c_and_cxx_libraries(self):
        for part in ("libexec/cudamem/rewriter", "lib/libcudamem.so", "bin/cudamem"):
            listing = subprocess.check_output(["ldd", PREFIX / part], text=True)
            self.assertNotRegex(listing, r"(?i)llvm|cudart|libz|lz4|boost|fmt|tinfo|xml")
