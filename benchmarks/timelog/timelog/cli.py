"""The commands."""

from datetime import date, datetime
from pathlib import Path

import click

from timelog import durations, store, summary

DAY = click.DateTime(["%Y-%m-%d"])


def iso(moment: datetime | None) -> str | None:
    return moment.date().isoformat() if moment else None


def projects(context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    entries = store.load(context.find_root().params["file"])
    return [name for name in summary.totals(entries) if name.startswith(start)]


@click.group()
@click.option("--file", type=click.Path(path_type=Path), default="timelog.json")
@click.pass_context
def main(context: click.Context, file: Path) -> None:
    """Record where the hours went."""
    context.obj = file


@main.command()
@click.argument("project", shell_complete=projects)
@click.argument("duration", type=durations.parse)
@click.option("--day", type=DAY)
@click.option("--note", default="")
@click.pass_obj
def add(
    file: Path, project: str, duration: int, day: datetime | None, note: str
) -> None:
    """Record some work."""
    entry = store.add(file, iso(day) or str(date.today()), project, duration, note)
    click.echo(f"added {entry.id}")


@main.command()
@click.option("--since", type=DAY)
@click.option("--until", type=DAY)
@click.pass_obj
def report(file: Path, since: datetime | None, until: datetime | None) -> None:
    """Print the time by project."""
    entries = summary.between(store.load(file), iso(since), iso(until))
    for project, minutes in summary.totals(entries).items():
        click.echo(f"{project} {durations.show(minutes)}")


@main.command()
@click.pass_obj
def check(file: Path) -> None:
    """List the entries that look as if they were made twice."""
    for entry in summary.duplicates(store.load(file)):
        click.echo(f"{entry.id} repeats an earlier entry")
