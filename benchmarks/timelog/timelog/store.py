"""The log file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    id: int
    day: str
    project: str
    minutes: int
    note: str = ""


def load(path: Path) -> list[Entry]:
    if not path.exists():
        return []
    return [Entry(**fields) for fields in json.loads(path.read_text())["entries"]]


def save(path: Path, entries: list[Entry]) -> None:
    path.write_text(json.dumps({"entries": [asdict(entry) for entry in entries]}))


def add(path: Path, day: str, project: str, minutes: int, note: str = "") -> Entry:
    entries = load(path)
    last = max((entry.id for entry in entries), default=0)
    entry = Entry(last + 1, day, project, minutes, note)
    save(path, [*entries, entry])
    return entry
