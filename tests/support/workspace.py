"""A test case that uses cudamem's commands in a folder of its own, as a user would."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from gpu import gpu_architecture

SOURCE_ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["CUDAMEM_TEST_PREFIX"])
TOOLKIT = Path(os.environ["CUDA_PATH"])
CLANG = PREFIX / "bin/clang++"
NVCC = PREFIX / "bin/cudamem-nvcc"
CUDAMEM = PREFIX / "bin/cudamem"
INPUTS = SOURCE_ROOT / "tests/driver/inputs"
DEMO = SOURCE_ROOT / "docs/examples/demo.cu"
DEMO_FAULT = "demo.cu:7"
ARCHITECTURE = f"sm_{gpu_architecture() or 90}"


class Workspace(unittest.TestCase):
    def setUp(self):
        # The space catches a path that loses its quotes.
        self.folder = Path(tempfile.mkdtemp(prefix="cudamem test "))
        self.addCleanup(shutil.rmtree, self.folder)

    def write(self, name, text, executable=False):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        if executable:
            file.chmod(0o755)
        return file

    def call(self, *command, status=0, **environment):
        """Runs the command in the folder, asserts its status and returns all its output."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}")
        return done.stdout

    def need_gpu(self):
        if gpu_architecture() is None:
            self.skipTest("there is no GPU")

    def assert_finds(self, command, *places, **environment):
        """The command ends with findings at exactly these `file:line`s."""
        log = self.folder / "findings.jsonl"
        log.unlink(missing_ok=True)
        self.call(*command, status=66, CUDAMEM_OPTIONS=f"json='{log}'", **environment)
        findings = [json.loads(line) for line in log.read_text().splitlines()]
        found = [f"{Path(finding['file']).name}:{finding['line']}" for finding in findings]
        self.assertCountEqual(found, places)
