"""Reads the export."""

from pathlib import Path

import pandas as pd

COLUMNS = "order_id date customer region product quantity unit_price".split()


def read_orders(path: Path) -> pd.DataFrame:
    # "NA" is North America, and not a missing value.
    orders = pd.read_csv(path, keep_default_na=False, na_values=[""])
    orders["date"] = pd.to_datetime(orders["date"], format="%Y-%m-%d")
    return orders[COLUMNS]
