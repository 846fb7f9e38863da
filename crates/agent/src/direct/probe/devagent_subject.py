"""The function under test: its module, the code that it reaches, and its answers."""

from __future__ import annotations

import ast
import importlib
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import ModuleType
from typing import Any

Names = dict[str, Any]
VALUES = [date, datetime, timedelta, Decimal, Fraction]
CALL_SECONDS = 0.5


class Unfit(Exception):
    """Why no test can be made of the function."""


class TooSlow(BaseException):
    """The code under test must not catch this."""


@dataclass(frozen=True)
class Case:
    call: str
    returns: str | None = None
    raises: str | None = None

    @property
    def claim(self) -> str:
        is_single = self.returns in ("None", "True", "False")
        return f"{self.call} {'is' if is_single else '=='} {self.returns}"

    def holds(self, names: Names) -> bool:
        try:
            with patience():
                value = eval(self.call if self.raises else self.claim, names)
                return not self.raises and value is True
        except (Exception, SystemExit) as error:
            return any(kind.__name__ == self.raises for kind in type(error).__mro__)


class Subject:
    def __init__(self, path: str, name: str) -> None:
        self.name = name
        self.module = imported(Path(path))
        self.tree = ast.parse(Path(path).read_bytes())
        self.names = self.vocabulary(vars(self.module))
        nodes = [node for node in ast.walk(self.tree) if isinstance(node, ast.Raise)]
        self.refusals = {node.lineno for node in nodes}

    def vocabulary(self, names: Names) -> Names:
        """All that a test may name: the function, and classes."""
        kinds = {key: it for key, it in names.items() if isinstance(it, type)}
        usual = {kind.__name__: kind for kind in VALUES}
        return {**usual, **kinds, self.name: names[self.name]}

    def reached(self) -> list[ast.stmt]:
        """The function, and the functions and constants of its file that it uses."""
        found: list[ast.stmt] = []
        wanted = [self.name]
        for name in wanted:
            for statement in self.tree.body:
                if name in defined(statement) and statement not in found:
                    found.append(statement)
                    nodes = ast.walk(statement)
                    wanted += [it.id for it in nodes if isinstance(it, ast.Name)]
        return found

    def reloaded(self) -> Names:
        """The vocabulary of the tree as it now is."""
        code = compile(ast.unparse(self.tree), "<fault>", "exec")
        names = {key: it for key, it in vars(self.module).items() if key[:2] == "__"}
        with patience():
            exec(code, names)
        return self.vocabulary(names)

    def observe(self, call: str) -> Case | None:
        """What the call does, if a test can say so. A crash is nothing to keep."""
        try:
            with patience():
                case = Case(call, returns=plain(repr(eval(call, self.names))))
        except TooSlow:
            return None
        except (Exception, SystemExit) as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            if last.filename != self.module.__file__:
                return None
            if last.lineno not in self.refusals:
                return None
            case = Case(call, raises=type(error).__name__)
        with suppress(TooSlow):
            return case if case.holds(self.names) else None
        return None


def defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef):
        return [statement.name]
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        names = [it for it in ast.walk(statement) if isinstance(it, ast.Name)]
        return [it.id for it in names if isinstance(it.ctx, ast.Store)]
    return []


def imported(path: Path) -> ModuleType:
    parts = [part for part in path.with_suffix("").parts if part != "__init__"]
    names = [".".join(parts[start:]) for start in range(len(parts))]
    sys.path.insert(0, str(Path.cwd()))
    why = "it is not on the import path"
    for name in sorted(names, key=lambda name: name.startswith("src.")):
        try:
            module = importlib.import_module(name)
        except Exception as error:
            why = repr(error) if name == names[0] else why
            continue
        if module.__file__ and path.samefile(module.__file__):
            return module
    raise Unfit(f"{path} cannot be imported: {why}")


def plain(code: str) -> str:
    """With the classes of `datetime` as a test imports them."""
    return re.sub(r"\bdatetime\.(?=(date|datetime|timedelta)\()", "", code)


@contextmanager
def patience() -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, CALL_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
