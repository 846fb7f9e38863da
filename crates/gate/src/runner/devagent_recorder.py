"""Records the functions that each test calls, and the files that it opens."""

import dis
import functools
import itertools
import json
import linecache
import os
import sys
import threading
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Iterator

STARTS_PROCESS = {
    "subprocess.Popen",
    "os.fork",
    "os.exec",
    "os.system",
    "os.posix_spawn",
}


def name_of(item: Any) -> str:
    return str(item.name).partition("[")[0]


@functools.lru_cache(maxsize=None)  # noqa: UP033 (`cache` needs Python 3.9)
def keeps_results(path: str, code: CodeType) -> bool:
    """Whether later tests may get what the function computed, and not run it again."""
    lines = (
        line.strip() for line in linecache.getlines(path)[code.co_firstlineno - 1 :]
    )
    for decorator in itertools.takewhile(lambda line: line.startswith("@"), lines):
        if (
            "cache" in decorator or "memo" in decorator
        ) and "property" not in decorator:
            return True
    return any(step.opname == "STORE_GLOBAL" for step in dis.get_instructions(code))


class Activity:
    """All that some stretch of the run has touched."""

    def __init__(self) -> None:
        # Equal functions of different files have equal code, so it goes by identity.
        self.codes: dict[int, CodeType] = {}
        self.files: set[str] = set()
        self.is_known = True


class Recorder:
    def __init__(self, top: str, report: str) -> None:
        self.top = os.path.join(top, "")
        self.report = report
        self.shared = Activity()
        self.current = self.shared
        self.tests: dict[str, Activity] = {}
        self.sites: dict[tuple[str, int, str], int] = {}
        # A tool for coverage or a debugger needs the one trace function for itself.
        self.is_tracing = sys.gettrace() is None and hasattr(sys, "addaudithook")
        if self.is_tracing:
            sys.addaudithook(self.audit)
            sys.settrace(self.trace)
            threading.settrace(self.trace)

    def trace(self, frame: FrameType, _event: str, _argument: object) -> None:
        code = frame.f_code
        self.current.codes[id(code)] = code

    def audit(self, event: str, arguments: "tuple[Any, ...]") -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            self.current.files.add(str(arguments[0]))
        elif event in STARTS_PROCESS:
            self.current.is_known = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> "Iterator[None]":
        path = str(getattr(item, "path", None) or item.fspath)[len(self.top) :]
        self.current = self.tests.setdefault(f"{path}::{name_of(item)}", Activity())
        was_tracing = sys.gettrace() == self.trace
        yield
        self.current.is_known &= was_tracing and sys.gettrace() == self.trace
        if was_tracing:
            sys.settrace(self.trace)
        self.current = self.shared

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> "Iterator[None]":
        own = self.current
        if fixturedef.scope != "function":
            self.current = self.shared
        yield
        self.current = own

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.current.is_known = False

    def pytest_sessionfinish(self) -> None:
        if not self.is_tracing or not self.tests:
            return
        if sys.gettrace() == self.trace:
            sys.settrace(None)
        self.current = Activity()
        for own in self.tests.values():
            codes = [
                code for code in own.codes.values() if self.is_own(code.co_filename)
            ]
            if any(keeps_results(code.co_filename, code) for code in codes):
                self.shared.codes.update(own.codes)
                self.shared.files.update(own.files)
        tests = {
            name: self.numbers(own) if own.is_known else None
            for name, own in self.tests.items()
        }
        shared = self.numbers(self.shared)
        sites = [
            {"path": path, "line": line, "name": name}
            for path, line, name in self.sites
        ]
        with open(self.report, "w", encoding="utf-8") as file:
            json.dump({"sites": sites, "shared": shared, "tests": tests}, file)

    def is_own(self, path: str) -> bool:
        return path.startswith(self.top) and "/site-packages/" not in path

    def numbers(self, activity: Activity) -> "list[int]":
        codes = [
            code for code in list(activity.codes.values()) if code.co_name != "<module>"
        ]
        sites = [
            (code.co_filename, code.co_firstlineno, code.co_name) for code in codes
        ]
        sites += [(os.path.abspath(path), 0, "") for path in list(activity.files)]
        own = {
            (path[len(self.top) :], line, name)
            for path, line, name in sites
            if self.is_own(path)
        }
        return [self.sites.setdefault(site, len(self.sites)) for site in own]
