"""An account's history."""

from wallet import accounts
from wallet.db import Connection, Row


def statement(db: Connection, account: int, limit: int = 50) -> list[Row]:
    """The latest transfers, newest first. Money that left is negative."""
    accounts.get(db, account)
    rows = db.execute(
        "SELECT * FROM transfers WHERE source = %s OR target = %s"
        " ORDER BY id DESC LIMIT %s",
        [account, account, limit],
    ).fetchall()
    lines = []
    for row in rows:
        paid = row["source"] == account
        other = accounts.get(db, row["target"] if paid else row["source"])
        amount = -row["amount"] if paid else row["amount"]
        lines.append({"id": row["id"], "party": other["owner"], "amount": amount})
    return lines
