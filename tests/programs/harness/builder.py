"""Compiles test programs into a folder that the judge can read on any machine.

For each program and level the folder has the binary `<suite>.<name>.<level>`, and beside it a
`.json` file with the markers. Files of BEFORE steps share the binary's name as their prefix.
"""

import dataclasses
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import lifted
from markers import MarkerError, Markers, parse_markers
from outcome import Outcome, State
from precompiled import precompiled_header_flags

HARNESS = Path(__file__).resolve().parent
PROGRAMS = HARNESS.parent


def name_of(source: Path, level: str) -> str:
    return f"{source.parent.name}.{source.stem}.{level}"


@dataclasses.dataclass
class Builder:
    prefix: Path
    toolkit: Path
    architecture: int
    folder: Path

    def build(self, source: Path, level: str) -> Outcome:
        name = name_of(source, level)
        try:
            markers = parse_markers(source.read_text())
        except MarkerError as error:
            return Outcome(name, State.FAILED, f"{source}: {error}")
        binary = self.folder / "bin" / name
        record = binary.with_name(f"{name}.json")
        binary.parent.mkdir(parents=True, exist_ok=True)

        reason = self._why_not(markers, level)
        commands = [] if reason else self._commands(source, level, markers, binary)
        text = json.dumps(
            {
                "source": source.name,
                "markers": dataclasses.asdict(markers),
                "commands": commands,
                "skipped": reason,
            }
        )
        if not self._is_current(record, text, source):
            record.unlink(missing_ok=True)
            for command in commands:
                done = subprocess.run(command, capture_output=True, text=True, check=False)
                if done.returncode != 0:
                    return Outcome(name, State.FAILED, f"{shlex.join(command)}\n{done.stderr}")
            record.write_text(text)
        return Outcome(name, State.SKIPPED, reason) if reason else Outcome(name)

    def add_runtime_and_judge(self) -> None:
        (self.folder / "lib").mkdir(parents=True, exist_ok=True)
        for library in (self.prefix / "lib").glob("libcudamem*.so*"):
            shutil.copy(library, self.folder / "lib")
        shutil.copytree(HARNESS, self.folder / "harness", dirs_exist_ok=True)

    def _why_not(self, markers: Markers, level: str) -> str:
        if level == lifted.LEVEL:
            if reason := markers.excluded.get("cpu") or markers.excluded.get(level):
                return reason
            if markers.steps_before or any(not flag.startswith("-l") for flag in markers.flags):
                return "it has steps or flags that are clang's"
            level = "O2"
        if markers.levels and level not in markers.levels:
            return f"only built at {' '.join(markers.levels)}"
        for requirement in markers.requirements:
            if requirement.startswith("sm_"):
                if self.architecture < int(requirement.removeprefix("sm_")):
                    return f"needs {requirement}"
            elif not any(self.toolkit.glob(f"lib*/{requirement}")):
                return f"the toolkit has no {requirement}"
        return ""

    def _commands(
        self, source: Path, level: str, markers: Markers, binary: Path
    ) -> list[list[str]]:
        def expand(words: list[str]) -> list[str]:
            return [
                word.replace("%S", str(source.parent))
                .replace("%t", str(binary))
                .replace("%cuda", str(self.toolkit))
                for word in words
            ]

        compiler = [
            str(self.prefix / "bin/clang++"),
            f"--cuda-path={self.toolkit}",
            f"--offload-arch=sm_{self.architecture}",
            "-Wno-unknown-cuda-version",
            "-std=c++17",
            "-O0" if level == lifted.LEVEL else f"-{level}",
            f"-I{PROGRAMS}",
        ]
        flags = ["-fsanitize-cudamem", *markers.flags]
        # Any flag but a library may change what the headers mean.
        if all(flag.startswith("-l") for flag in markers.flags):
            cache = self.prefix / "tests/programs/precompiled"
            flags += precompiled_header_flags([*compiler, "-fsanitize-cudamem"], cache)
        if level == lifted.LEVEL:
            common = [str(source), "-std=c++17", f"-I{PROGRAMS}"]
            # A program that is simply correct must also be left alone when its PTX has no lines.
            lines = markers.has_faulty_run
            return lifted.lifted_commands(
                self.prefix, self.toolkit, common, compiler + flags, binary, lines=lines
            )
        last_step = [str(source), *flags, "-o", str(binary)]
        return [compiler + expand(step) for step in [*markers.steps_before, last_step]]

    def _is_current(self, record: Path, text: str, source: Path) -> bool:
        if not record.exists() or record.read_text() != text:
            return False
        inputs = [
            source,
            *PROGRAMS.glob("*.h"),
            *source.parent.glob("*.h"),
            *source.parent.glob("inputs/*"),
            *self.prefix.glob("bin/clang++"),
            *self.prefix.glob("lib/cudamem/*.so"),
            *self.prefix.glob("libexec/cudamem/*"),
            *self.prefix.glob("include/*"),
        ]
        return all(file.stat().st_mtime <= record.stat().st_mtime for file in inputs)
