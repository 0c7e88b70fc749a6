"""Reads what a test program's comments ask for. ../README.md describes the markers."""

import re
import shlex
from dataclasses import dataclass, field

FINDING_STATUS = 66

_HEADER = re.compile(r"// ([A-Z][A-Z-]+): *(.*)")
_ON_LINE = re.compile(r"// (EXPECT|MAY-REPORT)(?![\w-])(.*)")


class MarkerError(ValueError):
    pass


@dataclass
class Markers:
    # Each holds the line under "line", and the values that one finding must have.
    expected: list[dict[str, str]] = field(default_factory=list)
    tolerated_lines: list[int] = field(default_factory=list)
    other_places: list[str] = field(default_factory=list)
    launches: bool = False
    why_unchecked: str = ""
    report_texts: list[str] = field(default_factory=list)
    absent_texts: list[str] = field(default_factory=list)
    status: int | None = None
    options: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    steps_before: list[list[str]] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)
    # Why a backend cannot run the program, or PTX cannot show its fault.
    excluded: dict[str, str] = field(default_factory=dict)

    @property
    def has_faulty_run(self) -> bool:
        return bool(self.expected or self.report_texts) or self.status is not None


def _read_header(markers: Markers, name: str, value: str) -> None:
    if not value:
        raise ValueError(f"{name} needs a value")
    match name:
        case "REPORT":
            markers.report_texts.append(value)
        case "REPORT-NOT":
            markers.absent_texts.append(value)
        case "MAY-REPORT-IN":
            markers.other_places += value.split()
        case "UNCHECKED":
            markers.why_unchecked = value
        case "EXIT":
            markers.status = int(value)
        case "OPTIONS":
            markers.options.append(value)
        case "FLAGS":
            markers.flags += shlex.split(value)
        case "BEFORE":
            markers.steps_before.append(shlex.split(value))
        case "REQUIRES":
            markers.requirements += value.split()
        case "LEVELS":
            markers.levels += value.split()
        case "GPU-ONLY":
            markers.excluded["cpu"] = value
        case "CPU-ONLY":
            markers.excluded["gpu"] = value
        case "FLAG-ONLY":
            markers.excluded["lifted"] = value
        case _:
            raise ValueError(f"unknown marker {name}")


def _read_expectation(words: list[str], number: int) -> dict[str, str]:
    if not words or not all("=" in word for word in words):
        raise ValueError("EXPECT takes key=value pairs")
    return {"line": str(number)} | dict(word.split("=", 1) for word in words)


def parse_markers(text: str) -> Markers:
    markers = Markers(launches="<<<" in text)
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if found := _ON_LINE.search(line):
                markers.tolerated_lines.append(number)
                if found[1] == "EXPECT":
                    markers.expected.append(_read_expectation(found[2].split(), number))
            elif found := _HEADER.match(line):
                _read_header(markers, found[1], found[2].strip())
        except ValueError as error:
            raise MarkerError(f"line {number}: {error}") from error
    return markers
