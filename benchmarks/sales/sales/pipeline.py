"""The whole job."""

from pathlib import Path

from sales import customers, reports, warehouse
from sales.clean import clean
from sales.load import read_orders

REPORTS = {
    "monthly": reports.monthly,
    "regional": reports.regional,
    "customers": customers.summary,
}


def run(source: Path, folder: Path) -> None:
    orders = clean(read_orders(source))
    folder.mkdir(parents=True, exist_ok=True)
    for name, report in REPORTS.items():
        report(orders).to_csv(folder / f"{name}.csv", index=False)
    warehouse.store(orders, folder / "warehouse.db")
