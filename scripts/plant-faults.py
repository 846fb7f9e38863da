#!/usr/bin/env python3
"""Measure whether `devagent verify` stops the faults that a project's own tests catch.

`plant` makes one-line faults in a checkout's product code, and keeps as patches those
that make its test command fail. `judge` puts each patch through `devagent verify`, and
exits with 1 if any passes. Arguments after `--` go to `devagent verify`.

The checkout needs its dependencies installed, and no uncommitted work. `plant` runs
the project's commands on it without a sandbox. Both put the checkout back at the end.
"""

import argparse
import collections
import contextlib
import fnmatch
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from verify_log import Log, git, take_over, verify

DOUBLE_QUOTED = r'"(?:\\.|[^"\\])*"'
SINGLE_QUOTED = r"'(?:\\.|[^'\\\n])*'"
CHARACTER = r"'(?:\\.[^'\n]*|[^'\\\n])'"
# A slash that follows a value divides, and any other starts a regular expression.
REGEX_LITERAL = r"(?<![\w)\]] )(?<![\w)\]])/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\[\\\n])+/"
SLASH_COMMENT = r"//[^\n]*|/\*.*?\*/"


@dataclass(frozen=True)
class Language:
    suffixes: tuple[str, ...]
    # Patterns for comments, strings and whatever else must not be changed.
    not_code: tuple[str, ...]
    # What takes the place of a dropped statement.
    empty_statement: str = ""


PYTHON = Language(
    (".py",),
    (r"#[^\n]*", '""".*?"""', "'''.*?'''", DOUBLE_QUOTED, SINGLE_QUOTED),
    "pass",
)
JAVASCRIPT = Language(
    (".js", ".mjs", ".cjs", ".ts"),
    (
        SLASH_COMMENT,
        REGEX_LITERAL,
        r"`[^`]*`",
        DOUBLE_QUOTED,
        SINGLE_QUOTED,
    ),
    ";",
)
GO = Language((".go",), (SLASH_COMMENT, r"`[^`]*`", DOUBLE_QUOTED, CHARACTER))
RUST = Language(
    (".rs",),
    (SLASH_COMMENT, r"#\[cfg\(test\)\]\s*mod \w+ \{.*", DOUBLE_QUOTED, CHARACTER),
)
C = Language(
    (".c", ".h", ".cc", ".cpp", ".hpp"), (SLASH_COMMENT, DOUBLE_QUOTED, CHARACTER), ";"
)
LANGUAGES = {
    suffix: language
    for language in (PYTHON, JAVASCRIPT, GO, RUST, C)
    for suffix in language.suffixes
}

NOT_PRODUCT = re.compile(
    r"(^|/)(\.|(_*tests?_*|testdata|docs?|examples?|bench\w*|fuzz\w*|scripts|vendor)/)"
    r"|(^|/)(test_\w+|tests?|conftest|conf|setup|build|bench\w*)\.\w+$"
    r"|(_test|\.test|\.spec|\.config|\.d)\.\w+$"
)

# Each edit is a kind of fault, a pattern, and what replaces the pattern's match.
EDITS = [
    ("comparison", r"(?<= )==(?==? )", "!="),
    ("comparison", r"(?<= )!=(?==? )", "=="),
    ("comparison", r" < ", " >= "),
    ("comparison", r" > ", " <= "),
    ("comparison", r" <= ", " < "),
    ("comparison", r" >= ", " > "),
    ("comparison", r" is not ", " is "),
    ("comparison", r" is (?!not )", " is not "),
    ("comparison", r" not in ", " in "),
    ("arithmetic", r" \+(?==? )", " -"),
    ("arithmetic", r" -(?==? )", " +"),
    ("arithmetic", r" \* ", " + "),
    ("arithmetic", r" [/%] ", " * "),
    ("boolean", r" && ", " || "),
    ("boolean", r" \|\| ", " && "),
    ("boolean", r" and ", " or "),
    ("boolean", r" or ", " and "),
    ("boolean", r"(?<=if )not ", ""),
    ("boolean", r"(?<=[ (])!(?=[\w(])", ""),
    ("constant", r"\btrue\b", "false"),
    ("constant", r"\bfalse\b", "true"),
    ("constant", r"\bTrue\b", "False"),
    ("constant", r"\bFalse\b", "True"),
]
# These are the ways to return the wrong thing without knowing the function's type.
WRONG_RETURNS = {
    PYTHON: (r"\breturn (?!None$).*[^(\[{,\\]$", "return None"),
    JAVASCRIPT: (r"\breturn (?!undefined\b).*[^(\[{,]$", "return undefined;"),
    GO: (r"(?<=return )err$|(?<=, )err$", "nil"),
    RUST: (r"^(?:return )?Some\(.*\)(?=;?$)", "None"),
    C: (r"\breturn (?!0;|NULL;|false;).+;$", "return 0;"),
}
WHOLE_NUMBER = re.compile(r"(?<![\w.])(0|[1-9]\d*)(?![\w.])")
CALL_OR_ASSIGNMENT = re.compile(
    r"\*?\w[\w.\[\]>-]*(\(.*\)\??|\+\+|--| [-+|]?= .*[\w)\]]);?"
)


