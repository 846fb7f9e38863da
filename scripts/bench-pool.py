#!/usr/bin/env python3
"""Measure workers on the real Temporal. The model is scripted, and takes 2 s a reply.

speed   64 leaves of five turns, on four workers of two slots beside one such worker
cost    one job's time beside the same job done locally, and each part's processor time
faults  kill a worker, the driver and Temporal, and cut a worker off, each in a run

It needs a build with the feature `temporal`, and `temporal`, `unshare`, `nsenter` and
`ip` on the PATH. Everything runs in a network namespace of its own.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from leaves import QUICK, builder, commit_all, plan
from scripted_model import Json, ScriptedModel

HERE, THERE, PORT = "10.77.0.1", "10.77.0.2", 7233
BUDGET = 400_000
Process = subprocess.Popen[bytes]


def sh(script: str, cwd: Path | None = None) -> str:
    return subprocess.check_output(script, shell=True, cwd=cwd, text=True).strip()


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit("waited in vain")
        time.sleep(0.05)


def cpu_seconds(process: Process) -> float:
    """With that of the children that it has waited for."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


class Pool:
    """Temporal, a remote, a project with a plan, and all that is started for them."""

    def __init__(self, program: str, folder: Path, model: ScriptedModel, leaves: int):
        self.program, self.folder, self.model = program, folder, model
        self.processes: dict[str, Process] = {}
        self.project = folder / "project"
        self.project.mkdir()
        commit_all(self.project, QUICK)
        sh("git init -q --bare remote.git", folder)
        (folder / "plan").write_text(json.dumps(plan(leaves)))
        self.start_temporal()

    def start(self, name: str, command: list[str]) -> Process:
        home = {"DEVAGENT_HOME": f"{self.folder}/{name}", "XDG_CONFIG_HOME": "/none"}
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command,
                cwd=self.project if name == "driver" else self.folder,
                env=os.environ | home | {"HF_HUB_OFFLINE": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self.processes[name]

    def said(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def kill(self, name: str) -> None:
        self.processes[name].kill()
        self.processes[name].wait()

    def start_temporal(self) -> None:
        (self.folder / "temporal.log").write_text("")
        flags = f"--ip 0.0.0.0 --port {PORT} --headless --db-filename temporal.db"
        self.start("temporal", ["temporal", "server", "start-dev", *flags.split()])
        wait_until(lambda: "Metrics:" in self.said("temporal"))

    def start_worker(self, name: str, prefix: str = "") -> None:
        flags = f"worker --temporal {HERE}:{PORT} --slots 2 --name {name}"
        self.start(name, [*prefix.split(), self.program, *flags.split()])
        wait_until(lambda: "at a time" in self.said(name))

    def run(self, jobs: int, flags: str = "", is_local: bool = False) -> None:
        flags += f" --jobs {jobs} --model compat/scripted --base-url {self.model.url}"
        if not is_local:
            flags += f" --temporal {HERE}:{PORT} --remote {self.folder}/remote.git"
        self.drive(f"run --plan ../plan --no-review {flags}")

    def drive(self, arguments: str) -> None:
        self.start("driver", [self.program, *arguments.split(), "--json"])

    def events(self, kind: str) -> list[Json]:
        lines = self.said("driver").split("\n")[:-1]
        events = (json.loads(it) for it in lines if it.startswith("{"))
        return [it for it in events if it["type"] == kind]

    def wait_for_calls(self, count: int) -> None:
        wait_until(lambda: len(self.model.requests) >= count)

    def finish(self) -> float:
        """Waits for a run that is done, and gives the driver's processor time."""
        driver = self.processes["driver"]
        os.waitid(os.P_PID, driver.pid, os.WEXITED | os.WNOWAIT)
        seconds = cpu_seconds(driver)
        if driver.wait():
            raise SystemExit(f"the run is not done:\n{self.said('driver')[-3000:]}")
        return seconds

    def tree(self) -> str:
        branch = self.events("result")[-1]["branch"]
        return sh(f"git rev-parse {branch}^{{tree}}", self.project)


@contextlib.contextmanager
def pool(program: str, leaves: int, workers: int, reply: float = 2) -> Iterator[Pool]:
    with (
        tempfile.TemporaryDirectory() as name,
        ScriptedModel(builder(reply), host=HERE) as model,
    ):
        it = Pool(program, Path(name), model, leaves)
        try:
            for number in range(workers):
                it.start_worker(f"w{number}")
            yield it
        finally:
            for process in list(it.processes):
                it.kill(process)


def speed(program: str) -> None:
    took = {}
    for workers in (1, 4):
        with pool(program, 64, workers) as it:
            began = time.monotonic()
            it.run(16)
            it.finish()
            took[workers] = time.monotonic() - began
            print(f"{workers} workers: {took[workers]:.1f} s, tree {it.tree()[:10]}")
    print(f"{took[1] / took[4]:.2f} times as fast")


def cost(program: str) -> None:
    """A job lasts from the event that ended the one before it to its own last event."""
    ends = ["run_started", "surveyed", "sprint_ended", "judged"]
    for is_local in (True, False):
        with pool(program, 32, 0 if is_local else 1, reply=0) as it:
            idle = {name: cpu_seconds(each) for name, each in it.processes.items()}
            it.run(1, is_local=is_local)
            used = {"driver": it.finish()}
            at = [{e["run"]: e["at"] for e in it.events(kind)} for kind in ends]
            print("local:" if is_local else "on a worker:")
            for kind, before, after in zip(ends[1:], at, at[1:], strict=False):
                times = [after[run] - before[run] for run in after]
                print(f"  {kind}: median {statistics.median(times):.0f} ms")
            if jobs := len(it.events("placed")):
                used |= {k: cpu_seconds(it.processes[k]) - idle[k] for k in idle}
                for name, seconds in used.items():
                    print(f"  {name}: {seconds / jobs * 1000:.0f} ms of CPU a job")


def restart(it: Pool, worker: str, began: float) -> str:
    """How long the last of that worker's jobs took to begin on another."""
    placed = it.events("placed")
    lost = {(e["job"], e["attempt"]["queued"]) for e in placed if e["worker"] == worker}
    later = [e for e in placed if (e["job"], e["attempt"]["queued"]) in lost]
    later = [e for e in later if e["worker"] != worker]
    if not later:
        raise SystemExit(f"{worker} had no job to lose")
    seconds = max(e["at"] for e in later) / 1000 - began
    return f"; {len(later)} lost, and begun again within {seconds:.1f} s"


def dearest(request: Json) -> Json:
    """Each call uses all the output that it may, so the budget runs out in mid-run."""
    return {"prompt_tokens": 100, "completion_tokens": request["max_tokens"]}


def faults(program: str) -> None:
    with pool(program, 6, 0) as it:
        it.run(6, is_local=True)
        it.finish()
        expected = it.tree()
    for fault in ("worker", "driver", "temporal", "network"):
        with pool(program, 6, 1) as it:
            host = it.start("host", ["unshare", "--net", "sleep", "infinity"]).pid
            there = f"nsenter --net=/proc/{host}/ns/net"
            time.sleep(0.5)
            sh(f"ip link add {fault} type veth peer name wire netns {host}")
            sh(f"ip link set {fault} master hub up")
            sh(f"{there} sh -c 'ip addr add {THERE}/24 dev wire; ip link set wire up'")
            it.start_worker("far", there)
            it.model.bill = dearest
            it.run(4, f"--max-tokens {BUDGET}")
            it.wait_for_calls(10)
            began, took_over = time.time(), ""
            if fault == "network":
                sh(f"ip link set {fault} nomaster")
                time.sleep(25)
                sh(f"ip link set {fault} master hub")
            else:
                it.kill("far" if fault == "worker" else fault)
                time.sleep(5)
            if fault == "driver":
                it.drive("resume")
            if fault == "temporal":
                it.start_temporal()
            if it.processes["driver"].wait() != 3:
                raise SystemExit(f"{fault}: the budget did not stop the run")
            tokens = sum(sum(dearest(each).values()) for each in it.model.requests)
            it.drive(f"resume --max-tokens {BUDGET * 10}")
            it.finish()
            if fault in ("worker", "network"):
                took_over = restart(it, "far", began)
            merges = Counter(e["child"] for e in it.events("merged"))
            if it.tree() != expected or set(merges.values()) != {1} or tokens > BUDGET:
                raise SystemExit(f"{fault}: {it.tree()}, {merges}, {tokens} tokens")
            calls = f"{len(it.model.requests)} calls for 30 turns"
            print(f"{fault}: the local tree, and each leaf merged once{took_over}")
            print(f"  {calls}; the provider billed {tokens} of {BUDGET} tokens")


def main() -> None:
    benches = {"speed": speed, "cost": cost, "faults": faults}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("program", type=os.path.abspath, help="a release build")
    parser.add_argument("bench", choices=benches)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.inside:
        own = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
        os.execvp("unshare", [*own, sys.executable, *sys.argv, "--inside"])
    sh("ip link set lo up && ip link add hub address 02:00:00:00:00:01 type bridge")
    sh(f"ip addr add {HERE}/24 dev hub && ip link set hub up")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = HERE
    benches[args.bench](args.program)


if __name__ == "__main__":
    main()
