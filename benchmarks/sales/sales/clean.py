"""Makes the export fit to count."""

import pandas as pd


def clean(orders: pd.DataFrame) -> pd.DataFrame:
    """One row an order, with its revenue. An amended order is exported again, later."""
    orders = orders.drop_duplicates("order_id", keep="last")
    orders = orders[orders["quantity"] > 0]
    return orders.assign(
        region=orders["region"].fillna("unknown").str.strip().str.upper(),
        revenue=(orders["quantity"] * orders["unit_price"]).round(2),
    ).reset_index(drop=True)
