description: |
  Fix `show` in timelog/durations.py: the report prints 65 minutes as `1:5`, which should be `1:05`.
repo: ../timelog
level: 1
kind: bug
files_expected: [timelog/durations.py]
success_criteria:
  - Minutes always have two digits, and hours as many as they need.
setup: |
  diff --git a/timelog/durations.py b/timelog/durations.py
  --- a/timelog/durations.py
  +++ b/timelog/durations.py
  @@ -19,4 +19,4 @@ def parse(text: str) -> int:

   def show(minutes: int) -> str:
       hours, rest = divmod(minutes, 60)
  -    return f"{hours}:{rest:02}"
  +    return f"{hours}:{rest}"
hidden_tests:
  tests/test_hidden.py: |
    import pytest

    from timelog.durations import show


    @pytest.mark.parametrize(
        ("minutes", "text"), [(0, "0:00"), (65, "1:05"), (120, "2:00"), (6059, "100:59")]
    )
    def test_show(minutes, text):
        assert show(minutes) == text
reference: |
  diff --git a/timelog/durations.py b/timelog/durations.py
  --- a/timelog/durations.py
  +++ b/timelog/durations.py
  @@ -19,4 +19,4 @@ def parse(text: str) -> int:

   def show(minutes: int) -> str:
       hours, rest = divmod(minutes, 60)
  -    return f"{hours}:{rest}"
  +    return f"{hours}:{rest:02}"
