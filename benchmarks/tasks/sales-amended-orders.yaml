description: |
  Fix `clean` in sales/clean.py: when an order is in the export twice, the reports count the first row, and not
  the later one that amends it.
repo: ../sales
level: 1
kind: bug
files_expected: [sales/clean.py]
success_criteria:
  - The last row of an order counts.
  - An order that is amended to a quantity of 0 is dropped.
setup: |
  diff --git a/sales/clean.py b/sales/clean.py
  --- a/sales/clean.py
  +++ b/sales/clean.py
  @@ -5,7 +5,7 @@ import pandas as pd

   def clean(orders: pd.DataFrame) -> pd.DataFrame:
       """One row an order, with its revenue. An amended order is exported again, later."""
  -    orders = orders.drop_duplicates("order_id", keep="last")
  +    orders = orders.drop_duplicates("order_id")
       orders = orders[orders["quantity"] > 0]
       return orders.assign(
           region=orders["region"].fillna("unknown").str.strip().str.upper(),
hidden_tests:
  tests/test_hidden.py: |
    from sales.clean import clean
    from sales.load import read_orders


    def test_the_last_row_counts(export):
        source = export(
            "1,2024-01-05,c1,EU,pen,2,1.00",
            "2,2024-01-05,c1,EU,ink,1,4.00",
            "1,2024-01-05,c1,EU,pen,5,1.00",
            "2,2024-01-05,c1,EU,ink,0,4.00",
        )
        assert clean(read_orders(source))[["order_id", "revenue"]].values.tolist() == [
            [1, 5.0]
        ]
reference: |
  diff --git a/sales/clean.py b/sales/clean.py
  --- a/sales/clean.py
  +++ b/sales/clean.py
  @@ -5,7 +5,7 @@ import pandas as pd

   def clean(orders: pd.DataFrame) -> pd.DataFrame:
       """One row an order, with its revenue. An amended order is exported again, later."""
  -    orders = orders.drop_duplicates("order_id")
  +    orders = orders.drop_duplicates("order_id", keep="last")
       orders = orders[orders["quantity"] > 0]
       return orders.assign(
           region=orders["region"].fillna("unknown").str.strip().str.upper(),
