#!/usr/bin/env python3
"""Holds the crates to the structure that docs/architecture.md describes.

- A crate depends only on the crates above it in the page's table, and never reaches
  those that the page rules out.
- No type has its `impl` blocks in more than two files.
- No modules of a crate import each other in a circle, but a parent and its children.

Run it from the root of the repository. It compiles nothing.
"""

import graphlib
import itertools
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PAGE = Path("docs/architecture.md")
MOST_FILES_FOR_A_TYPE = 2
# These only wrap a program or an API, and have no state that changes.
PLAIN_CLIENTS = {"Repo", "Forge"}

ModulePath = tuple[str, ...]


@dataclass
class Module:
    file: Path
    code: str
    # Each name that a `use` brings in, with the path that it stands for.
    imports: dict[str, ModulePath]


def dependencies(crate: str) -> set[str]:
    manifest = tomllib.loads(Path("crates", crate, "Cargo.toml").read_text())
    names = manifest.get("dependencies", {})
    return {
        name.removeprefix("devagent-") for name in names if name.startswith("devagent-")
    }


def reachable(crate: str) -> set[str]:
    direct = dependencies(crate)
    return direct.union(*(reachable(dependency) for dependency in direct))


def layer_faults(crates: list[str]) -> Iterator[str]:
    page = PAGE.read_text()
    listed = re.findall(r"^\|[\w ]*\| `(\w+)` \|", page, re.MULTILINE)
    for crate in sorted(set(crates) ^ set(listed)):
        yield f"{crate}: is in only one of the folder crates/ and the table in {PAGE}"
    for place, crate in enumerate(listed):
        if crate in crates:
            for used in sorted(dependencies(crate) - set(listed[:place])):
                yield f"{crate}: depends on {used}, which is not above it in {PAGE}"
    for crate, others in re.findall(
        r"^- `(\w+)` never reaches ([^.:]+)", page, re.MULTILINE
    ):
        for other in sorted(reachable(crate) & set(re.findall(r"`(\w+)`", others))):
            yield f"{crate}: reaches {other}, which {PAGE} rules out"


def used_paths(tree: str) -> Iterator[tuple[str, ModulePath]]:
    """Flattens the text of one `use` into names and their paths."""
    prefixes: list[ModulePath] = [()]
    words: list[str] = []
    for token in [*re.findall(r"\w+|[{},*]", tree), ","]:
        if token == "{":
            prefixes.append((*prefixes[-1], *words))
        elif token not in {",", "}"}:
            words.append(token)
            continue
        elif words:
            own = words[: words.index("as")] if "as" in words else words
            path = (*prefixes[-1], *(own if own != ["self"] else []))
            yield (words[-1] if "as" in words else path[-1]), path
        if token == "}":
            prefixes.pop()
        words = []


def read_modules(crate: str) -> dict[ModulePath, Module]:
    source = Path("crates", crate, "src")
    modules = {}
    for file in sorted(source.rglob("*.rs")):
        path = file.relative_to(source).with_suffix("").parts
        if path[-1] == "tests":
            continue
        if path[-1] == "mod" or path in {("lib",), ("main",)}:
            path = path[:-1]
        code = re.split(
            r"^#\[cfg\(test\)\]\nmod \w+ \{", file.read_text(), flags=re.MULTILINE
        )[0]
        code = re.sub(r"^\s*//.*", "", code, flags=re.MULTILINE)
        trees = re.findall(
            r"^\s*(?:pub(?:\([\w :]+\))? )?use ([\w\s:{},*]+);", code, re.MULTILINE
        )
        modules[path] = Module(
            file, code, dict(named for tree in trees for named in used_paths(tree))
        )
    return modules


def home_of(
    path: ModulePath, inside: ModulePath, modules: dict[ModulePath, Module]
) -> ModulePath | None:
    """Finds the module of this crate that defines an item, through re-exports."""
    here = inside
    for place, word in enumerate(path):
        if word == "crate":
            here = ()
        elif word == "super":
            here = here[:-1]
        elif (*here, word) in modules:
            here = (*here, word)
        elif word in modules[here].imports and modules[here].imports[word][0] != word:
            return home_of(
                (*modules[here].imports[word], *path[place + 1 :]), here, modules
            )
        elif word != "self":
            defined = re.search(
                rf"\b(?:struct|enum|trait|type) {re.escape(word)}\b", modules[here].code
            )
            return here if place > 0 or defined else None
    return here


def spread_types(crate: str, modules: dict[ModulePath, Module]) -> Iterator[str]:
    files: dict[tuple[str, ModulePath], set[str]] = defaultdict(set)
    for path, module in modules.items():
        for header in re.findall(r"^impl\b([^{;]*)\{", module.code, re.MULTILINE):
            subject = header.split("where")[0].split(" for ")[-1]
            while re.search(r"<[^<>]*>", subject):
                subject = re.sub(r"<[^<>]*>", "", subject)
            named = tuple(subject.strip().split("::"))
            home = home_of(named, path, modules)
            if home is not None and named[-1] not in PLAIN_CLIENTS:
                files[named[-1], home].add(
                    str(module.file.relative_to(Path("crates", crate, "src")))
                )
    for (name, _), found in sorted(files.items()):
        if len(found) > MOST_FILES_FOR_A_TYPE:
            names = ", ".join(sorted(found))
            yield f"{crate}: {name} has impl blocks in {names}; split the type"


def circles(crate: str, modules: dict[ModulePath, Module]) -> Iterator[str]:
    """An import from one folder into another counts as one between the folders."""
    imported: dict[str, dict[str, str]] = defaultdict(dict)
    for path, module in modules.items():
        written_out = re.findall(r"\b(?:crate|super)(?:::\w+)+", module.code)
        for used in [
            *module.imports.values(),
            *(tuple(text.split("::")) for text in written_out),
        ]:
            home = home_of(used, path, modules) or ()
            depths = range(min(len(path), len(home)))
            fork = next((depth for depth in depths if path[depth] != home[depth]), None)
            if fork is not None:
                imported["::".join(path[: fork + 1])]["::".join(home[: fork + 1])] = (
                    used[-1]
                )
    while True:
        try:
            graphlib.TopologicalSorter(imported).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            links = [
                f"{user} uses {used} ({imported[user][used]})"
                for user, used in itertools.pairwise(circle)
            ]
            yield f"{crate}: modules in a circle: {', '.join(links)}"
            del imported[circle[-2]][circle[-1]]


def main() -> int:
    crates = sorted(
        manifest.parent.name for manifest in Path("crates").glob("*/Cargo.toml")
    )
    faults = list(layer_faults(crates))
    for crate in crates:
        modules = read_modules(crate)
        faults.extend(spread_types(crate, modules))
        faults.extend(circles(crate, modules))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
