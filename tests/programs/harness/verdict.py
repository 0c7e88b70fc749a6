"""Compares one run of a program with its markers."""

import json
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from markers import FINDING_STATUS, Markers

Finding = dict[str, Any]

_WHAT_MAKES_DISTINCT = ("kind", "access", "kernel", "file", "line", "column", "stack")


@dataclass
class Run:
    status: int
    stderr: str
    findings: list[Finding]
    checked_launches: int = 0
    unchecked_launches: int = 0


def _value_at(finding: Finding, dotted_key: str) -> str | None:
    value: Any = finding
    for key in dotted_key.split("."):
        if not isinstance(value, dict) or key not in value:
            return None
        value = value[key]
    return ",".join(str(item) for item in value) if isinstance(value, list) else str(value)


def _line_in(source_name: str, place: Finding) -> int | None:
    return place.get("line") if PurePath(place.get("file", "")).name == source_name else None


def _satisfies(finding: Finding, expected: dict[str, str], source_name: str) -> bool:
    wanted = dict(expected)
    place = finding.get(wanted.pop("at"), {}) if "at" in wanted else finding
    return _line_in(source_name, place) == int(wanted.pop("line")) and all(
        _value_at(finding, key) == value for key, value in wanted.items()
    )


def _brief(finding: Finding) -> str:
    return f"{finding.get('kind')} at {finding.get('file')}:{finding.get('line')}"


def _finding_problems(run: Run, markers: Markers, source_name: str) -> list[str]:
    problems = []
    for expected in markers.expected:
        if not any(_satisfies(finding, expected, source_name) for finding in run.findings):
            problems.append(f"no finding has {expected}")
        elif not re.search(rf"{re.escape(source_name)}:{expected['line']}(?!\d)", run.stderr):
            problems.append(f"the report does not name line {expected['line']}")
    seen = set()
    for finding in run.findings:
        lines = {_line_in(source_name, place) for place in (finding, finding.get("launch", {}))}
        is_elsewhere = PurePath(finding.get("file", "")).name in markers.other_places
        if lines.isdisjoint(markers.tolerated_lines) and not is_elsewhere:
            problems.append(f"unexpected {_brief(finding)}")
        identity = json.dumps([finding.get(key) for key in _WHAT_MAKES_DISTINCT])
        if identity in seen:
            problems.append(f"repeated {_brief(finding)}")
        seen.add(identity)
    return problems


def faulty_run_problems(run: Run, markers: Markers, source_name: str) -> list[str]:
    problems = _finding_problems(run, markers, source_name)
    problems += [f"the report lacks {t!r}" for t in markers.report_texts if t not in run.stderr]
    problems += [f"the report has {t!r}" for t in markers.absent_texts if t in run.stderr]
    status = FINDING_STATUS if markers.status is None else markers.status
    if run.status != status:
        problems.append(f"exit status {run.status}, not {status}")
    return problems


def correct_run_problems(run: Run, markers: Markers) -> list[str]:
    problems = [f"false report: {_brief(finding)}" for finding in run.findings]
    if "cudamem:" in run.stderr:
        problems.append("cudamem printed something in a correct run")
    if not markers.why_unchecked:
        if run.unchecked_launches != 0:
            problems.append(f"{run.unchecked_launches} launches ran unchecked")
        elif markers.launches and run.checked_launches == 0:
            problems.append("no launch was checked")
    if run.status != 0:
        problems.append(f"a correct run has exit status {run.status}")
    return problems
