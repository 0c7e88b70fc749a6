"""Keeps one pool's freed blocks from it, for as long as the runtime holds them."""

import sys
from collections.abc import Callable
from typing import Any

from . import runtime


class Holder:
    def __init__(self, release: Callable[[Any], None]) -> None:
        self._release = release
        self._blocks: dict[int, Any] = {}
        # Blocks are freed while the interpreter shuts down, when modules may be empty.
        self._hold = runtime.function("cudamem_pool_hold")
        self._reclaim = runtime.function("cudamem_pool_reclaim")
        self._is_finalizing = sys.is_finalizing

    def free(self, address: int, block: Any) -> None:
        self._blocks[address] = block
        if self._is_finalizing() or not self._hold(id(self), address):
            self._release(self._blocks.pop(address))
        self.give_back(everything=False)

    def give_back(self, everything: bool) -> None:
        while address := self._reclaim(id(self), everything):
            self._release(self._blocks.pop(address))

    def __del__(self) -> None:
        self.give_back(everything=True)
