description: |
  `earlier_orders` in sales/customers.py takes minutes on a year's orders. Make it faster.
repo: ../sales
level: 2
kind: performance
files_expected: [sales/customers.py]
success_criteria:
  - 100,000 orders take well under two seconds.
  - The result stays the same, with its index and its type.
hidden_tests:
  tests/test_hidden.py: |
    import signal
    from contextlib import contextmanager

    import pandas as pd

    from sales.customers import earlier_orders


    @contextmanager
    def cpu_seconds(most):
        """Time on the processor, which a busy machine does not stretch."""

        def stop(*_):
            raise TimeoutError(f"it took over {most} s")

        signal.signal(signal.SIGVTALRM, stop)
        signal.setitimer(signal.ITIMER_VIRTUAL, most)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


    def test_orders_of_one_day_do_not_count_each_other():
        days = pd.to_datetime([f"2024-01-0{day}" for day in (3, 1, 3, 2, 4, 1)])
        orders = pd.DataFrame(
            {"customer": list("aaabaa"), "date": days}, index=[9, 3, 7, 1, 0, 4]
        )
        counts = earlier_orders(orders)
        assert list(counts.items()) == [(9, 2), (3, 0), (7, 2), (1, 0), (0, 4), (4, 0)]
        assert counts.dtype == "int64"


    def test_a_year_of_orders():
        numbers = pd.Series(range(100_000))
        orders = pd.DataFrame(
            {"customer": numbers % 500, "date": pd.to_datetime(numbers // 500, unit="D")}
        )
        with cpu_seconds(2):
            counts = earlier_orders(orders)
        assert list(counts) == list(numbers // 500)
reference: |
  diff --git a/sales/customers.py b/sales/customers.py
  --- a/sales/customers.py
  +++ b/sales/customers.py
  @@ -14,11 +14,8 @@ def tier(spent: float) -> str:

   def earlier_orders(orders: pd.DataFrame) -> pd.Series:
       """For each order, how many its customer placed on earlier days."""
  -    counts = []
  -    for _, order in orders.iterrows():
  -        same = orders[orders["customer"] == order["customer"]]
  -        counts.append(int((same["date"] < order["date"]).sum()))
  -    return pd.Series(counts, index=orders.index, dtype="int64")
  +    rank = orders.groupby("customer")["date"].rank(method="min")
  +    return (rank.fillna(1) - 1).astype("int64").rename(None)


   def summary(orders: pd.DataFrame) -> pd.DataFrame:
