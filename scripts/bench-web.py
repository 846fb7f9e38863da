#!/usr/bin/env python3
"""Measure the browser app in real Chromium, each figure beside a baseline.

A page is open when it has loaded and been painted. It is opened first by a server
that has not read that run, and then five more times.
"""

import argparse
import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripted_model import Call, Json, ScriptedModel

CHROMIUM = """exec chromium --headless --remote-debugging-pipe --user-data-dir="$0" \
    --disable-gpu --no-first-run --disable-background-networking --disable-sync \
    --disable-component-update --window-size=1440,900 $1 3<&0 4>&1 >/dev/null 2>&1"""
PAINTED = """new Promise((done) => {
    const paint = () => requestAnimationFrame(
        () => setTimeout(() => done(performance.now())));
    document.readyState == "complete" ? paint() : addEventListener("load", paint);
})"""
WATCH = """window.shown = new Promise((done) => new MutationObserver(() => {
    if (document.getElementById("log").textContent.includes("%s")) done(Date.now());
}).observe(document.body, {subtree: true, childList: true})); 0"""


class Chromium:
    """One tab, driven over the DevTools protocol."""

    def __init__(self, child: "subprocess.Popen[bytes]"):
        self.child, self.count = child, 0
        self.session: Json = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)

    def call(self, method: str, **params: object) -> Any:
        assert self.child.stdin and self.child.stdout
        self.count += 1
        message = {"id": self.count, "method": method, "params": params}
        self.child.stdin.write(json.dumps(message | self.session).encode() + b"\0")
        self.child.stdin.flush()
        line = b""
        while byte := self.child.stdout.read(1):
            if byte != b"\0":
                line += byte
            elif (answer := json.loads(line)).get("id") == self.count:
                return answer["result"]
            else:
                line = b""
        raise SystemExit("Chromium has ended; is it installed?")

    def value(self, code: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=code, awaitPromise=True)
        return answer["result"].get("value")

    def open(self, url: str) -> float:
        self.call("Page.navigate", url=url)
        return float(self.value(PAINTED))


def builder(request: Json) -> list[Call]:
    lines = int(request["messages"][1]["content"].split()[1])
    code = "".join(f'value_{n} = compute({n}, "text")  # why\n' for n in range(lines))
    if len(request["messages"]) > 2:
        return [("finish", {"status": "success", "summary": "Add values"})]
    return [("write", {"path": "values.py", "content": code})]


class Bench:
    def __init__(self, program: str, folder: Path, url: str):
        self.command = [program, "-C", str(folder / "project")]
        self.command += ["--model", "compat/scripted", "--base-url", url]
        self.env = os.environ | {"DEVAGENT_HOME": f"{folder}/home"}
        self.env["XDG_CONFIG_HOME"] = str(folder)
        self.ledger = folder / "home/ledger.sqlite"

    def run(self, lines: int) -> str:
        words = ["add", f"write {lines} lines", "--accept", "passed", "--no-review"]
        command = [*self.command, *words, "--json"]
        output = subprocess.check_output(command, env=self.env)
        return str(json.loads(output.splitlines()[-1])["run"])

    def append(self, run: str, events: list[Json]) -> float:
        """Stores them as a driver does, and says when, in milliseconds."""
        with contextlib.closing(sqlite3.connect(self.ledger)) as ledger, ledger:
            ledger.execute("PRAGMA synchronous = normal")
            query = "SELECT max(seq) FROM events WHERE run = ?"
            (last,) = ledger.execute(query, [run]).fetchone()
            now = time.time() * 1000
            for seq, event in enumerate(events, last + 1):
                record = event | {"v": 1, "run": run, "seq": seq, "at": int(now)}
                row = (run, seq, json.dumps(record, separators=(",", ":")))
                ledger.execute("INSERT INTO events VALUES (?, ?, ?)", row)
        return now

    def lengthen(self, run: str, count: int) -> None:
        """With copies of its own turns, and a line of the chat for every fifty."""
        with contextlib.closing(sqlite3.connect(self.ledger)) as ledger:
            rows = ledger.execute("SELECT record FROM events WHERE run = ?", [run])
            kinds = ("model_replied", "tool_started", "tool_finished")
            turns = [it for (row,) in rows if (it := json.loads(row))["type"] in kinds]
        note = {"type": "noted", "text": "a line of the chat"}
        self.append(
            run, [turns[n % len(turns)] if n % 50 else note for n in range(count)]
        )
        # A driver keeps the folded state as it goes. This does so for the copies.
        command = [*self.command, "status", "--run", run]
        subprocess.run(command, env=self.env, stdout=subprocess.DEVNULL, check=True)

    @contextlib.contextmanager
    def serve(self) -> Iterator[tuple[str, int]]:
        command = [*self.command, "serve", "--port", "0", "--no-open"]
        with subprocess.Popen(
            command, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as server:
            try:
                assert server.stdout
                yield server.stdout.readline().decode().strip(), server.pid
            finally:
                server.terminate()


def megabytes(pid: int) -> str:
    status = Path(f"/proc/{pid}/status").read_text()
    return f"{int(status.split('VmRSS:')[1].split()[0]) / 1024:.0f} MB"


def measure(bench: Bench, chromium: Chromium) -> None:
    small, long, wide = bench.run(10), bench.run(10), bench.run(10_000)
    bench.lengthen(long, 100_000)
    cases = [
        ("a small run", small, 10),
        ("100,000 events", long, 10),
        ("a diff of 10,000 lines", wide, 10_000),
    ]
    for name, run, lines in cases:
        with bench.serve() as (address, pid):
            idle, url = megabytes(pid), address.replace("/?", f"/runs/{run}?")
            chromium.open(address.replace("/?", "/assets/icon.svg?"))
            first, *later = (chromium.open(url) for _ in range(6))
            if chromium.value("document.querySelectorAll('.add').length") != lines:
                raise SystemExit(f"{name}: the page does not show the diff")
            delays = []
            for n in range(20):
                time.sleep(0.3)
                chromium.value(WATCH % f"mark {n}!")
                stored = bench.append(run, [{"type": "noted", "text": f"a mark {n}!"}])
                delays.append(chromium.value("shown") - stored)
            chromium.open("about:blank")
            print(
                f"{name}: opens in {first:.0f} ms, then {statistics.median(later):.0f};"
                f" an event shows in {statistics.median(delays):.0f} ms, at worst"
                f" {max(delays):.0f}; the server had {idle}, and now {megabytes(pid)}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=os.path.abspath, help="a release build")
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as name, ScriptedModel(builder, 10**7) as model:
        project = Path(name, "project")
        project.mkdir()
        (project / "devagent.toml").write_text('checks = ["true"]\n')
        who = "-c user.name=b -c user.email=b@example.com"
        start = f"git init -q && git add . && git {who} commit -qmA"
        subprocess.run(start, shell=True, cwd=project, check=True)
        as_root = "--no-sandbox" if os.geteuid() == 0 else ""
        command = ["sh", "-c", CHROMIUM, f"{name}/profile", as_root]
        # It ends when its input does.
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as child:
            measure(Bench(program, Path(name), model.url), Chromium(child))


if __name__ == "__main__":
    main()
