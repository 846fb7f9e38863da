description: |
  Fix `between` in timelog/summary.py: `report --until 2024-03-01` leaves out the work of 1 March.
repo: ../timelog
level: 1
kind: bug
files_expected: [timelog/summary.py]
success_criteria:
  - Both `--since` and `--until` include their day.
setup: |+
  diff --git a/timelog/summary.py b/timelog/summary.py
  --- a/timelog/summary.py
  +++ b/timelog/summary.py
  @@ -11,7 +11,7 @@ def between(entries: list[Entry], since: str | None, until: str | None) -> list[
           entry
           for entry in entries
           if (since is None or entry.day >= since)
  -        and (until is None or entry.day <= until)
  +        and (until is None or entry.day < until)
       ]


hidden_tests:
  tests/test_hidden.py: |
    def test_a_range_of_one_day(run):
        for day in "123":
            run("add", f"p{day}", "1h", "--day", f"2024-03-0{day}")
        assert (
            run("report", "--since", "2024-03-02", "--until", "2024-03-02").output
            == "p2 1:00\n"
        )
reference: |+
  diff --git a/timelog/summary.py b/timelog/summary.py
  --- a/timelog/summary.py
  +++ b/timelog/summary.py
  @@ -11,7 +11,7 @@ def between(entries: list[Entry], since: str | None, until: str | None) -> list[
           entry
           for entry in entries
           if (since is None or entry.day >= since)
  -        and (until is None or entry.day < until)
  +        and (until is None or entry.day <= until)
       ]


