"""Reads calls out of a model's reply, and varies their arguments."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from devagent_subject import Subject, plain

LONGEST_LINE = 200
DATA = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.USub)
SYNTAX = (ast.Call, ast.keyword, ast.Load)


def claims(reply: str, subject: Subject) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Each call whose arguments are data, and the value that it is said to have."""
    for found in re.finditer(rf"\b{re.escape(subject.name)}\(", reply):
        line = plain(reply[found.start() :].split("\n")[0][:LONGEST_LINE])
        node, value = longest_expression(line), None
        node = node.elts[0] if isinstance(node, ast.Tuple) else node
        if isinstance(node, ast.Compare):
            is_equal = isinstance(node.ops[0], (ast.Eq, ast.Is))
            value = node.comparators[0] if is_equal else None
            node = node.left
        if isinstance(node, ast.Call) and is_data(node, subject):
            yield node, value if value and is_data(value, subject) else None


def longest_expression(line: str) -> ast.expr | None:
    for end in range(len(line), 0, -1):
        with suppress(SyntaxError, ValueError):
            return ast.parse(line[:end], mode="eval").body
    return None


def is_data(node: ast.AST, subject: Subject) -> bool:
    return all(
        it.id in subject.names
        if isinstance(it, ast.Name)
        else isinstance(it, DATA + SYNTAX)
        for it in ast.walk(node)
    )


def constants(node: ast.AST) -> list[ast.Constant]:
    return [it for it in ast.walk(node) if isinstance(it, ast.Constant)]


def variants(call: str, known: list[Any]) -> Iterator[str]:
    """The call with one value changed. `known` has the constants of the code."""
    tree = ast.parse(call, mode="eval")
    for leaf in constants(tree):
        value = leaf.value
        for leaf.value in others(value, known):
            yield ast.unparse(tree)
        leaf.value = value
    for row in [it for it in ast.walk(tree) if isinstance(it, ast.List)]:
        items = row.elts
        for row.elts in ([], items[:1], items[1:], items[::-1], items + items[:1]):
            yield ast.unparse(tree)
        row.elts = items


def others(value: object, known: list[Any]) -> list[Any]:
    numbers = [it for it in [0, 1, *known] if type(it) in (int, float)]
    words = [it for it in known if isinstance(it, str) and len(it) <= 12]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, (int, float)):
        steps = [0, 1, -1, 0.01, -0.01] if isinstance(value, float) else [0, 1, -1]
        near = [round(it + step, 6) for it in [value, *numbers] for step in steps]
        # A small model often gives a number where a text belongs.
        return [*near, str(value), *words]
    if not isinstance(value, str):
        return []
    signs = ["0", "x", " ", *(it for it in words if len(it) == 1)]
    texts = [value.upper(), value.lower(), "", *words]
    texts += [text for it in signs for text in (it + value, value + it)]
    texts += [value[:-1] + it for it in [*"0123456789", *signs, *map(str.lower, signs)]]
    wholes = [it + step for it in numbers if isinstance(it, int) for step in (-1, 0, 1)]
    texts += [(value * it)[:it] for it in wholes if 0 < it <= 40]
    for run in re.finditer(r"\d+|[^\W\d]+|\W", value):
        before, after = value[: run.start()], value[run.end() :]
        parts = [str(it) for it in [*wholes, 10, 99]] if run[0].isdigit() else signs
        texts += [before + it + after for it in ["", run[0][1:], run[0] * 2, *parts]]
        texts += [before, run[0] + after, before + " " + run[0] + after]
    return texts
