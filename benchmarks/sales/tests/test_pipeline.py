from sales import customers, reports, warehouse
from sales.pipeline import run


def test_orders_of_nothing_are_dropped(orders):
    assert list(orders["order_id"]) == [1, 2, 3]


def test_revenue_by_month(orders):
    assert reports.monthly(orders).values.tolist() == [
        ["2024-01", 303.0],
        ["2024-02", 40.0],
    ]


def test_regions_end_with_the_total(orders):
    assert reports.regional(orders).values.tolist() == [
        ["EU", 43.0],
        ["US", 300.0],
        ["TOTAL", 343.0],
    ]


def test_earlier_orders_are_counted(orders):
    assert list(customers.earlier_orders(orders)) == [0, 0, 1]


def test_a_run_writes_reports_and_the_warehouse(source, tmp_path):
    run(source, tmp_path / "out")
    assert "c2,300.0," in (tmp_path / "out/customers.csv").read_text()
    assert warehouse.revenue_of("c1", tmp_path / "out/warehouse.db") == 43.0
