"""Keeps the cleaned orders in SQLite, for other teams to query."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd


def store(orders: pd.DataFrame, path: Path) -> None:
    rows = orders.assign(date=orders["date"].dt.strftime("%Y-%m-%d"))
    with closing(sqlite3.connect(path)) as db, db:
        rows.to_sql("orders", db, if_exists="replace", index=False)


def revenue_of(customer: str, path: Path) -> float:
    with closing(sqlite3.connect(path)) as db:
        orders = pd.read_sql("SELECT * FROM orders", db)
    return round(float(orders[orders["customer"] == customer]["revenue"].sum()), 2)