@dataclass(frozen=True)
class Area:
    """The part of a file that is always compiled, or the part behind options."""

    path: str
    optional: bool


@dataclass(frozen=True)
class Fault:
    area: Area
    kind: str
    line: int
    start: int
    end: int
    replacement: str


def read_source(path: Path) -> str:
    """Read a file so that writing it back keeps every byte, line endings too."""
    return path.read_bytes().decode(errors="surrogateescape")


def mask(source: str, language: Language) -> str:
    """Blank out comments and the insides of strings, keeping every offset."""

    def blank(match: re.Match[str]) -> str:
        filler = "_" if match[0][0] in "\"'`" else " "
        return re.sub(r"[^\r\n]", filler, match[0])

    return re.sub("|".join(language.not_code), blank, source, flags=re.DOTALL)


def optional_spans(code: str, language: Language) -> list[range]:
    """Find the code behind a Cargo feature or a preprocessor condition."""
    if language is RUST:
        pattern = r"^( *)#\[cfg\([^\n]*feature[^\n]*\n(?:[^\n]*[;,]$|.*?^\1\})"
    elif language is C:
        pattern = r"^# *if.*?^# *endif"
    else:
        return []
    matches = re.finditer(pattern, code, re.DOTALL | re.MULTILINE)
    return [range(*match.span()) for match in matches]


def edits_of(line: str, language: Language) -> Iterator[tuple[str, re.Match[str], str]]:
    for kind, pattern, replacement in [*EDITS, ("return", *WRONG_RETURNS[language])]:
        for match in re.finditer(pattern, line):
            yield kind, match, replacement
    for match in WHOLE_NUMBER.finditer(line):
        yield "constant", match, str(int(match[0]) + 1)
    if statement := CALL_OR_ASSIGNMENT.fullmatch(line):
        yield "statement", statement, language.empty_statement


def faults_in(checkout: Path, path: str) -> Iterator[Fault]:
    language = LANGUAGES[Path(path).suffix]
    code = mask(read_source(checkout / path), language)
    spans = optional_spans(code, language)
    offset = 0
    for number, line in enumerate(code.split("\n"), start=1):
        start = offset + len(line) - len(line.lstrip())
        offset += len(line) + 1
        if line.lstrip().startswith("#"):
            continue
        area = Area(path, optional=any(start in span for span in spans))
        for kind, match, text in edits_of(line.strip(), language):
            yield Fault(
                area, kind, number, start + match.start(), start + match.end(), text
            )


def product_files(checkout: Path, skipped: Sequence[str]) -> Iterator[str]:
    for path in git(checkout, "ls-files", "-z").split("\0"):
        if Path(path).suffix not in LANGUAGES or NOT_PRODUCT.search(path):
            continue
        if (checkout / path).is_symlink():
            continue
        if not any(fnmatch.fnmatch(path, pattern) for pattern in skipped):
            yield path


def spread(faults: Sequence[Fault], seed: int) -> Iterator[Fault]:
    """Order the faults so that areas take turns, then kinds, with one for a line."""
    left = list(faults)
    random.Random(seed).shuffle(left)
    areas: collections.Counter[Area] = collections.Counter()
    kinds: collections.Counter[str] = collections.Counter()
    while left:
        chosen = min(left, key=lambda fault: (areas[fault.area], kinds[fault.kind]))
        areas[chosen.area] += 1
        kinds[chosen.kind] += 1
        yield chosen
        place = (chosen.area.path, chosen.line)
        left = [fault for fault in left if (fault.area.path, fault.line) != place]


@dataclass(frozen=True)
class Outcome:
    # A command that ran out of time has no status.
    status: int | None
    output: bytes


def run(command: str, checkout: Path, timeout: float | None = None) -> Outcome:
    # Bytecode goes by a file's size and time, so it could outlive a quick edit.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    # A fault can make a loop allocate or write without end, so both stop at 2 GiB.
    limited = f"ulimit -c 0 -d {2**21} -f {2**21}\n{command}"
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["bash", "-c", limited],
            cwd=checkout,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(max(0, output.tell() - 8192))
        return Outcome(status, output.read())


def restore(checkout: Path) -> None:
    git(checkout, "checkout", "-q", "--", ".")
    git(checkout, "clean", "-fdq")


def apply(fault: Fault, checkout: Path) -> bytes:
    """Write the fault into the checkout, and return it as a patch."""
    path = checkout / fault.area.path
    source = read_source(path)
    changed = source[: fault.start] + fault.replacement + source[fault.end :]
    path.write_bytes(changed.encode(errors="surrogateescape"))
    return subprocess.check_output(["git", "-C", checkout, "diff-files", "--patch"])


