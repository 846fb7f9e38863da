description: |
  Every command ends in a traceback if the log file is damaged: when it is not JSON, not UTF-8, or not of the
  expected shape. Make them exit with status 1 and the message `PATH is damaged` instead.
repo: ../timelog
level: 2
kind: error-handling
files_expected: [timelog/store.py]
success_criteria:
  - The file is left as it is.
  - The underlying exception is logged, with its traceback, at level DEBUG on the logger `timelog.store`.
hidden_tests:
  tests/test_hidden.py: |
    import logging

    import pytest

    DAMAGE = [
        b"{",
        b"\xff\xfe\xfd",
        b"[]",
        b"{}",
        b'{"entries": [{"id": 1}]}',
        b'{"entries": 3}',
    ]


    @pytest.mark.parametrize("content", DAMAGE)
    @pytest.mark.parametrize("words", [["report"], ["check"], ["add", "a", "1h"]])
    def test_damage_is_reported(run, file, caplog, content, words):
        file.write_bytes(content)
        with caplog.at_level(logging.DEBUG, "timelog.store"):
            result = run(*words)
        assert isinstance(result.exception, SystemExit) and result.exit_code == 1
        assert f"{file} is damaged" in result.output
        assert file.read_bytes() == content
        assert any(
            it.name == "timelog.store" and it.levelname == "DEBUG" and it.exc_info
            for it in caplog.records
        )
reference: |
  diff --git a/timelog/store.py b/timelog/store.py
  --- a/timelog/store.py
  +++ b/timelog/store.py
  @@ -1,9 +1,14 @@
   """The log file."""

   import json
  +import logging
   from dataclasses import asdict, dataclass
   from pathlib import Path

  +import click
  +
  +log = logging.getLogger(__name__)
  +

   @dataclass(frozen=True)
   class Entry:
  @@ -17,7 +22,11 @@ class Entry:
   def load(path: Path) -> list[Entry]:
       if not path.exists():
           return []
  -    return [Entry(**fields) for fields in json.loads(path.read_text())["entries"]]
  +    try:
  +        return [Entry(**fields) for fields in json.loads(path.read_text())["entries"]]
  +    except (ValueError, KeyError, TypeError) as error:
  +        log.debug("cannot read %s", path, exc_info=True)
  +        raise click.ClickException(f"{path} is damaged") from error


   def save(path: Path, entries: list[Entry]) -> None:
