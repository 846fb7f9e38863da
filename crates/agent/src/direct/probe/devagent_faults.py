"""Plants small faults in code, one at a time."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from typing import Any

OPERATORS: dict[type, list[type]] = {
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.Eq],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.Eq],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Lt, ast.Gt],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.Div: [ast.FloorDiv],
    ast.FloorDiv: [ast.Div],
    ast.Mod: [ast.FloorDiv],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
METHODS = {
    "fullmatch": ["match"],
    "match": ["search"],
    "strip": ["lstrip", "rstrip"],
    "rsplit": ["split"],
}
LONGEST_TEXT = 60


def planted(node: ast.AST) -> Iterator[str]:
    """Each fault is in the tree while its description is yielded."""
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns", "decorator_list"):
            continue
        holder: Any = value if isinstance(value, list) else vars(node)
        for key in range(len(value)) if isinstance(value, list) else [field]:
            child = holder[key]
            if not isinstance(child, ast.AST) or is_prose(child):
                continue
            never = [ast.Constant(False)] if field == "test" else []
            for fault in [*never, *mistakes(child)]:
                holder[key] = fault
                old, new = (ast.unparse(it).split("\n")[0] for it in (child, fault))
                try:
                    yield f"`{new}` for `{old}` in line {getattr(child, 'lineno', 0)}"
                finally:
                    holder[key] = child
            yield from planted(child)


def is_prose(node: ast.AST) -> bool:
    """Documentation, or the wording of an error."""
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Raise)


def mistakes(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Constant):
        yield from map(ast.Constant, near(node.value))
    if isinstance(node, ast.Compare):
        for at, operator in enumerate(node.ops):
            for other in OPERATORS[type(operator)]:
                yield but(node, ops=[*node.ops[:at], other(), *node.ops[at + 1 :]])
    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.AugAssign)):
        yield from (but(node, op=it()) for it in OPERATORS.get(type(node.op), []))
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
    if isinstance(node, ast.BoolOp):
        yield from node.values
    if isinstance(node, ast.UnaryOp):
        yield node.operand
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        yield node.func.value
        for method in METHODS.get(node.func.attr, []):
            yield but(node, func=but(node.func, attr=method))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        yield from (it for it in node.args if not isinstance(it, ast.Starred))


def near(value: object) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, (int, float)):
        return [value + 1, value - 1]
    if isinstance(value, str) and len(value) <= LONGEST_TEXT:
        cut = [value[:at] + value[at + 1 :] for at in range(len(value))]
        # Each sign of a pattern has a meaning, but one misspelling of a word is enough.
        return cut[:1] if value.replace(" ", "").isalpha() else list(dict.fromkeys(cut))
    return []


def but(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed
