description: |
  Fix `late_fee` in library/fees.py: a member who returns a book early is charged a negative fee.
repo: ../library
level: 1
kind: bug
files_expected: [library/fees.py]
success_criteria:
  - A return on or before the due day costs nothing.
  - Late returns cost what they did.
setup: |
  diff --git a/library/fees.py b/library/fees.py
  --- a/library/fees.py
  +++ b/library/fees.py
  @@ -8,5 +8,5 @@ MOST_CENTS = 1000

   def late_fee(due: date, returned: date) -> int:
       """In cents. A book may still be returned on the day that it is due."""
  -    days_late = max((returned - due).days, 0)
  +    days_late = (returned - due).days
       return min(days_late * CENTS_A_DAY, MOST_CENTS)
hidden_tests:
  tests/test_hidden.py: |
    from datetime import date, timedelta

    import pytest

    from library.fees import late_fee


    @pytest.mark.parametrize(
        ("days", "fee"), [(-30, 0), (-1, 0), (0, 0), (1, 25), (40, 1000), (99, 1000)]
    )
    def test_fees(days, fee):
        due = date(2024, 3, 1)
        assert late_fee(due, due + timedelta(days)) == fee
reference: |
  diff --git a/library/fees.py b/library/fees.py
  --- a/library/fees.py
  +++ b/library/fees.py
  @@ -8,5 +8,5 @@ MOST_CENTS = 1000

   def late_fee(due: date, returned: date) -> int:
       """In cents. A book may still be returned on the day that it is due."""
  -    days_late = (returned - due).days
  +    days_late = max((returned - due).days, 0)
       return min(days_late * CENTS_A_DAY, MOST_CENTS)
