#!/usr/bin/env python3
"""Measure long runs with a scripted model, which shows only what the harness does.

roadmap  200 steps, a third of which fail once: prompt size, time and memory by step
kills    the same under `kill -9` at random moments, beside a run that is left alone
log      `status` and `resume` on a log of 100,000 events, beside a short one
"""

import argparse
import contextlib
import json
import os
import random
import signal
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripted_model import Call, Json, ScriptedModel

CHECK = "! grep -rq BROKEN notes"
ANIMALS = ["ants", "bees", "cats", "dogs", "eels", "foxes", "geese"]


def note_taker(request: Json) -> list[Call]:
    messages = request["messages"]
    opening = messages[1]["content"]
    if "verdict" in json.dumps(request["tools"][-1]):
        return [("finish", {"verdict": "approve", "summary": "It is the note."})]
    number = int(opening.split()[2])
    if len(messages) > 2:
        return [("finish", {"status": "success", "summary": f"Write note {number}"})]
    fails = number % 3 == 0 and "did not hold" not in opening
    content = "BROKEN\n" if fails else f"Note {number}\n"
    return [("write", {"path": f"notes/{number}.txt", "content": content})]


class Project:
    def __init__(self, program: str, folder: Path, model: ScriptedModel) -> None:
        self.program, self.model, self.path = program, model, folder / "project"
        self.plan, self.home = folder / "roadmap.md", folder / "home"
        self.env = os.environ | {
            "DEVAGENT_HOME": str(self.home),
            "XDG_CONFIG_HOME": str(folder),
            "DEVAGENT_MODEL": "compat/scripted",
            "DEVAGENT_BASE_URL": model.url,
        }
        (self.path / "notes").mkdir(parents=True)
        (self.path / "notes/README").write_text("Notes.\n")
        (self.path / "devagent.toml").write_text(f'checks = ["{CHECK}"]\n')
        self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git(
            "-c", "user.name=b", "-c", "user.email=b@example.com", "commit", "-qmA"
        )

    def git(self, *args: str) -> str:
        return subprocess.check_output(["git", *args], cwd=self.path, text=True).strip()

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self.program, *args, "--json"],
            cwd=self.path,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def start_roadmap(self, steps: int) -> subprocess.Popen[bytes]:
        items = (f"- Write note {n} on {ANIMALS[n % 7]}\n" for n in range(1, steps + 1))
        self.plan.write_text("# Keep notes\n" + "".join(items))
        return self.start("run", "--plan", str(self.plan))

    def outcome(self) -> tuple[str, ...]:
        """The tree, the commits, the stored replies and the steps with a checkpoint."""
        log = list(events(self.start("status", "--watch")))
        if log[-1]["status"] != "done":
            raise SystemExit(f"the run is not done: {log[-1]['message']}")
        branch = log[-1]["branch"]
        return (
            self.git("rev-parse", f"{branch}^{{tree}}"),
            self.git("log", "--format=%s", f"main..{branch}"),
            str(sum(it["type"] == "model_replied" for it in log)),
            str([it["step"] for it in log if it["type"] == "checkpointed"]),
        )


@contextlib.contextmanager
def project(program: str, model: ScriptedModel) -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as folder, model:
        yield Project(program, Path(folder), model)


def events(child: subprocess.Popen[bytes]) -> Iterator[Json]:
    assert child.stdout
    # A killed process may leave half a line.
    yield from (json.loads(line) for line in child.stdout if line.endswith(b"\n"))
    child.wait()


