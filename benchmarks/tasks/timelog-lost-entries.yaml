description: |
  When several `timelog add` commands run at once, entries get lost or share an id, and a `report` at that
  moment sometimes crashes on a half-written file. Fix both.
repo: ../timelog
level: 3
kind: race-condition
files_expected: [timelog/store.py]
success_criteria:
  - Every entry is kept, with an id of its own, however many processes call `store.add`.
  - A reader never sees a partial file.
hidden_tests:
  tests/test_hidden.py: |
    import json
    import multiprocessing
    import time

    from timelog import store


    def write(file):
        encode = json.JSONEncoder.iterencode

        def slowly(*args, **options):
            time.sleep(0.005)
            return encode(*args, **options)

        json.JSONEncoder.iterencode = slowly
        for _ in range(8):
            store.add(file, "2024-01-01", "a", 1, "x" * 20_000)


    def test_writers_and_a_reader_at_once(file):
        forking = multiprocessing.get_context("fork")
        writers = [forking.Process(target=write, args=[file]) for _ in range(5)]
        for writer in writers:
            writer.start()
        counts = []
        while any(writer.is_alive() for writer in writers):
            counts.append(len(store.load(file)))
        assert [writer.exitcode for writer in writers] == [0] * 5
        assert counts == sorted(counts)
        assert sorted(entry.id for entry in store.load(file)) == list(range(1, 41))
reference: |
  diff --git a/timelog/store.py b/timelog/store.py
  --- a/timelog/store.py
  +++ b/timelog/store.py
  @@ -1,5 +1,6 @@
   """The log file."""

  +import fcntl
   import json
   from dataclasses import asdict, dataclass
   from pathlib import Path
  @@ -21,12 +22,17 @@ def load(path: Path) -> list[Entry]:


   def save(path: Path, entries: list[Entry]) -> None:
  -    path.write_text(json.dumps({"entries": [asdict(entry) for entry in entries]}))
  +    draft = path.with_name(f"{path.name}.new")
  +    draft.write_text(json.dumps({"entries": [asdict(entry) for entry in entries]}))
  +    draft.replace(path)


   def add(path: Path, day: str, project: str, minutes: int, note: str = "") -> Entry:
  -    entries = load(path)
  -    last = max((entry.id for entry in entries), default=0)
  -    entry = Entry(last + 1, day, project, minutes, note)
  -    save(path, [*entries, entry])
  +    # The log itself is replaced by each save, so it cannot carry the lock.
  +    with path.with_name(f"{path.name}.lock").open("w") as lock:
  +        fcntl.flock(lock, fcntl.LOCK_EX)
  +        entries = load(path)
  +        last = max((entry.id for entry in entries), default=0)
  +        entry = Entry(last + 1, day, project, minutes, note)
  +        save(path, [*entries, entry])
       return entry
