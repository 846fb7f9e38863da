#!/usr/bin/env python3
"""Measure trees of agents. The model is scripted, so this shows only the harness.

speed     8 leaves of five turns, by pytest and by grep: --jobs 8 beside --jobs 1
memory    200 leaves, 32 at a time, beside 8 leaves one at a time
worktree  how soon a leaf can work in a large repository, cold and from the pool
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from leaves import QUICK, builder, commit_all, plan
from scripted_model import Json, ScriptedModel


def run(
    args: argparse.Namespace,
    files: dict[str, str],
    leaves: int,
    jobs: int,
    seconds: float = 2,
) -> tuple[float, float, list[Json]]:
    """The seconds that it took, the driver's peak megabytes, and its events."""
    with (
        tempfile.TemporaryDirectory() as name,
        ScriptedModel(builder(seconds)) as model,
    ):
        folder, project = Path(name), Path(name, "project")
        if args.bench == "worktree":
            shutil.copytree(args.source, project, symlinks=True)
        project.mkdir(exist_ok=True)
        commit_all(project, files)
        (folder / "plan").write_text(json.dumps(plan(leaves)))
        command = [args.program, "run", "--plan", "../plan", "--jobs", str(jobs)]
        command += ["--model", "compat/scripted", "--base-url", model.url]
        env = os.environ | {"DEVAGENT_HOME": f"{name}/home", "XDG_CONFIG_HOME": name}
        began, peak, events = time.monotonic(), 0.0, []
        with subprocess.Popen(
            [*command, "--no-review", "--json"],
            cwd=project,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as child:
            for line in child.stdout or []:
                events.append(json.loads(line))
                status = Path(f"/proc/{child.pid}/status").read_text()
                if "VmHWM:" in status:
                    peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
        if child.returncode:
            raise SystemExit(f"the run is not done: {events[-1]['message']}")
        return time.monotonic() - began, peak, events


def speed(args: argparse.Namespace) -> None:
    files = {"test_base.py": "def test_base():\n    assert 1 + 1 == 2\n"}
    for name, project in (("pytest", files), ("grep", QUICK)):
        alone, together = (run(args, project, 8, jobs)[0] for jobs in (1, 8))
        ratio = alone / together
        print(f"{name}: {alone:.1f} s and {together:.1f} s, {ratio:.1f} times as fast")


def memory(args: argparse.Namespace) -> None:
    for leaves, jobs, seconds in ((8, 1, 0), (200, 32, 2)):
        took, peak, _ = run(args, QUICK, leaves, jobs, seconds)
        print(f"{leaves} leaves, {jobs} at a time: {peak:.0f} MB, {took:.0f} s")


def worktree(args: argparse.Namespace) -> None:
    events = run(args, QUICK, 8, 1, 0)[2]
    starts = {it["run"]: it["at"] for it in events if it["type"] == "run_started"}
    times = [it["at"] - starts[it["run"]] for it in events if it["type"] == "surveyed"]
    print("From a leaf's start until both of its worktrees are ready and surveyed:")
    print(f"cold {times[0]} ms; from the pool {statistics.median(times[1:])} ms")


def main() -> None:
    benches = {"speed": speed, "memory": memory, "worktree": worktree}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("program", type=os.path.abspath, help="a release build")
    parser.add_argument("bench", choices=benches)
    parser.add_argument("--source", type=Path, help="for worktree: a folder of code")
    args = parser.parse_args()
    if args.bench == "worktree" and not args.source:
        parser.error("worktree needs --source")
    benches[args.bench](args)


if __name__ == "__main__":
    main()
