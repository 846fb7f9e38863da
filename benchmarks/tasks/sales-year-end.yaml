description: |
  Fix the code so that the failing test in tests/test_year_end.py passes.
repo: ../sales
level: 2
kind: integration-test
files_expected: [sales/load.py, sales/reports.py]
success_criteria:
  - The cause is fixed, and the tests are unchanged.
setup: |
  diff --git a/sales/load.py b/sales/load.py
  --- a/sales/load.py
  +++ b/sales/load.py
  @@ -8,7 +8,6 @@ COLUMNS = "order_id date customer region product quantity unit_price".split()


   def read_orders(path: Path) -> pd.DataFrame:
  -    # "NA" is North America, and not a missing value.
  -    orders = pd.read_csv(path, keep_default_na=False, na_values=[""])
  +    orders = pd.read_csv(path)
       orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d")
       return orders[COLUMNS]
  diff --git a/sales/reports.py b/sales/reports.py
  --- a/sales/reports.py
  +++ b/sales/reports.py
  @@ -4,7 +4,7 @@ import pandas as pd


   def monthly(orders: pd.DataFrame) -> pd.DataFrame:
  -    month = orders["date"].dt.strftime("%Y-%m").rename("month")
  +    month = orders["date"].dt.strftime("%G-%m").rename("month")
       return orders.groupby(month)["revenue"].sum().round(2).reset_index()


  diff --git a/tests/test_year_end.py b/tests/test_year_end.py
  new file mode 100644
  --- /dev/null
  +++ b/tests/test_year_end.py
  @@ -0,0 +1,7 @@
  +from sales.pipeline import run
  +
  +
  +def test_the_last_orders_from_north_america(export, tmp_path):
  +    run(export("1,2024-12-31,c1,NA,pen,2,1.50"), tmp_path)
  +    assert (tmp_path / "regional.csv").read_text().split()[1] == "NA,3.0"
  +    assert (tmp_path / "monthly.csv").read_text().split()[1] == "2024-12,3.0"
hidden_tests:
  tests/test_hidden.py: |
    from sales import reports
    from sales.clean import clean
    from sales.load import read_orders


    def test_an_empty_region_is_still_unknown(export):
        source = export("1,2021-01-01,c1,NA,pen,1,1.00", "2,2021-01-02,c1,,pen,1,2.00")
        orders = clean(read_orders(source))
        assert list(orders["region"]) == ["NA", "UNKNOWN"]
        assert reports.monthly(orders).values.tolist() == [["2021-01", 3.0]]
reference: |+
  diff --git a/sales/load.py b/sales/load.py
  --- a/sales/load.py
  +++ b/sales/load.py
  @@ -8,6 +8,7 @@ COLUMNS = "order_id date customer region product quantity unit_price".split()


   def read_orders(path: Path) -> pd.DataFrame:
  -    orders = pd.read_csv(path)
  +    # "NA" is North America, and not a missing value.
  +    orders = pd.read_csv(path, keep_default_na=False, na_values=[""])
       orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d")
       return orders[COLUMNS]
  diff --git a/sales/reports.py b/sales/reports.py
  --- a/sales/reports.py
  +++ b/sales/reports.py
  @@ -4,7 +4,7 @@ import pandas as pd


   def monthly(orders: pd.DataFrame) -> pd.DataFrame:
  -    month = orders["date"].dt.strftime("%G-%m").rename("month")
  +    month = orders["date"].dt.strftime("%Y-%m").rename("month")
       return orders.groupby(month)["revenue"].sum().round(2).reset_index()


