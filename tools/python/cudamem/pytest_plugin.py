"""`pytest --cudamem` fails each test during which there is a finding, and shows its report."""

import ctypes
import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from cudamem import become_command


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--cudamem", action="store_true", help="check CUDA memory accesses")


def _is_checked() -> bool:
    return "CUDAMEM_DRIVER" in os.environ


def _is_pytests_own_process() -> bool:
    program = Path(sys.argv[0])
    return not {program.name, program.parent.name}.isdisjoint({"pytest", "py.test"})


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Begins again under `cudamem run`, before any conftest.py has imported a framework."""
    if not early_config.known_args_namespace.cudamem or _is_checked():
        return
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise pytest.UsageError(f"--cudamem needs NVIDIA's driver: {error}") from error
    if not _is_pytests_own_process():
        raise pytest.UsageError("with pytest.main(), --cudamem needs `cudamem run -- python ...`")
    if (capture := early_config.pluginmanager.getplugin("capturemanager")) is not None:
        capture.stop_global_capturing()
    become_command(["run", "--", sys.executable, *sys.orig_argv[1:]])


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("cudamem"):
        return
    if not _is_checked():
        raise pytest.UsageError("--cudamem works only in a process that `cudamem run` started")
    config.pluginmanager.register(Judge(), "cudamem-judge")


class Judge:
    def __init__(self) -> None:
        runtime = ctypes.CDLL("libcuda.so.1")
        self._count_faults = runtime["cudamem_fault_count"]
        self._count_faults.restype = ctypes.c_ulonglong
        self._take_news = runtime["__cudamem_python_take_news"]
        self._take_news.restype = ctypes.c_char_p
        self._faults = 0

    def _news(self) -> str:
        """Waits for the device, and gives the reports of what went wrong since the last call."""
        before, self._faults = self._faults, self._count_faults()
        if self._faults == before:
            return ""
        reports: str = self._take_news().decode(errors="replace")
        return reports or "cudamem: there were faulty accesses, and no room to record them"

    def pytest_collection_finish(self) -> None:
        self._news()  # What importing did is no test's fault. The run's summary shows it.

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        news = self._news()
        if news and report.failed:
            report.sections.append(("cudamem", news))
        elif news:
            report.outcome, report.longrepr = "failed", news
            vars(report).pop("wasxfail", None)
