"""Run `devagent verify` on many changes to one checkout, and log each result."""

import collections
import json
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def git(checkout: Path, *arguments: str | Path) -> str:
    return subprocess.check_output(["git", "-C", checkout, *arguments], text=True)


def take_over(checkout: Path) -> None:
    """Refuse a checkout with work to lose, and let `finally` run on a signal."""
    if git(checkout, "status", "--porcelain", "--untracked-files=normal"):
        sys.exit(f"{checkout} has uncommitted work. Commit or stash it first.")
    if git(checkout, "rev-parse", "--show-prefix").strip():
        sys.exit(f"{checkout} is not the top of its repository.")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def verify(program: str, checkout: Path, base: str, flags: Sequence[str]) -> Record:
    """Judge the checkout. An exit that comes with no verdict is named `exit N`."""
    command = [program, "-C", str(checkout), "verify", "--json", "--base", base]
    began = time.monotonic()
    ran = subprocess.run(
        [*command, *flags], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    seconds = time.monotonic() - began
    result: Record = {}
    for line in ran.stdout.split("\n"):
        if line.startswith("{"):
            result.update(json.loads(line))
    verdict = result.get("verdict")
    if verdict is None or ran.returncode not in (0, 1, 3):
        verdict = f"exit {ran.returncode}"
    return {
        "exit": ran.returncode,
        "verdict": verdict,
        "message": result.get("message", ran.stderr.strip()),
        "seconds": round(seconds, 1),
        "judgement": result.get("judgement"),
    }


class Log:
    """Results as JSON lines, so that a measurement can go on where it stopped."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.records: list[Record] = []
        if path is not None and path.exists():
            with path.open() as lines:
                self.records = [json.loads(line) for line in lines]

    def has(self, field: str, value: str) -> bool:
        return any(record[field] == value for record in self.records)

    def add(self, record: Record) -> None:
        self.records.append(record)
        if self._path is not None:
            with self._path.open("a") as file:
                file.write(json.dumps(record) + "\n")

    def totals(self) -> str:
        counts = collections.Counter(record["verdict"] for record in self.records)
        return ", ".join(f"{count} {name}" for name, count in counts.most_common())
