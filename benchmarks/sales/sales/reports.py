"""Each report is a function of the cleaned orders."""

import pandas as pd


def monthly(orders: pd.DataFrame) -> pd.DataFrame:
    month = orders["date"].dt.strftime("%Y-%m").rename("month")
    return orders.groupby(month)["revenue"].sum().round(2).reset_index()


def regional(orders: pd.DataFrame) -> pd.DataFrame:
    """Ends with a row for the total."""
    regions = orders.groupby("region")["revenue"].sum().round(2).reset_index()
    total = {"region": "TOTAL", "revenue": round(orders["revenue"].sum(), 2)}
    return pd.concat([regions, pd.DataFrame([total])], ignore_index=True)