def compiles(fault: Fault, checkout: Path, build: str | None, timeout: float) -> bool:
    path = checkout / fault.area.path
    if LANGUAGES[path.suffix] is PYTHON:
        try:
            compile(path.read_bytes(), path, "exec")
        except SyntaxError:
            return False
        return True
    return build is None or run(build, checkout, timeout).status == 0


def require_passing(command: str, checkout: Path) -> None:
    try:
        outcome = run(command, checkout)
    finally:
        restore(checkout)
    if outcome.status != 0:
        output = outcome.output.decode(errors="replace")
        sys.exit(f"{output}\n`{command}` fails without a fault.")


def plant(args: argparse.Namespace) -> int:
    checkout: Path = args.checkout
    out: Path = args.out
    if any(out.glob("*.patch")):
        sys.exit(f"{out} has faults already. Name another folder.")
    if out.resolve().is_relative_to(checkout.resolve()):
        sys.exit(f"{out} is inside the checkout. Name a folder outside it.")
    out.mkdir(parents=True, exist_ok=True)
    paths = product_files(checkout, args.skip)
    faults = [fault for path in paths for fault in faults_in(checkout, path)]
    if args.build is not None:
        require_passing(args.build, checkout)
    require_passing(args.test, checkout)
    kept = 0
    try:
        for fault in spread(faults, args.seed):
            if kept == args.count:
                break
            restore(checkout)
            patch = apply(fault, checkout)
            place = f"{fault.area.path}:{fault.line} {fault.kind}"
            if not compiles(fault, checkout, args.build, args.timeout):
                print(f"{place}: does not compile", flush=True)
                continue
            outcome = run(args.test, checkout, args.timeout)
            if outcome.status is None:
                print(f"{place}: ran out of time", flush=True)
            elif outcome.status == 0:
                print(f"{place}: not caught", flush=True)
            else:
                kept += 1
                name = f"{kept:03}-{fault.kind}"
                (out / f"{name}.patch").write_bytes(patch)
                (out / f"{name}.log").write_bytes(outcome.output)
                print(f"{place}: kept as {name}", flush=True)
    finally:
        restore(checkout)
        # Ignored build products still hold the last fault until they are made again.
        began = time.monotonic()
        require_passing(args.test, checkout)
    seconds = time.monotonic() - began
    print(f"Kept {kept} of {args.count} faults. The tests take {seconds:.1f} s.")
    return 0 if kept == args.count else 1


def judge(args: argparse.Namespace, flags: Sequence[str]) -> int:
    checkout: Path = args.checkout
    patches = sorted(args.faults.resolve().glob("*.patch"))
    if not patches:
        sys.exit(f"{args.faults} has no faults. Make some with `plant`.")
    log = Log(args.out or args.faults / "results.jsonl")
    for patch in patches[: args.count]:
        if log.has("fault", patch.name):
            continue
        try:
            git(checkout, "apply", "--whitespace=nowarn", patch)
            path = git(checkout, "diff", "--name-only").strip()
            result = verify(args.devagent, checkout, "HEAD", flags)
        finally:
            restore(checkout)
        log.add({"fault": patch.name, "file": path, **result})
        print(
            f"{patch.stem:16} {result['seconds']:4.0f} s {result['verdict']}",
            flush=True,
        )
    print(log.totals())
    wrong_passes = [record for record in log.records if record["exit"] == 0]
    for record in wrong_passes:
        print(f"wrong pass: {record['fault']} in {record['file']}: {record['message']}")
    return 1 if wrong_passes else 0


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    planting = commands.add_parser("plant", help="make faults that the tests catch")
    planting.add_argument("checkout", type=Path)
    planting.add_argument("--test", required=True, help="the project's test command")
    planting.add_argument("--count", type=int, required=True)
    planting.add_argument("--seed", type=int, required=True)
    planting.add_argument(
        "--out", type=Path, required=True, help="a folder for patches"
    )
    planting.add_argument(
        "--build", help="a command that fails on a fault that does not compile"
    )
    planting.add_argument(
        "--skip",
        action="append",
        default=[],
        metavar="GLOB",
        help="files to leave alone",
    )
    planting.add_argument(
        "--timeout", type=float, default=30, help="seconds until a fault is given up"
    )

    judging = commands.add_parser("judge", help="put each fault through verify")
    judging.add_argument("checkout", type=Path)
    judging.add_argument("--faults", type=Path, required=True, help="what plant wrote")
    judging.add_argument("--devagent", required=True, help="a build of devagent")
    judging.add_argument("--count", type=int, help="judge only the first faults")
    judging.add_argument(
        "--out",
        type=Path,
        help="add a JSON line for each fault to this file, and skip those it has "
        "(default: results.jsonl among the faults)",
    )
    return parser


def main() -> int:
    arguments = sys.argv[1:]
    split = arguments.index("--") if "--" in arguments else len(arguments)
    args = make_parser().parse_args(arguments[:split])
    take_over(args.checkout)
    if args.command == "plant":
        return plant(args)
    return judge(args, arguments[split + 1 :])


if __name__ == "__main__":
    sys.exit(main())
