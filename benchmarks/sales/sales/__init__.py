"""From an export of orders to reports."""
