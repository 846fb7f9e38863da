description: |
  Add tags. `add` takes `--tag NAME`, any number of times. `report --tag NAME` counts only the entries that have
  that tag, and with several, only those that have them all. `report --by tag` sums by tag instead of by
  project, in the same format and order: an entry counts once for each of its tags, and one without any counts
  for `(none)`.
repo: ../timelog
level: 3
kind: feature
files_expected: [timelog/cli.py, timelog/store.py, timelog/summary.py]
success_criteria:
  - Tags are the same in upper and lower case, and are printed in lower case.
  - Logs from before this change are still read.
hidden_tests:
  tests/test_hidden.py: |
    import json

    import pytest


    @pytest.fixture(autouse=True)
    def log(run, file):
        old = {"id": 1, "day": "2024-01-01", "project": "old", "minutes": 5, "note": ""}
        file.write_text(json.dumps({"entries": [old]}))
        run("add", "site", "1h", "--tag", "Paid", "--tag", "css", "--tag", "PAID")
        run("add", "app", "30m", "--tag", "paid")


    def test_sums_by_tag(run):
        assert run("report", "--by", "tag").output == "(none) 0:05\ncss 1:00\npaid 1:30\n"


    def test_filters(run):
        assert run("report", "--tag", "PAID").output == "app 0:30\nsite 1:00\n"
        assert run("report", "--tag", "paid", "--tag", "css").output == "site 1:00\n"
        assert (
            run("report", "--by", "tag", "--until", "2024-01-01").output == "(none) 0:05\n"
        )


    def test_the_plain_report_stays(run):
        assert run("report").output == "app 0:30\nold 0:05\nsite 1:00\n"
reference: |
  diff --git a/timelog/cli.py b/timelog/cli.py
  --- a/timelog/cli.py
  +++ b/timelog/cli.py
  @@ -8,6 +8,8 @@ import click
   from timelog import durations, store, summary

   DAY = click.DateTime(["%Y-%m-%d"])
  +TAGS = click.option("--tag", "tags", multiple=True, type=str.lower)
  +TOTALS = {"project": summary.totals, "tag": summary.totals_by_tag}


   def iso(moment: datetime | None) -> str | None:
  @@ -32,24 +34,41 @@ def main(context: click.Context, file: Path) -> None:
   @click.argument("duration", type=durations.parse)
   @click.option("--day", type=DAY)
   @click.option("--note", default="")
  +@TAGS
   @click.pass_obj
   def add(
  -    file: Path, project: str, duration: int, day: datetime | None, note: str
  +    file: Path,
  +    project: str,
  +    duration: int,
  +    day: datetime | None,
  +    note: str,
  +    tags: tuple[str, ...],
   ) -> None:
       """Record some work."""
  -    entry = store.add(file, iso(day) or str(date.today()), project, duration, note)
  +    entry = store.add(
  +        file, iso(day) or str(date.today()), project, duration, note, tags
  +    )
       click.echo(f"added {entry.id}")


   @main.command()
   @click.option("--since", type=DAY)
   @click.option("--until", type=DAY)
  +@click.option("--by", type=click.Choice(list(TOTALS)), default="project")
  +@TAGS
   @click.pass_obj
  -def report(file: Path, since: datetime | None, until: datetime | None) -> None:
  -    """Print the time by project."""
  +def report(
  +    file: Path,
  +    since: datetime | None,
  +    until: datetime | None,
  +    by: str,
  +    tags: tuple[str, ...],
  +) -> None:
  +    """Print the time by project or by tag."""
       entries = summary.between(store.load(file), iso(since), iso(until))
  -    for project, minutes in summary.totals(entries).items():
  -        click.echo(f"{project} {durations.show(minutes)}")
  +    entries = [entry for entry in entries if set(tags) <= set(entry.tags)]
  +    for name, minutes in TOTALS[by](entries).items():
  +        click.echo(f"{name} {durations.show(minutes)}")


   @main.command()
  diff --git a/timelog/store.py b/timelog/store.py
  --- a/timelog/store.py
  +++ b/timelog/store.py
  @@ -1,6 +1,7 @@
   """The log file."""

   import json
  +from collections.abc import Sequence
   from dataclasses import asdict, dataclass
   from pathlib import Path

  @@ -12,6 +13,7 @@ class Entry:
       project: str
       minutes: int
       note: str = ""
  +    tags: Sequence[str] = ()


   def load(path: Path) -> list[Entry]:
  @@ -24,9 +26,16 @@ def save(path: Path, entries: list[Entry]) -> None:
       path.write_text(json.dumps({"entries": [asdict(entry) for entry in entries]}))


  -def add(path: Path, day: str, project: str, minutes: int, note: str = "") -> Entry:
  +def add(
  +    path: Path,
  +    day: str,
  +    project: str,
  +    minutes: int,
  +    note: str = "",
  +    tags: Sequence[str] = (),
  +) -> Entry:
       entries = load(path)
       last = max((entry.id for entry in entries), default=0)
  -    entry = Entry(last + 1, day, project, minutes, note)
  +    entry = Entry(last + 1, day, project, minutes, note, sorted(set(tags)))
       save(path, [*entries, entry])
       return entry
  diff --git a/timelog/summary.py b/timelog/summary.py
  --- a/timelog/summary.py
  +++ b/timelog/summary.py
  @@ -23,6 +23,14 @@ def totals(entries: list[Entry]) -> dict[str, int]:
       return dict(sorted(minutes.items()))


  +def totals_by_tag(entries: list[Entry]) -> dict[str, int]:
  +    minutes: Counter[str] = Counter()
  +    for entry in entries:
  +        for tag in entry.tags or ["(none)"]:
  +            minutes[tag] += entry.minutes
  +    return dict(sorted(minutes.items()))
  +
  +
   def duplicates(entries: list[Entry]) -> list[Entry]:
       """Those with the day, project and minutes of an earlier one, in their order."""
       found = []
