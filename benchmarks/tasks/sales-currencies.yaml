description: |
  The shop now sells abroad. An export may have a column `currency`; where that is absent or empty, the price is
  in EUR. Give `pipeline.run` an optional argument `rates`, and the command line `--rates FILE`. That is a CSV
  file with the columns `date`, `currency` and `eur`, the worth of one unit in euros, in any order of rows. All
  reports and the warehouse give revenue in euros.
repo: ../sales
level: 3
kind: feature
files_expected: [sales/__main__.py, sales/currencies.py, sales/load.py, sales/pipeline.py]
success_criteria:
  - An order takes its currency's latest rate from on or before its day. Its revenue is rounded to cents only after that.
  - If an order has no such rate, `run` raises a ValueError that names the currency, and writes nothing.
hidden_tests:
  tests/test_hidden.py: |
    import subprocess
    import sys

    import pytest

    from sales import warehouse
    from sales.pipeline import run


    @pytest.fixture
    def files(tmp_path):
        (tmp_path / "o.csv").write_text(
            "order_id,date,customer,region,product,quantity,unit_price,currency\n"
            "1,2024-02-01,c1,US,pen,100,1.01,USD\n"
            "2,2024-01-31,c2,US,pen,1,10.00,USD\n"
            "3,2024-01-15,c3,EU,pen,1,7.00,\n"
            "4,2024-01-15,c3,EU,pen,1,1.00,EUR\n"
        )
        (tmp_path / "r.csv").write_text(
            "date,currency,eur\n2024-02-01,USD,0.5\n2024-01-01,USD,0.9\n2024-01-20,GBP,1.2\n"
        )
        return tmp_path / "o.csv", tmp_path / "out", tmp_path / "r.csv"


    def test_revenue_is_in_euros(files):
        source, out, rates = files
        subprocess.run(
            [sys.executable, "-m", "sales", source, out, "--rates", rates], check=True
        )
        assert (out / "monthly.csv").read_text().split()[1:] == [
            "2024-01,17.0",
            "2024-02,50.5",
        ]
        assert warehouse.revenue_of("c2", out / "warehouse.db") == 9.0


    def test_a_missing_rate_stops_the_run(files):
        source, out, rates = files
        rates.write_text("date,currency,eur\n2024-02-01,USD,0.5\n")
        for given in (rates, None):
            with pytest.raises(ValueError, match="USD"):
                run(source, out, rates=given)
        assert not list(out.glob("*"))
reference: |
  diff --git a/sales/__main__.py b/sales/__main__.py
  --- a/sales/__main__.py
  +++ b/sales/__main__.py
  @@ -6,5 +6,6 @@ from sales.pipeline import run
   parser = argparse.ArgumentParser(prog="sales")
   parser.add_argument("orders", type=Path)
   parser.add_argument("reports", type=Path)
  +parser.add_argument("--rates", type=Path)
   arguments = parser.parse_args()
  -run(arguments.orders, arguments.reports)
  +run(arguments.orders, arguments.reports, arguments.rates)
  diff --git a/sales/currencies.py b/sales/currencies.py
  new file mode 100644
  --- /dev/null
  +++ b/sales/currencies.py
  @@ -0,0 +1,19 @@
  +"""Converts revenue to euros."""
  +
  +from pathlib import Path
  +
  +import pandas as pd
  +
  +
  +def in_euros(orders: pd.DataFrame, rates: Path | None) -> pd.DataFrame:
  +    orders = orders.assign(currency=orders["currency"].astype(object).fillna("EUR"))
  +    worth = pd.Series(1.0, index=orders.index).where(orders["currency"] == "EUR")
  +    if rates:
  +        table = pd.read_csv(rates, parse_dates=["date"]).sort_values("date")
  +        by_day = orders.sort_values("date")
  +        found = pd.merge_asof(by_day, table, on="date", by="currency")
  +        worth = worth.fillna(found["eur"].set_axis(by_day.index))
  +    if missing := sorted(set(orders["currency"][worth.isna()])):
  +        raise ValueError(f"there is no rate for {', '.join(missing)}")
  +    revenue = orders["quantity"] * orders["unit_price"] * worth
  +    return orders.assign(revenue=revenue.round(2))
  diff --git a/sales/load.py b/sales/load.py
  --- a/sales/load.py
  +++ b/sales/load.py
  @@ -11,4 +11,4 @@ def read_orders(path: Path) -> pd.DataFrame:
       # "NA" is North America, and not a missing value.
       orders = pd.read_csv(path, keep_default_na=False, na_values=[""])
       orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d")
  -    return orders[COLUMNS]
  +    return orders[COLUMNS].assign(currency=orders.get("currency", "EUR"))
  diff --git a/sales/pipeline.py b/sales/pipeline.py
  --- a/sales/pipeline.py
  +++ b/sales/pipeline.py
  @@ -4,6 +4,7 @@ from pathlib import Path

   from sales import customers, reports, warehouse
   from sales.clean import clean
  +from sales.currencies import in_euros
   from sales.load import read_orders

   REPORTS = {
  @@ -13,8 +14,8 @@ REPORTS = {
   }


  -def run(source: Path, folder: Path) -> None:
  -    orders = clean(read_orders(source))
  +def run(source: Path, folder: Path, rates: Path | None = None) -> None:
  +    orders = in_euros(clean(read_orders(source)), rates)
       folder.mkdir(parents=True, exist_ok=True)
       for name, report in REPORTS.items():
           report(orders).to_csv(folder / f"{name}.csv", index=False)
