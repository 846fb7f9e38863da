description: |
  `timelog check` takes minutes on a large log. Make `duplicates` in timelog/summary.py faster.
repo: ../timelog
level: 2
kind: performance
files_expected: [timelog/summary.py]
success_criteria:
  - 100,000 entries take well under two seconds.
  - The result stays the same.
hidden_tests:
  tests/test_hidden.py: |
    import signal
    from contextlib import contextmanager

    from timelog.store import Entry
    from timelog.summary import duplicates


    @contextmanager
    def cpu_seconds(most):
        """Time on the processor, which a busy machine does not stretch."""

        def stop(*_):
            raise TimeoutError(f"it took over {most} s")

        signal.signal(signal.SIGVTALRM, stop)
        signal.setitimer(signal.ITIMER_VIRTUAL, most)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


    def test_every_repeat_is_listed_in_order():
        rows = [
            ("d", "a", 1),
            ("d", "b", 1),
            ("d", "a", 2),
            ("d", "b", 1),
            ("e", "a", 1),
            ("d", "a", 1),
            ("d", "b", 1),
        ]
        entries = [Entry(at, *row, note=str(at)) for at, row in enumerate(rows)]
        assert [entry.id for entry in duplicates(entries)] == [3, 5, 6]


    def test_a_large_log():
        entries = [Entry(at, "2024-01-01", "a", at % 99_999) for at in range(100_000)]
        with cpu_seconds(2):
            assert duplicates(entries) == entries[-1:]
reference: |
  diff --git a/timelog/summary.py b/timelog/summary.py
  --- a/timelog/summary.py
  +++ b/timelog/summary.py
  @@ -25,11 +25,10 @@ def totals(entries: list[Entry]) -> dict[str, int]:

   def duplicates(entries: list[Entry]) -> list[Entry]:
       """Those with the day, project and minutes of an earlier one, in their order."""
  -    found = []
  -    for at, entry in enumerate(entries):
  -        for earlier in entries[:at]:
  -            if (earlier.day, earlier.project) == (entry.day, entry.project):
  -                if earlier.minutes == entry.minutes:
  -                    found.append(entry)
  -                    break
  +    found, seen = [], set()
  +    for entry in entries:
  +        key = (entry.day, entry.project, entry.minutes)
  +        if key in seen:
  +            found.append(entry)
  +        seen.add(key)
       return found