def roadmap(args: argparse.Namespace) -> None:
    with project(args.program, ScriptedModel(note_taker)) as it:
        child, starts, memory = it.start_roadmap(args.steps), [], []
        for event in events(child):
            if event["type"] in ("step_started", "run_judged"):
                status = Path(f"/proc/{child.pid}/status").read_text()
                memory.append(int(status.split("VmRSS:")[1].split()[0]) / 1024)
                starts.append(event["at"])
        it.outcome()
        sizes: dict[int, tuple[int, int]] = {}
        for request in it.model.requests:
            opening = request["messages"][1]["content"]
            size = len(opening), len(json.dumps(request))
            sizes.setdefault(int(opening.split()[2]), size)
        print("| step | opening, bytes | whole request | ms a step, mean of 9 | MB |")
        for step in (10, args.steps // 2, args.steps):
            mean = (starts[step] - starts[step - 9]) / 9 if step > 9 else 0
            row = (step, *sizes[step], round(mean), round(memory[step - 1]))
            print("|", " | ".join(map(str, row)), "|")


def kills(args: argparse.Namespace) -> None:
    with project(args.program, ScriptedModel(note_taker)) as calm:
        began = time.monotonic()
        list(events(calm.start_roadmap(args.steps)))
        seconds, wanted = time.monotonic() - began, calm.outcome()
    dice, total, runs, lost = random.Random(args.seed), 0, 0, 0
    while total < args.kills:
        with project(args.program, ScriptedModel(note_taker)) as it:
            child = it.start_roadmap(args.steps)
            next(events(child))
            while True:
                wait = dice.uniform(0, seconds / 50)
                timer = threading.Timer(wait, kill, [child, dice.random() < 0.5])
                timer.start()
                list(events(child))
                timer.cancel()
                if child.returncode != -signal.SIGKILL:
                    break
                total, child = total + 1, it.start("resume")
            if it.outcome() != wanted:
                raise SystemExit(f"run {runs + 1} differs from the one left alone")
            runs, lost = runs + 1, lost + len(it.model.requests) - int(wanted[2])
    print(f"{total} kills in {runs} runs, each of which ended as the one left alone.")
    print(f"{lost} replies were on their way at a kill, and were asked for again.")


def kill(child: subprocess.Popen[bytes], with_its_group: bool) -> None:
    if child.poll() is None:
        (os.killpg if with_its_group else os.kill)(child.pid, signal.SIGKILL)


def log(args: argparse.Namespace) -> None:
    print("| events | `status`, ms | `resume` to its first event, ms |")
    # Ten turns of 50 reads add 510 messages and 1,000 events to a step.
    for steps in (1, args.events // 1000):

        def reader(request: Json, steps: int = steps) -> list[Call]:
            messages = request["messages"]
            if messages[1]["content"].startswith(f"Write note {steps + 1} "):
                return [("finish", {"status": "blocked", "summary": "Which?"})]
            if "did not hold" in messages[1]["content"] or len(request["tools"]) < 6:
                return note_taker(request)
            if len(messages) > 510:
                return note_taker(request | {"messages": messages[:-510]})
            ends = range(len(messages), len(messages) + 50)
            return [("read", {"path": "notes/README", "end_line": n}) for n in ends]

        with project(args.program, ScriptedModel(reader)) as it:
            list(events(it.start_roadmap(steps + 1)))
            with contextlib.closing(sqlite3.connect(it.home / "ledger.sqlite")) as db:
                (count,) = db.execute("SELECT count(*) FROM events").fetchone()
            times = [first_line(it, command) for command in ("status", "resume")]
            print(f"| {count:,} | {times[0]:.0f} | {times[1]:.0f} |")


def first_line(it: Project, command: str) -> float:
    """The median of seven, in milliseconds."""
    times = []
    for _ in range(7):
        began = time.monotonic()
        lines = events(it.start(command))
        next(lines)
        times.append(time.monotonic() - began)
        list(lines)
    return statistics.median(times) * 1000


def main() -> None:
    benches: dict[str, Any] = {"roadmap": roadmap, "kills": kills, "log": log}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("program", type=os.path.abspath, help="a release build")
    parser.add_argument("bench", choices=benches)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    benches[args.bench](args)


if __name__ == "__main__":
    main()
