"""Figures over entries."""

from collections import Counter

from timelog.store import Entry


def between(entries: list[Entry], since: str | None, until: str | None) -> list[Entry]:
    """Both days are included."""
    return [
        entry
        for entry in entries
        if (since is None or entry.day >= since)
        and (until is None or entry.day <= until)
    ]


def totals(entries: list[Entry]) -> dict[str, int]:
    """Minutes by project, in the order of their names."""
    minutes: Counter[str] = Counter()
    for entry in entries:
        minutes[entry.project] += entry.minutes
    return dict(sorted(minutes.items()))


def duplicates(entries: list[Entry]) -> list[Entry]:
    """Those with the day, project and minutes of an earlier one, in their order."""
    found = []
    for at, entry in enumerate(entries):
        for earlier in entries[:at]:
            if (earlier.day, earlier.project) == (entry.day, entry.project):
                if earlier.minutes == entry.minutes:
                    found.append(entry)
                    break
    return found
