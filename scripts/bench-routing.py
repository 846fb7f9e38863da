#!/usr/bin/env python3
"""How often a request is routed to the right component of this workspace.

Usage: bench-routing.py DEVAGENT [CASES]

A case is right only if devagent names that one component and would not ask.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "crates/insight/tests/routing"
WOULD_ASK = 3


def copy_workspace(folder: Path) -> None:
    """Without the cases, which a search would find."""
    subprocess.run(["git", "clone", "-q", ROOT, folder], check=True)
    subprocess.run(
        ["git", "rm", "-rq", "--ignore-unmatch", CASES.relative_to(ROOT)],
        cwd=folder,
        check=True,
    )


def outcome(
    devagent: Path, folder: Path, request: str, component: str
) -> tuple[str, list[str]]:
    command: list[str | Path] = [devagent, "components", "--json", "--route", request]
    env = {**os.environ, "DEVAGENT_HOME": str(folder.parent / "data")}
    ran = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    if ran.returncode not in (0, WOULD_ASK):
        sys.exit(ran.stdout + ran.stderr)
    names = [json.loads(line)["name"] for line in ran.stdout.splitlines()]
    if ran.returncode == WOULD_ASK:
        return (
            "asks, with the right one listed"
            if component in names
            else "asks, without the right one"
        ), names
    return ("right" if names == [component] else "wrong"), names


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    cases = Path(sys.argv[2]) if sys.argv[2:] else CASES / "held_out.jsonl"
    counts: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "devagent"
        copy_workspace(folder)
        for case in map(json.loads, cases.read_text().splitlines()):
            result, names = outcome(
                Path(sys.argv[1]).resolve(), folder, case["request"], case["component"]
            )
            counts["names a component" if case["named"] else "names none", result] += 1
            if result != "right":
                print(f"{result}: {names} for {case['component']}: {case['request']}")
    for (kind, result), count in sorted(counts.items()):
        print(f"{count:3}  {kind}: {result}")
    right = sum(count for (_, result), count in counts.items() if result == "right")
    print(f"{right} of {counts.total()} right")


if __name__ == "__main__":
    main()
