#!/usr/bin/env python3
"""Time a verdict on a real fix, as a multiple of the project's own commands.

The project must be a clean clone that is set up for its tests, with HEAD at a commit
that fixes a bug and adds a test. Its HEAD is moved, and put back at the end.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from scripted_model import Call, Json, ScriptedModel


class Project:
    def __init__(self, devagent: Path, folder: Path) -> None:
        self.program = devagent
        self.folder = folder
        self.fix = self.git("rev-parse", "HEAD").strip()

    def git(self, *arguments: str) -> str:
        command = ["git", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def check_out(self, commit: str) -> None:
        self.git("checkout", "--quiet", "--detach", commit)

    def time_command(self, script: str) -> float:
        began = time.monotonic()
        subprocess.run(
            script, shell=True, cwd=self.folder, capture_output=True, check=False
        )
        return time.monotonic() - began

    def time_devagent(self, home: str, *arguments: str) -> tuple[float, str]:
        """Gives the seconds and the verdict."""
        began = time.monotonic()
        ran = subprocess.run(
            [self.program, *arguments, "--json"],
            cwd=self.folder,
            env=os.environ | {"DEVAGENT_HOME": home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.monotonic() - began
        if not ran.stdout:
            sys.exit(ran.stderr)
        result = json.loads(ran.stdout.splitlines()[-1])
        return seconds, result.get("verdict") or f"exit {ran.returncode}"


def cold(project: Project, home: str) -> tuple[float, str]:
    """`verify`, with nothing cached."""
    project.check_out(project.fix)
    return project.time_devagent(home, "verify", "--base", "HEAD~1")


def warm(project: Project, home: str) -> tuple[float, str]:
    """`verify`, after the fix's base has been judged."""
    project.check_out(f"{project.fix}~1")
    project.time_devagent(home, "verify", "--base", "HEAD")
    return cold(project, home)


def quick(project: Project, home: str) -> tuple[float, str]:
    """`verify --quick`, after the fix's base has been judged."""
    project.check_out(f"{project.fix}~1")
    project.time_devagent(home, "verify", "--base", "HEAD")
    project.check_out(project.fix)
    return project.time_devagent(home, "verify", "--quick", "--base", "HEAD~1")


def prose(project: Project, home: str) -> tuple[float, str]:
    """`verify` of a new line in the README."""
    project.check_out(project.fix)
    names = project.git("ls-files").splitlines()
    readme = next(name for name in names if name.lower().startswith("readme"))
    with (project.folder / readme).open("a") as file:
        file.write("\nOne more line.\n")
    try:
        return project.time_devagent(home, "verify", "--base", "HEAD")
    finally:
        project.git("checkout", "--", readme)


def run_fix(project: Project, home: str, more: list[Call]) -> tuple[float, float, str]:
    """Gives the seconds of a whole `fix`, those after `finish`, and the verdict."""
    patch = project.git("diff", f"{project.fix}~1", project.fix)
    apply = f"git apply <<'END_OF_PATCH'\n{patch}END_OF_PATCH"
    finish: Call = ("finish", {"status": "success", "summary": "Fix the bug"})
    calls = iter([("shell", {"command": apply}), *more])
    last_call = 0.0

    def reply(_: Json) -> list[Call]:
        nonlocal last_call
        last_call = time.monotonic()
        return [next(calls, finish)]

    project.check_out(f"{project.fix}~1")
    with ScriptedModel(reply) as model:
        options = ["--model", "compat/scripted", "--base-url", model.url, "--no-review"]
        seconds, verdict = project.time_devagent(home, "fix", "the bug", *options)
    return seconds, time.monotonic() - last_call, verdict


def fix(project: Project, home: str) -> tuple[float, str]:
    """A whole `fix`, with a model that answers at once."""
    seconds, _, verdict = run_fix(project, home, [])
    return seconds, verdict


def finish(project: Project, home: str) -> tuple[float, str]:
    """The wait after `finish`, when the builder has run `check`."""
    _, seconds, verdict = run_fix(project, home, [("check", {})])
    return seconds, verdict


MEASURES: dict[str, Callable[[Project, str], tuple[float, str]]] = {
    measure.__name__: measure for measure in (cold, warm, quick, prose, fix, finish)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devagent", type=Path)
    parser.add_argument("project", type=Path)
    parser.add_argument("baseline", help="the project's tests and linters, as a script")
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    arguments = parser.parse_args()
    project = Project(arguments.devagent.resolve(), arguments.project)
    try:
        # The user has run the commands before the fix, so their own caches are warm.
        project.check_out(f"{project.fix}~1")
        project.time_command(arguments.baseline)
        project.check_out(project.fix)
        baseline = project.time_command(arguments.baseline)
        print(f"{arguments.project.name}: the baseline takes {baseline:.1f} s")
        for name in arguments.measures:
            with tempfile.TemporaryDirectory() as home:
                seconds, verdict = MEASURES[name](project, home)
            ratio = seconds / baseline
            print(f"  {name}: {seconds:.1f} s, {ratio:.2f} times, {verdict}")
    finally:
        project.check_out(project.fix)


if __name__ == "__main__":
    main()
