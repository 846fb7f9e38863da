"""Run a program that uses unittest, and write a report in pytest's format.

Usage: python record_unittest.py REPORT PROGRESS (-m MODULE | SCRIPT) [ARGUMENT...]
"""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
import traceback
import unittest
from os import write  # Tests replace the attributes of `os` with mocks.
from typing import Any
from xml.etree import ElementTree

# The element that each method of a result stands for. A success has none.
ELEMENTS = {
    "addSuccess": None,
    "addError": "error",
    "addFailure": "failure",
    "addSubTest": "failure",
    "addUnexpectedSuccess": "failure",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


class Recorder:
    """Listens to the outermost runs: tests may start runs of their own."""

    def __init__(self, path: str, progress: str) -> None:
        self.path = path
        self.progress = os.open(progress, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.result: object = None
        self.suite = ElementTree.Element("testsuite", name="unittest")
        self.cases: dict[str, ElementTree.Element] = {}

    def listen(self, method: str) -> None:
        original = getattr(unittest.TestResult, method)

        def heard(result: object, *arguments: Any, **named: Any) -> Any:
            if method == "startTestRun" and self.result is None:
                self.result = result
            elif result is self.result and method == "stopTestRun":
                ElementTree.ElementTree(self.suite).write(self.path, "utf-8")
                self.result = None
            elif result is self.result and method in ELEMENTS:
                self.add(method, arguments[0], arguments[-1])
            return original(result, *arguments, **named)

        setattr(unittest.TestResult, method, heard)

    def add(self, method: str, test: Any, detail: object) -> None:
        is_subtest = type(test).__name__ == "_SubTest"
        case = self.case(test.test_case if is_subtest else test)
        element = ELEMENTS[method]
        if element is None or detail is None:
            return
        outcome = ElementTree.SubElement(case, element)
        if type(test).__name__ == "_FailedTest":
            outcome.set("message", "collection failure")
        if isinstance(detail, tuple):
            outcome.text = "".join(traceback.format_exception(*detail))

    def case(self, test: Any) -> ElementTree.Element:
        name = test.id()
        if name not in self.cases:
            with contextlib.suppress(OSError):
                write(self.progress, b"\n")
            owner, _, function = name.rpartition(".")
            if owner.startswith("unittest.loader"):
                owner, function = "", test._testMethodName
            elif name.endswith(")"):  # A fixture's failure: "setUpClass (module.Class)"
                function, _, owner = name[:-1].partition(" (")
            self.cases[name] = ElementTree.SubElement(
                self.suite, "testcase", classname=owner, name=function
            )
        return self.cases[name]


def main() -> None:
    _, report, progress, *arguments = sys.argv
    recorder = Recorder(report, progress)
    for method in [*ELEMENTS, "startTestRun", "stopTestRun"]:
        recorder.listen(method)
    if arguments[0] == "-m":
        sys.argv, sys.path[0] = arguments[1:], os.getcwd()
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path[0] = os.path.dirname(os.path.abspath(arguments[0]))
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    main()
