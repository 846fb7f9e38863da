description: |
  Update the project from pandas 1 to pandas 2, which is already installed. Require `pandas>=2.2,<3` in
  requirements.txt, and replace what pandas 2 has removed.
repo: ../sales
level: 1
kind: dependency
files_expected: [requirements.txt, sales/load.py, sales/reports.py]
success_criteria:
  - The tests pass with pandas 2, and the reports stay the same.
setup: |
  diff --git a/requirements.txt b/requirements.txt
  --- a/requirements.txt
  +++ b/requirements.txt
  @@ -1 +1 @@
  -pandas>=2.2,<3
  +pandas>=1.3,<2
  diff --git a/sales/load.py b/sales/load.py
  --- a/sales/load.py
  +++ b/sales/load.py
  @@ -9,6 +9,6 @@ COLUMNS = "order_id date customer region product quantity unit_price".split()

   def read_orders(path: Path) -> pd.DataFrame:
       # "NA" is North America, and not a missing value.
  -    orders = pd.read_csv(path, keep_default_na=False, na_values=[""])
  +    orders = pd.read_csv(path, keep_default_na=False, na_values=[""], squeeze=False)
       orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d")
       return orders[COLUMNS]
  diff --git a/sales/reports.py b/sales/reports.py
  --- a/sales/reports.py
  +++ b/sales/reports.py
  @@ -12,4 +12,4 @@ def regional(orders: pd.DataFrame) -> pd.DataFrame:
       """Ends with a row for the total."""
       regions = orders.groupby("region")["revenue"].sum().round(2).reset_index()
       total = {"region": "TOTAL", "revenue": round(orders["revenue"].sum(), 2)}
  -    return pd.concat([regions, pd.DataFrame([total])], ignore_index=True)
  +    return regions.append(total, ignore_index=True)
hidden_tests:
  tests/test_hidden.py: |
    from pathlib import Path

    from sales import reports


    def test_the_requirement():
        assert Path("requirements.txt").read_text().split() == ["pandas>=2.2,<3"]


    def test_the_total_is_a_row_like_the_others(orders):
        report = reports.regional(orders)
        assert list(report.index) == [0, 1, 2]
        assert report.iloc[-1].to_dict() == {"region": "TOTAL", "revenue": 343.0}
reference: |
  diff --git a/requirements.txt b/requirements.txt
  --- a/requirements.txt
  +++ b/requirements.txt
  @@ -1 +1 @@
  -pandas>=1.3,<2
  +pandas>=2.2,<3
  diff --git a/sales/load.py b/sales/load.py
  --- a/sales/load.py
  +++ b/sales/load.py
  @@ -9,6 +9,6 @@ COLUMNS = "order_id date customer region product quantity unit_price".split()

   def read_orders(path: Path) -> pd.DataFrame:
       # "NA" is North America, and not a missing value.
  -    orders = pd.read_csv(path, keep_default_na=False, na_values=[""], squeeze=False)
  +    orders = pd.read_csv(path, keep_default_na=False, na_values=[""])
       orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d")
       return orders[COLUMNS]
  diff --git a/sales/reports.py b/sales/reports.py
  --- a/sales/reports.py
  +++ b/sales/reports.py
  @@ -12,4 +12,4 @@ def regional(orders: pd.DataFrame) -> pd.DataFrame:
       """Ends with a row for the total."""
       regions = orders.groupby("region")["revenue"].sum().round(2).reset_index()
       total = {"region": "TOTAL", "revenue": round(orders["revenue"].sum(), 2)}
  -    return regions.append(total, ignore_index=True)
  +    return pd.concat([regions, pd.DataFrame([total])], ignore_index=True)
