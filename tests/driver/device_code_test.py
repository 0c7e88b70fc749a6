"""What the plugin makes of kernels, as the PTX and ptxas tell it."""

import re

from workspace import CLANG, INPUTS, Workspace

MAY_WAIT = 1 << 9  # abi::kMayWait


class DeviceCode(Workspace):
    def ptx(self, source: object, *flags: str) -> str:
        device_only = ["--offload-arch=sm_90", "--cuda-device-only", "-S"]
        self.call(CLANG, "-fsanitize-cudamem", *device_only, *flags, source, "-o", "a.ptx")
        return (self.folder / "a.ptx").read_text()

    def waiting(self, ptx: str) -> set[str]:
        # A description begins with the version, and the flags above it.
        infos = re.findall(r"(\w+)__cudamem_info\[\d+\] = \{(\d+)", ptx)
        self.assertEqual(len(infos), 10)
        return {name for name, word in infos if int(word) >> 32 & MAY_WAIT}

    def test_knows_which_kernels_may_wait(self) -> None:
        source = INPUTS / "waiting.cu"
        waits = set(re.findall(r"void (waits\w+)", source.read_text()))
        self.assertEqual(self.waiting(self.ptx(source, "-O2")), waits)
        # Without optimisation, an atomic's operands are out of sight.
        unsure = {"takesTickets", "retriesSwap"}
        self.assertEqual(self.waiting(self.ptx(source, "-O0")) - unsure, waits)
