"""What the orders say of customers."""

import pandas as pd


def tier(spent: float) -> str:
    """Gold from 1000, silver from 250, and else bronze. Below 0 is a ValueError."""
    if spent < 0:
        raise ValueError("spending cannot be negative")
    if spent >= 1000:
        return "gold"
    return "silver" if spent >= 250 else "bronze"


def earlier_orders(orders: pd.DataFrame) -> pd.Series:
    """For each order, how many its customer placed on earlier days."""
    counts = []
    for _, order in orders.iterrows():
        same = orders[orders["customer"] == order["customer"]]
        counts.append(int((same["date"] < order["date"]).sum()))
    return pd.Series(counts, index=orders.index, dtype="int64")


def summary(orders: pd.DataFrame) -> pd.DataFrame:
    spent = orders.groupby("customer")["revenue"].sum().round(2).reset_index()
    return spent.assign(tier=spent["revenue"].map(tier))
