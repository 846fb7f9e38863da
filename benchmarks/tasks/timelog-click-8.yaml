description: |
  Update the project from Click 7 to Click 8, which is already installed. Require `click>=8.1,<9` in
  requirements.txt, and replace what Click 8 has removed.
repo: ../timelog
level: 1
kind: dependency
files_expected: [requirements.txt, timelog/cli.py]
success_criteria:
  - The tests pass with Click 8.
  - The shell still completes a project's name.
setup: |
  diff --git a/requirements.txt b/requirements.txt
  --- a/requirements.txt
  +++ b/requirements.txt
  @@ -1 +1 @@
  -click>=8.1,<9
  +click>=7,<8
  diff --git a/timelog/cli.py b/timelog/cli.py
  --- a/timelog/cli.py
  +++ b/timelog/cli.py
  @@ -14,7 +14,7 @@ def iso(moment: datetime | None) -> str | None:
       return moment.date().isoformat() if moment else None


  -def projects(context: click.Context, _option: click.Parameter, start: str) -> list[str]:
  +def projects(context: click.Context, _words: list[str], start: str) -> list[str]:
       entries = store.load(context.find_root().params["file"])
       return [name for name in summary.totals(entries) if name.startswith(start)]

  @@ -28,7 +28,7 @@ def main(context: click.Context, file: Path) -> None:


   @main.command()
  -@click.argument("project", shell_complete=projects)
  +@click.argument("project", autocompletion=projects)
   @click.argument("duration", type=durations.parse)
   @click.option("--day", type=DAY)
   @click.option("--note", default="")
hidden_tests:
  tests/test_hidden.py: |
    from pathlib import Path

    from click.shell_completion import ShellComplete

    from timelog.cli import main


    def test_the_requirement():
        assert Path("requirements.txt").read_text().lower().split() == ["click>=8.1,<9"]


    def test_projects_are_completed(run, file):
        for project in ("site", "app"):
            run("add", project, "1h")
        shell = ShellComplete(main, {}, "timelog", "_TIMELOG_COMPLETE")
        found = shell.get_completions(["--file", str(file), "add"], "s")
        assert [item.value for item in found] == ["site"]
reference: |
  diff --git a/requirements.txt b/requirements.txt
  --- a/requirements.txt
  +++ b/requirements.txt
  @@ -1 +1 @@
  -click>=7,<8
  +click>=8.1,<9
  diff --git a/timelog/cli.py b/timelog/cli.py
  --- a/timelog/cli.py
  +++ b/timelog/cli.py
  @@ -14,7 +14,7 @@ def iso(moment: datetime | None) -> str | None:
       return moment.date().isoformat() if moment else None


  -def projects(context: click.Context, _words: list[str], start: str) -> list[str]:
  +def projects(context: click.Context, _option: click.Parameter, start: str) -> list[str]:
       entries = store.load(context.find_root().params["file"])
       return [name for name in summary.totals(entries) if name.startswith(start)]

  @@ -28,7 +28,7 @@ def main(context: click.Context, file: Path) -> None:


   @main.command()
  -@click.argument("project", autocompletion=projects)
  +@click.argument("project", shell_complete=projects)
   @click.argument("duration", type=durations.parse)
   @click.option("--day", type=DAY)
   @click.option("--note", default="")
