"""Compares the Python files in `before` and `after`, beside this script.

Nothing of them is run. A tool that is missing or fails leaves its measure out.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SIDES = ("before", "after")
# Those of the changed files that are no tests.
CODE: list[str] = json.loads((HERE / "code.json").read_text())

# The side, the path, the rule, and what is reported.
Finding = tuple[str, str, str, Any]


def tool(*words: str) -> Any:
    command = [sys.executable, "-I", "-m", *words]
    ran = subprocess.run(command, cwd=HERE, capture_output=True, check=False)
    return json.loads(ran.stdout)


def place(name: str) -> tuple[str, str]:
    side, *rest = (HERE / name).relative_to(HERE).parts
    return side, "/".join(rest)


def files(side: str, paths: list[str]) -> list[str]:
    return [f"{side}/{path}" for path in paths if (HERE / side / path).is_file()]


def new(findings: list[Finding]) -> list[Any]:
    """Lines move, so findings are counted by file and rule."""
    old = Counter((path, rule) for side, path, rule, _ in findings if side == "before")
    fresh = []
    for side, path, rule, report in findings:
        if side == "after":
            old[path, rule] -= 1
            if old[path, rule] < 0:
                fresh.append(report)
    return fresh


def lint_findings() -> list[str]:
    options = ["--isolated", "--no-cache", "--ignore-noqa", "--output-format=json"]
    options += ["--no-respect-gitignore", "--select=E4,E7,E9,F,W,B"]
    sides = [side for side in SIDES if (HERE / side).is_dir()]
    found: list[Finding] = []
    for it in tool("ruff", "check", *options, *sides):
        side, path = place(it["filename"])
        report = f"{path}:{it['location']['row']}: {it['code']} {it['message']}"
        found.append((side, path, it["code"], report))
    return new(found)


def security_findings() -> list[dict[str, str]] | None:
    if not CODE:
        return None
    paths = [*files("before", CODE), *files("after", CODE)]
    scan = tool("bandit", "--quiet", "--ignore-nosec", "--format=json", *paths)
    if any(place(it["filename"])[0] == "after" for it in scan["errors"]):
        return None
    found: list[Finding] = []
    for it in scan["results"]:
        side, path = place(it["filename"])
        finding = f"{path}:{it['line_number']}: {it['test_id']} {it['issue_text']}"
        report = {"severity": it["issue_severity"], "finding": finding}
        found.append((side, path, it["test_id"], report))
    return new(found)


def shift(measure: Callable[[list[str]], float]) -> dict[str, float | None] | None:
    before, after = (files(side, CODE) for side in SIDES)
    if not after:
        return None
    return {"before": measure(before) if before else None, "after": measure(after)}


def complexities(blocks: list[dict[str, Any]]) -> Iterator[int]:
    for block in blocks:
        if block["type"] != "class":
            yield block["complexity"]
        yield from complexities(block.get("closures", []))


def complexity(paths: list[str]) -> float:
    found = tool("radon", "cc", "--json", *paths).values()
    return max((it for blocks in found for it in complexities(blocks)), default=1)


def maintainability(paths: list[str]) -> float:
    found = tool("radon", "mi", "--json", *paths).values()
    return statistics.fmean(it["mi"] for it in found)


def compiles() -> bool:
    try:
        for path in (HERE / "after").rglob("*.py"):
            compile(path.read_bytes(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return True


def main() -> None:
    measures: dict[str, Callable[[], Any]] = {
        "builds": compiles,
        "lint_findings": lint_findings,
        "security_findings": security_findings,
        "complexity": lambda: shift(complexity),
        "maintainability": lambda: shift(maintainability),
    }
    found = {}
    for name, measure in measures.items():
        try:
            found[name] = measure()
        except (ValueError, KeyError, TypeError):
            found[name] = None
    (HERE / "findings.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main()
