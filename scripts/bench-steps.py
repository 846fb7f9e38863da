#!/usr/bin/env python3
"""Time the steps of a roadmap, as a multiple of the project's own test command.

A scripted builder replays the project's last commits, one a step. The project must be a
clean clone that is set up for its tests. Its HEAD is moved, and put back at the end.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from scripted_model import Call, Json, ScriptedModel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devagent", type=Path)
    parser.add_argument("project", type=Path)
    parser.add_argument("baseline", help="the project's tests and linters, as a script")
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()

    def git(*words: str) -> str:
        command = ["git", *words]
        return subprocess.check_output(command, cwd=arguments.project, text=True)

    head = git("rev-parse", "HEAD").strip()
    listing = git(
        "rev-list", "--first-parent", "--reverse", f"-{arguments.steps}", head
    )
    commits = listing.split()

    def reply(request: Json) -> list[Call]:
        messages = request["messages"]
        goal = messages[1]["content"].splitlines()[0]
        if len(messages) > 2 or goal.split()[-1] not in commits:
            return [("finish", {"status": "success", "summary": goal})]
        return [("shell", {"command": f"git restore --source={goal.split()[-1]} ."})]

    git("checkout", "--quiet", "--detach", f"{commits[0]}~1")
    try:
        began = time.monotonic()
        subprocess.run(
            arguments.baseline,
            shell=True,
            cwd=arguments.project,
            capture_output=True,
            check=False,
        )
        baseline = time.monotonic() - began
        with tempfile.TemporaryDirectory() as home, ScriptedModel(reply) as model:
            plan = Path(home, "plan.md")
            steps = "".join(f"- Replay {commit}\n" for commit in commits)
            plan.write_text(f"# Replay the history\n{steps}")
            command = [arguments.devagent.resolve(), "run", "--plan", plan, "--json"]
            command += ["--model", "compat/scripted", "--base-url", model.url]
            command += ["--no-review", "--accept", "passed", "--accept-tests", "*"]
            began = time.monotonic()
            ran = subprocess.run(
                command,
                cwd=arguments.project,
                env=os.environ | {"DEVAGENT_HOME": home},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                text=True,
                check=False,
            )
            seconds = time.monotonic() - began
    finally:
        git("checkout", "--quiet", "--detach", head)

    events = [json.loads(line) for line in ran.stdout.splitlines()]
    for event in events:
        if event["type"] in ("judged", "run_judged"):
            passed = sum(check["passed"] for check in event["judgement"]["checks"])
            print(f"{event['type']}: {event['verdict']}, {passed} tests passed")
    ratio = seconds / len(commits) / baseline
    print(f"exit {ran.returncode} after {seconds:.0f} s")
    print(f"a step takes {ratio:.2f} times the baseline of {baseline:.1f} s")


if __name__ == "__main__":
    main()
