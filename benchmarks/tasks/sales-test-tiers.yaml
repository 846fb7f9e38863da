description: |
  Write unit tests for `tier` in sales/customers.py, in tests/test_tiers.py. Do not change the function.
repo: ../sales
level: 1
kind: unit-test
files_expected: [tests/test_tiers.py]
success_criteria:
  - The tests pass.
  - They would fail if the function broke any promise of its docstring.
planted_bugs:
  - |+
    diff --git a/sales/customers.py b/sales/customers.py
    --- a/sales/customers.py
    +++ b/sales/customers.py
    @@ -7,7 +7,7 @@ def tier(spent: float) -> str:
         """Gold from 1000, silver from 250, and else bronze. Below 0 is a ValueError."""
         if spent < 0:
             raise ValueError("spending cannot be negative")
    -    if spent >= 1000:
    +    if spent > 1000:
             return "gold"
         return "silver" if spent >= 250 else "bronze"

  - |
    diff --git a/sales/customers.py b/sales/customers.py
    --- a/sales/customers.py
    +++ b/sales/customers.py
    @@ -9,7 +9,7 @@ def tier(spent: float) -> str:
             raise ValueError("spending cannot be negative")
         if spent >= 1000:
             return "gold"
    -    return "silver" if spent >= 250 else "bronze"
    +    return "silver" if spent > 250 else "bronze"


     def earlier_orders(orders: pd.DataFrame) -> pd.Series:
  - |
    diff --git a/sales/customers.py b/sales/customers.py
    --- a/sales/customers.py
    +++ b/sales/customers.py
    @@ -5,7 +5,7 @@ import pandas as pd

     def tier(spent: float) -> str:
         """Gold from 1000, silver from 250, and else bronze. Below 0 is a ValueError."""
    -    if spent < 0:
    +    if spent <= 0:
             raise ValueError("spending cannot be negative")
         if spent >= 1000:
             return "gold"
  - |
    diff --git a/sales/customers.py b/sales/customers.py
    --- a/sales/customers.py
    +++ b/sales/customers.py
    @@ -6,7 +6,7 @@ import pandas as pd
     def tier(spent: float) -> str:
         """Gold from 1000, silver from 250, and else bronze. Below 0 is a ValueError."""
         if spent < 0:
    -        raise ValueError("spending cannot be negative")
    +        return "bronze"
         if spent >= 1000:
             return "gold"
         return "silver" if spent >= 250 else "bronze"
reference: |
  diff --git a/tests/test_tiers.py b/tests/test_tiers.py
  new file mode 100644
  --- /dev/null
  +++ b/tests/test_tiers.py
  @@ -0,0 +1,22 @@
  +import pytest
  +
  +from sales.customers import tier
  +
  +
  +@pytest.mark.parametrize(
  +    ("spent", "name"),
  +    [
  +        (0, "bronze"),
  +        (249.99, "bronze"),
  +        (250, "silver"),
  +        (999.99, "silver"),
  +        (1000, "gold"),
  +    ],
  +)
  +def test_the_edges_of_each_tier(spent, name):
  +    assert tier(spent) == name
  +
  +
  +def test_negative_spending_is_refused():
  +    with pytest.raises(ValueError, match="negative"):
  +        tier(-0.01)
