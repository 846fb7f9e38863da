#!/usr/bin/env python3
"""Judge each of a clone's last commits against its parent, and print the verdicts.

Merges are left out, and the commits that they brought in are judged one by one.
The clone needs its dependencies installed, and no uncommitted work: its HEAD is moved,
and put back at the end. Arguments after the count go to `devagent verify`.
"""

import argparse
from pathlib import Path

from verify_log import Log, git, take_over, verify


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--out",
        type=Path,
        help="add a JSON line for each commit to this file, and skip those it has",
    )
    parser.add_argument("program", help="a build of devagent")
    parser.add_argument("clone", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    clone: Path = args.clone
    take_over(clone)
    log = Log(args.out)
    one_parent = ["--min-parents=1", "--max-parents=1"]
    commits = git(clone, "rev-list", *one_parent, f"-{args.count}", "HEAD").split()
    branch = git(clone, "branch", "--show-current").strip()
    start = branch or git(clone, "rev-parse", "HEAD").strip()
    try:
        for commit in reversed(commits):
            if log.has("commit", commit):
                continue
            git(clone, "checkout", "-q", commit)
            subject = git(clone, "log", "-1", "--format=%s").strip()
            result = verify(args.program, clone, "HEAD~", args.flags)
            log.add({"commit": commit, "subject": subject, **result})
            why = result["message"] if result["exit"] else ""
            seconds = result["seconds"]
            verdict = result["verdict"]
            print(f"{commit[:10]} {seconds:4.0f} s {verdict:12} {why}", flush=True)
    finally:
        git(clone, "checkout", "-q", start, "--")
    print(log.totals())


if __name__ == "__main__":
    main()
