#!/usr/bin/env python3
"""Judge each of a clone's last commits against its parent, and print the verdicts.

The clone needs its dependencies installed, and no uncommitted work: its HEAD is moved.
Arguments after the count go to `devagent verify`.
"""

import argparse
import collections
import json
import subprocess
import time
from pathlib import Path


def git(clone: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", clone, *arguments], text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="a build of devagent")
    parser.add_argument("clone", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if git(args.clone, "status", "--porcelain"):
        parser.error(f"{args.clone} has uncommitted work")
    listing = ["rev-list", "--first-parent", "--reverse", f"-{args.count}", "HEAD"]
    verify = [args.program, "-C", args.clone, "verify", "--json", "--base", "HEAD~"]
    start = git(args.clone, "rev-parse", "HEAD")
    verdicts: collections.Counter[str] = collections.Counter()
    try:
        for commit in git(args.clone, *listing).split():
            git(args.clone, "checkout", "-q", commit)
            began = time.monotonic()
            ran = subprocess.run([*verify, *args.flags], capture_output=True, text=True)
            seconds = time.monotonic() - began
            lines = [json.loads(line) for line in ran.stdout.splitlines()] or [{}]
            verdict = lines[-1].get("verdict") or f"exit {ran.returncode}"
            verdicts[verdict] += 1
            why = lines[0].get("message", ran.stderr) if ran.returncode else ""
            print(f"{commit[:10]} {seconds:4.0f} s {verdict:12} {why}", flush=True)
    finally:
        git(args.clone, "checkout", "-q", start)
    print(", ".join(f"{count} {name}" for name, count in verdicts.most_common()))


if __name__ == "__main__":
    main()
