"""Lists pytest's tests for gfxmatrix, or runs those that it asks for between the lines that gtest would print."""

from __future__ import annotations

import ctypes
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

OPENING = "[ RUN      ] "
PASSED, FAILED, SKIPPED = "[       OK ] ", "[  FAILED  ] ", "[  SKIPPED ] "

# These are taken out of the environment, since they are not meant for the programs that tests start.
LIST_FILE = os.environ.pop("GFXMATRIX_PYTEST_LIST", None)
RUN_FILE = os.environ.pop("GFXMATRIX_PYTEST_RUN", None)
RUNNING_FILE = os.environ.pop("TEST_PREMATURE_EXIT_FILE", None)

libc = ctypes.CDLL(None)
libc.fdopen.restype = ctypes.c_void_p
# The HIP runtime finishes a test's queued work when C flushes such a line. Python may have made C's stdout unbuffered.
stream = ctypes.c_void_p(libc.fdopen(1, b"w"))


def say(text: str) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    libc.fputs(text.replace("\0", "").encode(errors="backslashreplace") + b"\n", stream)
    libc.fflush(stream)


def name_of(node: Any) -> str:
    """It must be UTF-8, and fit on a line."""
    name: str = node.nodeid.encode(errors="backslashreplace").decode() or "."
    return name.replace("\n", "\\n").replace("\r", "\\r").replace("\0", "\\0")


def heading_for(error: BaseException) -> str | None:
    """pytest counts unittest's fixtures, and the search for a module, a file or a program, as part of the test."""
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    if "_callSetUp" in functions:
        return "error in setup"
    if functions & {"_callTearDown", "_callCleanup"}:
        return "error in teardown"
    is_missing = (
        isinstance(error, (ImportError, FileNotFoundError))
        or (isinstance(error, OSError) and "_execute_child" in functions)
        or (isinstance(error, OSError) and "cannot open shared object file" in str(error))
        or (isinstance(error, subprocess.CalledProcessError) and error.returncode in (126, 127))
    )
    return "a module, file or program is missing" if is_missing else None


def add_to_list(names: list[str]) -> None:
    """A wrapper may call pytest several times. Each call adds its tests."""
    if LIST_FILE:
        with Path(LIST_FILE).open("a") as file:
            file.write(json.dumps(names) + "\n")


def account(report: Any) -> str:
    """Why a test or a module was skipped, or failed."""
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".rstrip(": ")
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2])
    cause = getattr(report, "gfxmatrix_heading", None) if report.when == "call" else f"error in {report.when}"
    heading = [f"pytest: {cause}"] if cause else []
    crash = getattr(report.longrepr, "reprcrash", None)
    return "\n".join([*heading, *([str(crash)] if crash else []), report.longreprtext])


class Session:
    def __init__(self) -> None:
        # Why each does not run. A module that skips itself or is ignored has no tests, so it stands for them.
        self.skipped: dict[str, str] = {}
        self.wanted: set[str] = set(json.loads(Path(RUN_FILE).read_bytes())) if RUN_FILE else set()
        self.unannounced: str | None = None
        self.reports: list[Any] = []
        self.is_in_test = False

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self.skipped[name_of(report)] = account(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Generator[None, Any, None]:
        collected = list(items)
        yield
        kept, names = set(map(id, items)), set(map(name_of, items))
        dropped = (name_of(item) for item in collected if id(item) not in kept)
        self.skipped.update((name, "deselected") for name in dropped if name not in names)
        ignored = [path for path in config.option.ignore or [] if os.path.exists(path)]
        for path in ignored + (config.option.ignore_glob or []):
            name = os.path.relpath(path, config.rootpath)
            # A path that the command names is collected all the same.
            if not any(other.startswith((f"{name}/", f"{name}::")) for other in names):
                self.skipped[name] = "ignored"
        if RUN_FILE:
            items[:] = [item for item in items if name_of(item) in self.wanted]

    def pytest_collection_finish(self, session: Any) -> None:
        add_to_list([*self.skipped, *map(name_of, session.items)])
        for name in self.wanted.intersection(self.skipped):
            say(f"\n{OPENING}{name}")
            say(f"{self.skipped[name]}\n{SKIPPED}{name}")

    # It comes after pytest has printed the name of the file.
    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logstart(self) -> None:
        if self.unannounced is not None:
            say(f"\n{OPENING}{self.unannounced}")
        self.unannounced = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        if call.when == "call" and call.excinfo:
            outcome.get_result().gfxmatrix_heading = heading_for(call.excinfo.value)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, None]:
        """pytest's dots and letters would pass for a test's output."""
        outcome = yield
        if self.is_in_test:
            outcome.force_result((outcome.get_result()[0], "", ""))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self.unannounced, self.reports, self.is_in_test = name_of(item), [], True
        outcome = yield
        reports, self.is_in_test = self.reports, False
        # Without its last line, the test answers for the end of the process.
        if outcome.excinfo:
            return
        failures = [report for report in reports if report.failed]
        has_run = any(report.when == "call" and report.passed for report in reports)
        for report in failures or [report for report in reports if report.skipped and not has_run]:
            say(account(report))
        for _, captured in reports[-1].sections if reports else []:
            say(captured.rstrip("\n"))
        say(f"\n{FAILED if failures else PASSED if has_run else SKIPPED}{name_of(item)}")

    def pytest_sessionfinish(self, session: Any) -> None:
        # To leave out every test is to select none. Those that are asked for may be another call's.
        has_skipped = set(self.skipped.values()) - {"deselected", "ignored"}
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and (RUN_FILE or has_skipped):
            session.exitstatus = pytest.ExitCode.OK


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Generator[None, Any, None]:
    # With xdist's workers, nothing would say which test launched a kernel.
    if hasattr(config.option, "numprocesses"):
        config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
    # The long form quotes lines that have passed, which an expectation's `output` would match.
    if config.option.tbstyle == "auto":
        config.option.tbstyle = "short"
    config.pluginmanager.register(Session())
    if RUNNING_FILE:
        Path(RUNNING_FILE).touch()
    outcome = yield
    # An exception in pytest itself gives the same exit code as a failed test.
    if RUNNING_FILE and not outcome.excinfo:
        Path(RUNNING_FILE).unlink()
