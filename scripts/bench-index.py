#!/usr/bin/env python3
"""Measure the index: cold, warm and after one edit, also on a much larger tree.

    bench-index.py DEVAGENT TREE [--times 10] [--aider PATH]

TREE is copied and never written. With --aider, Aider's repository map is measured on
the same copy; it contacts no model. Wall time means something only on an idle machine,
so CPU time is printed beside it.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

QUERY = """Saving a record with an empty value raises an error
When a field is left empty and the record is saved twice, the second call fails in
validation with "ValueError: invalid literal". It should use the default value, as it
does when the record is first created."""
AIDER_FLAGS = """--show-repo-map --model gpt-4o --no-check-update --no-analytics
--no-gitignore --no-show-release-notes"""
AIDER_PRICES = "model_prices_and_context_window"
SOURCES = {".py", ".rs", ".js", ".ts", ".go", ".java", ".c", ".cpp"}
# The index reads a file again until its time stamp is two seconds old.
SETTLING_SECONDS = 3.1


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(command: list[str], tree: Path, env: dict[str, str]) -> Cost:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(
            command,
            cwd=tree,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read().decode(errors="replace")
    if child.returncode or not printed:
        said = printed[-2000:] or "it printed nothing"
        sys.exit(f"{command[0]} ended with {child.returncode}: {said}")
    return Cost(
        wall,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
    )


def report(what: str, costs: list[Cost]) -> None:
    wall, cpu, megabytes = (
        sorted(column)[len(costs) // 2] for column in zip(*costs, strict=True)
    )
    print(f"| {what} | {wall:.3f} s | {cpu:.3f} s | {megabytes:.0f} MB |", flush=True)


def files_of(tree: Path) -> list[Path]:
    return sorted(
        path
        for path in tree.rglob("*")
        if path.is_file() and ".git" not in path.relative_to(tree).parts
    )


def append_comment(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(f"\n{'#' if path.suffix == '.py' else '//'} {text}\n")


def make_tree(source: Path, tree: Path, copies: int, env: dict[str, str]) -> None:
    """A repository of copies in which no two share a blob."""
    for number in range(copies):
        copy = tree / f"copy{number}" if copies > 1 else tree
        shutil.copytree(
            source,
            copy,
            ignore=shutil.ignore_patterns(".git"),
            ignore_dangling_symlinks=True,
        )
        for path in files_of(copy) if number else []:
            append_comment(path, f"copy {number}")
    git = "git -c user.name=benchmark -c user.email= -c gc.auto=0 -c core.compression=0"
    for step in ("init -q -b main", "add -A -f", "commit -q -m tree"):
        subprocess.run(f"{git} {step}".split(), cwd=tree, env=env, check=True)
    time.sleep(SETTLING_SECONDS)


def bench_devagent(
    program: Path, tree: Path, label: str, runs: int, env: dict[str, str]
) -> None:
    home = tree.with_name(f"{tree.name}-data")
    env = env | {"DEVAGENT_HOME": str(home)}
    command = [str(program), "search", "--json", QUERY]
    cold, edited = [], []
    for _ in range(runs):
        shutil.rmtree(home, ignore_errors=True)
        # Otherwise only the larger tree may have to come from the disk.
        for path in files_of(tree):
            path.read_bytes()
        cold.append(measure(command, tree, env))
    report(f"devagent, {label}, cold", cold)
    report(f"devagent, {label}, warm", [measure(command, tree, env) for _ in range(9)])
    sources = sorted(
        (path for path in files_of(tree) if path.suffix in SOURCES),
        key=lambda path: path.stat().st_size,
    )
    for number in range(9):
        # Larger than nine files in ten.
        append_comment(sources[len(sources) * 9 // 10], f"edit {number}")
        edited.append(measure(command, tree, env))
    report(f"devagent, {label}, after one edit", edited)
    size = sum(path.stat().st_size for path in files_of(home))
    print(f"| devagent, {label}, on disk | | | {size / 1e6:.0f} MB |")


def bench_aider(program: Path, tree: Path, env: dict[str, str]) -> None:
    # With a fresh list of prices, Aider does not try to download one.
    caches = Path(env["HOME"]) / ".aider/caches"
    caches.mkdir(parents=True)
    bundled = f"lib/*/site-packages/litellm/{AIDER_PRICES}_backup.json"
    for prices in program.parent.parent.glob(bundled):
        shutil.copyfile(prices, caches / f"{AIDER_PRICES}.json")
    env = env | {"OPENAI_API_KEY": "unused", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    for state in ("cold", "warm"):
        report(
            f"Aider's map, {state}",
            [measure([str(program), *AIDER_FLAGS.split()], tree, env)],
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("devagent", type=Path, help="a release build")
    parser.add_argument("tree", type=Path, help="a folder of source code")
    parser.add_argument(
        "--times",
        type=int,
        default=10,
        help="the size of the larger tree; 1 leaves it out",
    )
    parser.add_argument(
        "--runs", type=int, default=3, help="cold runs, of which the median is printed"
    )
    parser.add_argument(
        "--aider", type=Path, help="an aider executable to compare with"
    )
    args = parser.parse_args()
    if not any(path.suffix in SOURCES for path in files_of(args.tree)):
        parser.error(f"{args.tree} has no source files")
    print("| | wall | CPU | peak memory |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": scratch,
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for copies in sorted({1, args.times}):
            tree = Path(scratch) / f"tree{copies}"
            make_tree(args.tree, tree, copies, env)
            bench_devagent(args.devagent.resolve(), tree, f"{copies}x", args.runs, env)
            if args.aider and copies == 1:
                bench_aider(args.aider.resolve(), tree, env)


if __name__ == "__main__":
    main()
