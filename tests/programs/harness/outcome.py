"""The result of building or judging one program."""

from dataclasses import dataclass
from enum import Enum


class State(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass
class Outcome:
    name: str
    state: State = State.PASSED
    detail: str = ""
