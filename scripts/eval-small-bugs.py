#!/usr/bin/env python3
"""Have devagent fix small bugs, and judge each fix by tests that it never saw.

Arguments after the program go to `devagent fix tests`, such as --model embedded.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Bug:
    name: str
    code: str
    shown: list[str]
    hidden: list[str]


def tests(claims: list[str]) -> str:
    asserts = "".join(f"    assert {claim}\n" for claim in claims)
    return f"from sample import *\n\n\ndef test_it():\n{asserts}"


def passes(folder: Path, claims: list[str]) -> bool:
    command = [sys.executable, "-B", "-c", tests(claims) + "test_it()"]
    try:
        ran = subprocess.run(command, cwd=folder, capture_output=True, timeout=20)
    except subprocess.TimeoutExpired:
        return False
    return ran.returncode == 0


def attempt(bug: Bug, folder: Path, devagent: list[str]) -> bool:
    """Print the bug's row, and tell whether it was truly fixed."""
    (folder / "sample.py").write_text(bug.code)
    (folder / "test_sample.py").write_text(tests(bug.shown))
    subprocess.run(["git", "init", "-q", folder], check=True)
    if passes(folder, bug.shown) or passes(folder, bug.hidden):
        sys.exit(f"{bug.name}: both sets of tests must fail before the fix")
    start = time.monotonic()
    command = [*devagent, "-C", str(folder), "--apply", "--json"]
    ran = subprocess.run(command, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if ran.returncode not in (0, 1, 3):
        sys.exit(ran.stderr)
    events = [json.loads(line) for line in ran.stdout.splitlines()]
    rewrites = sum(event["type"] == "candidate_tried" for event in events)
    fixed = ran.returncode == 0 and passes(folder, bug.hidden)
    cells = [bug.name, events[-1]["verdict"], "pass" if fixed else "fail", rewrites]
    print("|", " | ".join(map(str, cells)), f"| {seconds:.0f} |", flush=True)
    return fixed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).with_name("small-bugs.toml")
    parser.add_argument("--bugs", type=Path, default=default)
    parser.add_argument("program", help="a release build of devagent")
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    bugs = [Bug(**bug) for bug in tomllib.loads(args.bugs.read_text())["bug"]]
    print("| bug | verdict | hidden tests | rewrites | seconds |")
    print("| --- | --- | --- | --- | --- |")
    fixed = 0
    for bug in bugs:
        with tempfile.TemporaryDirectory() as folder:
            devagent = [args.program, "fix", "tests", *args.flags]
            fixed += attempt(bug, Path(folder), devagent)
    print(f"\nFixed {fixed} of {len(bugs)}.")


if __name__ == "__main__":
    main()
