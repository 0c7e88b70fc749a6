"""A checked program as a process: its endings, its files and its names."""

import os
import shutil

from workspace import ARCHITECTURE, CLANG, CUDAMEM, DEMO, INPUTS, Workspace

ENDINGS = ("_exit", "_Exit", "quick_exit", "worker", "pthread_exit")


class Processes(Workspace):
    def build(self, source, *flags):
        self.call(CLANG, "-fsanitize-cudamem", f"--offload-arch={ARCHITECTURE}", source, *flags)

    def test_every_ending_keeps_the_finding_and_the_totals(self):
        self.build(INPUTS / "endings.cu", "-Wl,-z,now,-z,relro")
        for how in ENDINGS:
            with self.subTest(how):
                self.assert_finds(["timeout", "60", "./a.out", "4", how], "endings.cu:13")
                output = self.call(CUDAMEM, "run", "timeout", "60", "./a.out", "3", how)
                self.assertIn("0 findings in 1 checked launch", output)

    def test_a_fault_long_after_main_is_found(self):
        self.build(INPUTS / "endings.cu")
        self.assert_finds(["./a.out", "4", "late"], "endings.cu:13")

    def test_a_suppressed_fault_stops_no_thread(self):
        self.build(INPUTS / "halo.cu", "-O2")
        self.write("known", "out-of-bounds:exchangeHalo\n")
        self.assertIn("done: 1", self.call("./a.out", CUDAMEM_OPTIONS="suppressions=known"))

    def test_time_grows_in_step_with_live_allocations(self):
        self.build(INPUTS / "many_buffers.cu", "-O2")

        def seconds(*arguments):
            before = os.times()
            self.call("./a.out", *arguments)
            return sum(os.times()[2:4]) - sum(before[2:4])

        for waits in ([], ["wait"]):
            self.assertLess(seconds("32000", *waits), 16 * seconds("4000", *waits))

    def test_any_bytes_may_name_a_source(self):
        for name, shown in (
            ('josé/a"b/café.cu', 'josé/a"b/café.cu:7'),
            (os.fsdecode(b"caf\xe9/demo.cu"), r"caf\xe9/demo.cu:7"),
        ):
            shutil.copy(DEMO, self.write(name, ""))
            self.build(name)
            for command in (["./a.out"], [CUDAMEM, "run", "./a.out"]):
                output = self.call(*command, status=66)
                self.assertIn(shown, output)
                self.assertIn("      7 | ", output)
