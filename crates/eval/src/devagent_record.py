"""A pytest plugin that writes down each test's outcome, and what the whole run used."""

from __future__ import annotations

import atexit
import json
import os
import resource
import sys
from pathlib import Path
from typing import Any

RECORD = Path(__file__).with_name("record.json")
OWN_PROCESS = os.getpid()
passed: set[str] = set()
failed: set[str] = set()
measurer: Any = None

# As `python -m pytest` would, but only once no file of the project can pose as pytest.
sys.path[:0] = [os.path.abspath(it) for it in (".", "src") if os.path.isdir(it)]

MEASURED: list[str] = json.loads(os.environ.pop("DEVAGENT_MEASURED", "[]"))
if MEASURED:
    try:
        import coverage
    except ImportError:
        pass
    else:
        measurer = coverage.Coverage(data_file=None, config_file=False, source=["."])
        measurer.start()


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        failed.add(report.nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        failed.add(report.nodeid)
    elif report.passed and report.when == "call":
        passed.add(report.nodeid)


def lines() -> dict[str, dict[str, list[int]]] | None:
    if measurer is None:
        return None
    measurer.stop()
    found = {}
    for path in MEASURED:
        try:
            _, statements, _, missed, _ = measurer.analysis2(path)
        except coverage.CoverageException:
            continue
        found[path] = {"statements": statements, "missed": missed}
    return found


# Not in a hook, since pytest calls none if a conftest.py fails to load.
@atexit.register
def record() -> None:
    if os.getpid() != OWN_PROCESS:
        return
    used = resource.getrusage(resource.RUSAGE_SELF)
    found = {
        "passed": sorted(passed - failed),
        "failed": sorted(failed),
        "used": {"seconds": used.ru_utime + used.ru_stime, "memory": used.ru_maxrss},
        "lines": lines(),
    }
    RECORD.write_text(json.dumps(found))
