description: |
  One bad row in the export stops the whole pipeline. Make `read_orders` leave out each row whose date, quantity
  or unit price is empty or cannot be read, and go on.
repo: ../sales
level: 2
kind: error-handling
files_expected: [sales/load.py]
success_criteria:
  - Each such row gets one warning on the logger `sales.load`, which starts with `line N`. The header is line 1.
  - An export that lacks columns raises a ValueError that names them all.
hidden_tests:
  tests/test_hidden.py: |
    import pytest

    from sales.clean import clean
    from sales.load import read_orders


    def test_bad_rows_are_logged_and_left_out(export, caplog):
        source = export(
            "1,2024-01-05,c1,NA,pen,2,1.50",
            "2,2024-13-01,c1,EU,pen,2,1.50",
            "3,2024-01-05,c1,EU,pen,two,x",
            "4,2024-01-05,c1,EU,pen,2,",
            "5,2024-01-06,c1,,pen,1,4.00",
        )
        orders = clean(read_orders(source))
        assert orders[["region", "revenue"]].values.tolist() == [
            ["NA", 3.0],
            ["UNKNOWN", 4.0],
        ]
        logged = [(it.name, it.levelname, it.getMessage()[:6]) for it in caplog.records]
        assert logged == [("sales.load", "WARNING", f"line {n}") for n in (3, 4, 5)]


    def test_a_good_export_logs_nothing(source, caplog):
        assert len(read_orders(source)) == 4 and not caplog.records


    def test_missing_columns_are_named(tmp_path):
        (tmp_path / "x.csv").write_text("order_id,customer,product,quantity,unit_price\n")
        with pytest.raises(ValueError) as caught:
            read_orders(tmp_path / "x.csv")
        assert "date" in str(caught.value) and "region" in str(caught.value)
reference: |
  diff --git a/sales/load.py b/sales/load.py
  --- a/sales/load.py
  +++ b/sales/load.py
  @@ -1,14 +1,24 @@
   """Reads the export."""

  +import logging
   from pathlib import Path

   import pandas as pd

   COLUMNS = "order_id date customer region product quantity unit_price".split()
  +log = logging.getLogger(__name__)


   def read_orders(path: Path) -> pd.DataFrame:
       # "NA" is North America, and not a missing value.
       orders = pd.read_csv(path, keep_default_na=False, na_values=[""])
  -    orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d")
  -    return orders[COLUMNS]
  +    if missing := [name for name in COLUMNS if name not in orders]:
  +        raise ValueError(f"{path} lacks the columns {', '.join(missing)}")
  +    orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d", errors="coerce")
  +    for name in ("quantity", "unit_price"):
  +        orders[name] = pd.to_numeric(orders[name], errors="coerce")
  +    unread = orders[["date", "quantity", "unit_price"]].isna()
  +    bad = unread.any(axis="columns")
  +    for at, row in unread[bad].iterrows():
  +        log.warning("line %d is left out: bad %s", at + 2, ", ".join(row.index[row]))
  +    return orders.loc[~bad, COLUMNS]
