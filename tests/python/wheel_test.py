"""The wheel, installed in a clean environment, and its pytest plugin on the fake driver."""

import os
from pathlib import Path

from workspace import PREFIX, SOURCE_ROOT, Workspace

# One that has build, venv, pytest and xdist.
PYTHON = os.environ.get("CUDAMEM_TEST_PYTHON", "/usr/bin/python3")
TESTS = """
import gpu_calls, pytest

def overrun(size):
    gpu_calls.fill(gpu_calls.allocate(8), size)

def test_before():
    overrun(8)

@pytest.mark.parametrize("turn", [1, 2])
def test_faulty(turn):
    overrun(9)

def test_after():
    overrun(8)
"""


class Wheel(Workspace):
    def pytest(self, *arguments, **settings):
        found = self.call(PYTHON, "-c", "import pytest; print(pytest.__path__[0], end='')")
        return self.call(
            *("env/bin/python", "-B", "-m", "pytest", "-p", "no:cacheprovider", *arguments),
            LD_LIBRARY_PATH=PREFIX / "tests/fake_driver",
            PYTHONPATH=f"{Path(__file__).with_name('mocks')}:{Path(found).parent}",
            **settings,
        )

    def test_from_pip_install_to_a_failed_test(self):
        self.call(SOURCE_ROOT / "tools/python/build-wheel", PREFIX, "dist", PYTHON=PYTHON)
        (wheel,) = self.folder.glob("dist/cudamem-*-py3-none-manylinux_*.whl")
        self.call(PYTHON, "-m", "venv", "env")
        self.call("env/bin/pip", "install", "--no-index", wheel)
        version = self.call(PREFIX / "bin/cudamem", "--version")
        self.assertEqual(self.call("env/bin/cudamem", "--version"), version)
        self.assertEqual(self.call("env/bin/python", "-m", "cudamem", "--version"), version)

        self.write("app_test.py", TESTS)
        self.assertIn("4 passed", self.pytest())
        for extra in ([], ["-n2"]):
            output = self.pytest("--cudamem", *extra, status=66)
            self.assertIn("2 failed, 2 passed", output)
            for turn in (1, 2):
                self.assertRegex(
                    output, rf"test_faulty\[{turn}\] _+\n(.*\n)?cudamem: out-of-bounds"
                )
        self.assertIn("2 passed", self.pytest("--cudamem", "-k", "not faulty"))
