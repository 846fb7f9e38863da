description: |
  The shop now exports only what is new, but `warehouse.store` throws away all that it held. Make it add to the
  warehouse. An order that is already there is replaced by its new row.
repo: ../sales
level: 2
kind: business-logic
files_expected: [sales/warehouse.py]
success_criteria:
  - The database itself refuses two rows with one `order_id`.
  - A warehouse that the old code wrote keeps its orders.
hidden_tests:
  tests/test_hidden.py: |
    import sqlite3

    import pytest

    from sales import warehouse


    def revenues(path):
        query = "SELECT order_id, revenue FROM orders ORDER BY 1"
        return sqlite3.connect(path).execute(query).fetchall()


    @pytest.mark.parametrize("is_old", [False, True])
    def test_orders_are_added_or_replaced(orders, tmp_path, is_old):
        path = tmp_path / "w.db"
        if is_old:
            orders[:2].astype({"date": str}).to_sql(
                "orders", sqlite3.connect(path), index=False
            )
        else:
            warehouse.store(orders[:2], path)
        for _ in range(2):
            warehouse.store(orders[1:].assign(revenue=7.0), path)
        assert revenues(path) == [(1, 3.0), (2, 7.0), (3, 7.0)]
        with pytest.raises(sqlite3.IntegrityError):
            sqlite3.connect(path).execute("UPDATE orders SET order_id = 1")
reference: |
  diff --git a/sales/warehouse.py b/sales/warehouse.py
  --- a/sales/warehouse.py
  +++ b/sales/warehouse.py
  @@ -10,7 +10,12 @@ import pandas as pd
   def store(orders: pd.DataFrame, path: Path) -> None:
       rows = orders.assign(date=orders["date"].dt.strftime("%Y-%m-%d"))
       with closing(sqlite3.connect(path)) as db, db:
  -        rows.to_sql("orders", db, if_exists="replace", index=False)
  +        rows[:0].to_sql("orders", db, if_exists="append", index=False)
  +        db.execute("CREATE UNIQUE INDEX IF NOT EXISTS order_ids ON orders (order_id)")
  +        db.executemany(
  +            "DELETE FROM orders WHERE order_id = ?", zip(rows["order_id"], strict=True)
  +        )
  +        rows.to_sql("orders", db, if_exists="append", index=False)


   def revenue_of(customer: str, path: Path) -> float:
