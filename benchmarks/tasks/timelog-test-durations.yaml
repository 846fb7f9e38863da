description: |
  Write unit tests for `parse` in timelog/durations.py, in tests/test_durations.py. Do not change the function.
repo: ../timelog
level: 1
kind: unit-test
files_expected: [tests/test_durations.py]
success_criteria:
  - The tests pass.
  - They would fail if the function broke any promise of its docstring.
planted_bugs:
  - |
    diff --git a/timelog/durations.py b/timelog/durations.py
    --- a/timelog/durations.py
    +++ b/timelog/durations.py
    @@ -8,7 +8,7 @@ def parse(text: str) -> int:

         Anything else is a ValueError, and so is a duration of zero.
         """
    -    match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?", text.lower())
    +    match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?", text)
         if not match:
             raise ValueError(f"{text!r} is not a duration such as 1h30m")
         minutes = int(match[1] or 0) * 60 + int(match[2] or 0)
  - |
    diff --git a/timelog/durations.py b/timelog/durations.py
    --- a/timelog/durations.py
    +++ b/timelog/durations.py
    @@ -8,7 +8,7 @@ def parse(text: str) -> int:

         Anything else is a ValueError, and so is a duration of zero.
         """
    -    match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?", text.lower())
    +    match = re.match(r"(?:(\d+)h)?(?:(\d+)m)?", text.lower())
         if not match:
             raise ValueError(f"{text!r} is not a duration such as 1h30m")
         minutes = int(match[1] or 0) * 60 + int(match[2] or 0)
  - |+
    diff --git a/timelog/durations.py b/timelog/durations.py
    --- a/timelog/durations.py
    +++ b/timelog/durations.py
    @@ -12,7 +12,7 @@ def parse(text: str) -> int:
         if not match:
             raise ValueError(f"{text!r} is not a duration such as 1h30m")
         minutes = int(match[1] or 0) * 60 + int(match[2] or 0)
    -    if minutes == 0:
    +    if minutes < 0:
             raise ValueError("a duration must be longer than zero")
         return minutes

  - |
    diff --git a/timelog/durations.py b/timelog/durations.py
    --- a/timelog/durations.py
    +++ b/timelog/durations.py
    @@ -11,7 +11,7 @@ def parse(text: str) -> int:
         match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?", text.lower())
         if not match:
             raise ValueError(f"{text!r} is not a duration such as 1h30m")
    -    minutes = int(match[1] or 0) * 60 + int(match[2] or 0)
    +    minutes = int(match[1] or 0) * 60 or int(match[2] or 0)
         if minutes == 0:
             raise ValueError("a duration must be longer than zero")
         return minutes
reference: |
  diff --git a/tests/test_durations.py b/tests/test_durations.py
  new file mode 100644
  --- /dev/null
  +++ b/tests/test_durations.py
  @@ -0,0 +1,16 @@
  +import pytest
  +
  +from timelog.durations import parse
  +
  +
  +@pytest.mark.parametrize(
  +    ("text", "minutes"), [("2h", 120), ("45m", 45), ("1h30m", 90), ("1H5M", 65)]
  +)
  +def test_durations_are_read(text, minutes):
  +    assert parse(text) == minutes
  +
  +
  +@pytest.mark.parametrize("text", ["", "0m", "90", "1h30", "30m1h", "-1h"])
  +def test_anything_else_is_refused(text):
  +    with pytest.raises(ValueError):
  +        parse(text)
