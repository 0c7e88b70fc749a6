"""Runs a built program and says whether it did what its markers ask."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gpu import gpu_architecture
from markers import Markers
from outcome import Outcome, State
from verdict import Run, correct_run_problems, faulty_run_problems

_SHOWN_OUTPUT_CHARS = 1500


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
        problems = correct_run_problems(run)
        return [*problems, run.stderr[:_SHOWN_OUTPUT_CHARS]] if problems else []

    def _run(self, name: str, arguments: list[str], markers: Markers) -> Run:
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "findings.jsonl")
            options = [f"backend={self.backend}", *markers.options, self.extra_options]
            libraries = [
                str(self.folder / "lib"),
                os.environ.get("LD_LIBRARY_PATH", ""),
                os.environ.get("CUDA_PATH", "/usr/local/cuda") + "/lib64",
            ]
            environment = os.environ | {
                "CUDAMEM_OPTIONS": " ".join([*options, f"json='{log}'"]),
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
            lines = log.read_bytes().splitlines() if log.exists() else []
        status = done.returncode if done.returncode >= 0 else 128 - done.returncode
        # The program's own complaints go to standard output, and explain a bad status.
        own_words = f"\nstandard output:\n{done.stdout}" if status == 1 else ""
        return Run(status, done.stderr + own_words, [json.loads(line) for line in lines])
