"""Triton, as far as our adapter meets it."""

import gpu_calls


class CompiledKernel:
    def __init__(self):
        self.module = None
        self.asm = {"ptx": gpu_calls.ptx(), "cubin": gpu_calls.CUBIN}

    def _init_handles(self):
        if self.module is None:
            self.module = gpu_calls.load(self.asm["cubin"])

    def run(self, argument):
        self._init_handles()
        gpu_calls.launch(self.module, argument)
