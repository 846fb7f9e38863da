"""Turns a model's replies into test cases for one function, by running it.

The argument is JSON with `path`, `name`, `replies` and perhaps `report`. The last line
of the output is JSON too.
"""

from __future__ import annotations

import ast
import json
import re
import sys
import time
from contextlib import suppress

from devagent_calls import claims, constants, variants
from devagent_faults import planted
from devagent_subject import Case, Names, Subject, TooSlow, Unfit, patience, plain

ROUNDS = 3
MOST_CALLS = 1500
MOST_OF_THE_MODELS = 6
SECONDS = 40
WIDTH = 88 - len("    assert ")
UNSTEADY = {"today", "now", "utcnow", "monotonic", "random", "secrets", "uuid4"}
UNSTEADY |= {"environ", "getenv", "time"}


def characterise(
    subject: Subject, replies: list[str]
) -> tuple[list[Case], int, list[str]]:
    """Cases that record what it does, the faults planted, and those missed."""
    code = subject.reached()
    refuse_unsteady(subject, code)
    known = list(dict.fromkeys(it.value for part in code for it in constants(part)))
    faults = faulty_copies(subject, code)
    missed, deadline = dict(faults), time.monotonic() + SECONDS
    calls = [ast.unparse(call) for it in replies for call, _ in claims(it, subject)]
    calls = list(dict.fromkeys(calls))
    own = observed(subject, calls, deadline)
    kept = [it for it in own if not it.raises][:MOST_OF_THE_MODELS]
    kept += [it for it in own if it.raises][: MOST_OF_THE_MODELS // 2]
    missed = {
        at: it for at, it in missed.items() if not noticing(kept, it[1], deadline)
    }
    tried: set[str] = set()
    for _ in range(ROUNDS):
        seeds = dict.fromkeys([*(case.call for case in reversed(kept)), *calls])
        varied = (it for seed in seeds for it in [seed, *variants(seed, known)])
        fresh = [it for it in dict.fromkeys(varied) if it not in tried]
        tried.update(fresh[:MOST_CALLS])
        cases = observed(subject, fresh[:MOST_CALLS], deadline)
        seen = {at: noticing(cases, it[1], deadline) for at, it in missed.items()}
        while any(seen.values()):
            best = max(cases, key=lambda case: sum(case in it for it in seen.values()))
            kept.append(best)
            seen = {at: it for at, it in seen.items() if best not in it}
        missed = {at: missed[at] for at in seen}
    if not faults:
        raise Unfit("it has no logic in which a fault could be planted")
    return kept, len(faults), [what for what, _ in missed.values()]


def refuse_unsteady(subject: Subject, code: list[ast.stmt]) -> None:
    """A recorded answer must still be right tomorrow, and on another machine."""
    nodes = [node for part in code for node in ast.walk(part)]
    used = [it.func for it in nodes if isinstance(it, ast.Call)]
    used += [it.value for it in nodes if isinstance(it, ast.Subscript)]
    for name in map(ast.unparse, used):
        words = name.split(".")
        is_global = words[0] in vars(subject.module)
        if is_global and UNSTEADY.intersection(words):
            raise Unfit(f"it uses `{name}`, so its answers would not stay the same")


def faulty_copies(
    subject: Subject, code: list[ast.stmt]
) -> dict[int, tuple[str, Names]]:
    copies = []
    for what in (what for part in code for what in planted(part)):
        # A fault that keeps the file from loading says nothing of the tests.
        with suppress(Exception, TooSlow):
            copies.append((what, subject.reloaded()))
    return dict(enumerate(copies))


def observed(subject: Subject, calls: list[str], deadline: float) -> list[Case]:
    cases = (subject.observe(it) for it in calls if time.monotonic() < deadline)
    return [it for it in cases if it and len(it.claim) <= WIDTH]


def noticing(cases: list[Case], faulty: Names, deadline: float) -> set[Case]:
    found = set()
    for case in (it for it in cases if time.monotonic() < deadline):
        try:
            if not case.holds(faulty):
                found.add(case)
        except TooSlow:
            return {*found, case}
    return found


def reproduce(subject: Subject, replies: list[str], report: str) -> list[Case]:
    """A claim whose arguments, right answer and present answer are all reported."""

    def is_reported(node: ast.AST) -> bool:
        values = [re.escape(str(it.value)) for it in constants(node)]
        found = (re.search(rf"(?<![\w.:]){it}(?![.:]?\w)", report) for it in values)
        return bool(values) and all(values) and all(found)

    for call, value in (claim for it in replies for claim in claims(it, subject)):
        if not (value and is_reported(call) and is_reported(value)):
            continue
        case = Case(ast.unparse(call), returns=ast.unparse(value))
        try:
            with patience():
                now, due = (
                    eval(ast.unparse(it), subject.names) for it in (call, value)
                )
            is_alike = type(now) is type(due) and now != due
            if is_alike and is_reported(ast.parse(plain(repr(now)))):
                return [case]
        except (Exception, SystemExit, TooSlow) as error:
            if re.search(rf"\b{type(error).__name__}\b", report):
                return [case]
    return []


def quoted(code: str) -> str:
    """With double quotes, as the usual formatters have them."""
    return code if '"' in code or "\\" in code else code.replace("'", '"')


def imports(subject: Subject, cases: list[Case]) -> list[tuple[str, str]]:
    trees = [ast.parse(f"{it.call}, {it.returns}, {it.raises}") for it in cases]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = {it.id for it in nodes if isinstance(it, ast.Name)} & set(subject.names)
    homes = {name: subject.names[name].__module__ for name in names - {subject.name}}
    homes[subject.name] = subject.module.__name__
    return [(home, name) for name, home in homes.items()]


def answer(path: str, name: str, replies: list[str], report: str | None) -> object:
    subject = Subject(path, name)
    if report is None:
        cases, faults, missed = characterise(subject, replies)
    else:
        cases, faults, missed = reproduce(subject, replies, report), 0, []
    return {
        "imports": imports(subject, cases),
        "claims": [quoted(it.claim) for it in cases if not it.raises],
        "refusals": [(quoted(it.call), it.raises) for it in cases if it.raises],
        "faults": faults,
        "missed": missed,
    }


if __name__ == "__main__":
    try:
        result = {"Ok": answer(**json.loads(sys.argv[1]))}
    except Unfit as why:
        result = {"Err": str(why)}
    print("\n" + json.dumps(result))
