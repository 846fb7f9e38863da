"""A pytest plug-in that reports progress, lists tests, and repeats them in one start.

It follows the orders in the file beside it. Old versions of Python must load it too.
"""

import contextlib
import json
import os
import random
import sys
from os import write  # Tests replace the attributes of `os` with mocks.
from typing import TYPE_CHECKING, Any

import pytest
from devagent_recorder import Recorder, name_of

if TYPE_CHECKING:
    from collections.abc import Iterator

FOLDER = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(FOLDER, "orders.json"), encoding="utf-8") as file:
    ORDERS = json.load(file)
if ORDERS["repeat_reports"]:
    random.seed(ORDERS["seed"])
# Recording begins now, as what the project runs when it is imported counts too.
RECORDER = Recorder(ORDERS["top"], ORDERS["execution"]) if ORDERS["execution"] else None


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> "Iterator[None]":
    """Starting xdist's workers takes longer than a few tests do."""
    if ORDERS["is_brief"] and getattr(config.option, "numprocesses", None):
        config.option.numprocesses = 0
    yield


def pytest_configure(config: Any) -> None:
    hide_from_tests()
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Session(config))
        if RECORDER:
            config.pluginmanager.register(RECORDER)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: "list[Any]") -> None:
    functions_of = {path: set(names) for path, names in ORDERS["functions_of"].items()}

    def is_wanted(item: Any) -> bool:
        names = functions_of.get(str(getattr(item, "path", None) or item.fspath))
        return names is None or name_of(item) in names

    if functions_of:
        items[:] = filter(is_wanted, items)


def hide_from_tests() -> None:
    """Keeps any pytest that a test starts from finding this plug-in."""
    sys.path[:] = [path for path in sys.path if path != FOLDER]
    paths = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    rest = os.pathsep.join(path for path in paths if path != FOLDER)
    if rest:
        os.environ["PYTHONPATH"] = rest


def has_one_thread() -> bool:
    """A fork would not have the other threads, and could wait for them for ever."""
    tasks = "/proc/self/task"
    return os.path.isdir(tasks) and len(os.listdir(tasks)) == 1


class Session:
    def __init__(self, config: Any) -> None:
        self.config = config
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self.progress = os.open(ORDERS["progress"], flags)

    def add_progress(self, line: str) -> None:
        with contextlib.suppress(OSError):
            write(self.progress, f"{line}\n".encode())

    def pytest_runtest_logfinish(self) -> None:
        self.add_progress("")

    def xml_writer(self) -> Any:
        plugins = self.config.pluginmanager.get_plugins()
        writers = (plugin for plugin in plugins if type(plugin).__name__ == "LogXML")
        return next(writers, None)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> "Iterator[None]":
        writer = self.xml_writer()
        is_usable = writer and not self.config.pluginmanager.has_plugin("dsession")
        if is_usable and ORDERS["run_only"] is not None:
            session.items = list_unwanted(session.items, writer)
        if session.items:
            self.add_progress(str(len(session.items)))

        reports = ORDERS["repeat_reports"] if is_usable and has_one_thread() else []
        repeats = []
        for report in reports:
            repeat = Repeat()
            if repeat.is_this_process:
                repeat.wait_for_turn()
                self.add_progress(str(len(session.items)))
                try:
                    yield
                    writer.logfile = report
                    writer.pytest_sessionfinish()
                finally:
                    os._exit(0)
            repeats.append(repeat)
        yield
        for repeat in repeats:
            repeat.finish(ORDERS["repeats_if_passing"] or session.testsfailed > 0)


class Repeat:
    """A fork that has collected the tests, and runs them after its parent has."""

    def __init__(self) -> None:
        self.receiver, self.sender = os.pipe()
        self.pid = os.fork()
        self.is_this_process = self.pid == 0
        os.close(self.sender if self.is_this_process else self.receiver)

    def wait_for_turn(self) -> None:
        if os.read(self.receiver, 1) != b"y":
            os._exit(0)

    def finish(self, is_wanted: bool) -> None:
        with contextlib.suppress(OSError):
            write(self.sender, b"y" if is_wanted else b"n")
            os.waitpid(self.pid, 0)


def list_unwanted(items: "list[Any]", writer: Any) -> "list[Any]":
    """Reports the tests that are not to run as skipped, and gives the others."""
    from _pytest.runner import TestReport  # type: ignore[attr-defined]

    names = set(ORDERS["run_only"])
    for item in items:
        if item.name not in names:
            reason = (item.location[0], 0, ORDERS["listed"])
            writer.pytest_runtest_logreport(
                TestReport(item.nodeid, item.location, {}, "skipped", reason, "setup")
            )
    return [item for item in items if item.name in names]
