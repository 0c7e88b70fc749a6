"""Runs a built program and says whether it did what its markers ask."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu import gpu_architecture
from markers import Markers
from outcome import Outcome, State
from verdict import Run, correct_run_problems, faulty_run_problems

_SHOWN_OUTPUT_CHARS = 1500


def _objects_in(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []


@dataclass
class Judge:
    folder: Path
    backend: str
    extra_options: str
    timeout_s: float

    def judge(self, name: str) -> Outcome:
        record = json.loads((self.folder / "bin" / f"{name}.json").read_text())
        markers = Markers(**record["markers"])
        reason = record["skipped"] or markers.excluded.get(self.backend)
        if not reason and self.backend == "gpu" and gpu_architecture() is None:
            reason = "there is no GPU"
        if reason:
            return Outcome(name, State.SKIPPED, reason)

        try:
            problems = self._problems(name, markers, record["source"])
        except (OSError, subprocess.TimeoutExpired, json.JSONDecodeError) as error:
            problems = [f"{type(error).__name__}: {error}"]
        return Outcome(name, State.FAILED, "\n".join(problems)) if problems else Outcome(name)

    def _problems(self, name: str, markers: Markers, source_name: str) -> list[str]:
        if markers.has_faulty_run:
            run = self._run(name, [], markers)
            if problems := faulty_run_problems(run, markers, source_name):
                return [*problems, run.stderr[:_SHOWN_OUTPUT_CHARS]]
        run = self._run(name, ["fixed"] if markers.has_faulty_run else [], markers)
        problems = correct_run_problems(run, markers)
        return [*problems, run.stderr[:_SHOWN_OUTPUT_CHARS]] if problems else []

    def _run(self, name: str, arguments: list[str], markers: Markers) -> Run:
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "findings.jsonl")
            summary = Path(scratch, "totals.jsonl")
            options = [f"backend={self.backend}", *markers.options, self.extra_options]
            libraries = [
                str(self.folder / "lib"),
                os.environ.get("LD_LIBRARY_PATH", ""),
                os.environ.get("CUDA_PATH", "/usr/local/cuda") + "/lib64",
            ]
            environment = os.environ | {
                "CUDAMEM_OPTIONS": " ".join([*options, f"json='{log}' summary='{summary}'"]),
                "LD_LIBRARY_PATH": ":".join(path for path in libraries if path),
            }
            done = subprocess.run(
                [self.folder / "bin" / name, *arguments],
                env=environment,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=self.timeout_s,
                check=False,
            )
            findings, totals = _objects_in(log), _objects_in(summary)
        status = done.returncode if done.returncode >= 0 else 128 - done.returncode
        # The program's own complaints go to standard output, and explain a bad status.
        own_words = f"\nstandard output:\n{done.stdout}" if status == 1 else ""
        return Run(
            status,
            done.stderr + own_words,
            findings,
            sum(each["checked_launches"] for each in totals),
            sum(each["unchecked_launches"] for each in totals),
        )
