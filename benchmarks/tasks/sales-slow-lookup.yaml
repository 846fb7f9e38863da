description: |
  `warehouse.revenue_of` takes seconds for each customer, now that the warehouse has millions of orders. Make
  the database do the work.
repo: ../sales
level: 3
kind: slow-query
files_expected: [sales/warehouse.py]
success_criteria:
  - It reads only that customer's orders, through an index, also after the warehouse is stored again.
  - Any name works, and an unknown customer has 0.0.
hidden_tests:
  tests/test_hidden.py: |
    import sqlite3

    import pandas as pd

    from sales import warehouse


    def test_odd_and_unknown_names(orders, tmp_path):
        warehouse.store(orders.assign(customer=["o'x", "b", "o'x"]), tmp_path / "w.db")
        found = [warehouse.revenue_of(it, tmp_path / "w.db") for it in ("o'x", "' OR ''='")]
        assert found == [43.0, 0.0]


    def test_few_rows_are_read(orders, tmp_path, monkeypatch):
        many = pd.concat([orders[:1]] * 2000).assign(
            order_id=range(2000), customer=[f"c{n // 2}" for n in range(2000)]
        )
        for _ in range(2):
            warehouse.store(many, tmp_path / "w.db")
        steps, connect = [], sqlite3.connect

        def counted(*args, **options):
            connection = connect(*args, **options)
            connection.set_progress_handler(lambda: steps.append(1), 1)
            return connection

        monkeypatch.setattr(sqlite3, "connect", counted)
        assert warehouse.revenue_of("c7", tmp_path / "w.db") == 6.0
        assert 0 < len(steps) < 1000
reference: |
  diff --git a/sales/warehouse.py b/sales/warehouse.py
  --- a/sales/warehouse.py
  +++ b/sales/warehouse.py
  @@ -11,9 +11,11 @@ def store(orders: pd.DataFrame, path: Path) -> None:
       rows = orders.assign(date=orders["date"].dt.strftime("%Y-%m-%d"))
       with closing(sqlite3.connect(path)) as db, db:
           rows.to_sql("orders", db, if_exists="replace", index=False)
  +        db.execute("CREATE INDEX orders_by_customer ON orders (customer)")


   def revenue_of(customer: str, path: Path) -> float:
       with closing(sqlite3.connect(path)) as db:
  -        orders = pd.read_sql("SELECT * FROM orders", db)
  -    return round(float(orders[orders["customer"] == customer]["revenue"].sum()), 2)
  +        query = "SELECT total(revenue) FROM orders WHERE customer = ?"
  +        [revenue] = db.execute(query, [customer]).fetchone()
  +    return round(float(revenue), 2)
