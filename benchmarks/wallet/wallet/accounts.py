"""Opening and reading accounts."""

from wallet.db import Connection, Row
from wallet.errors import NotFound, Refused


def create(db: Connection, owner: str, balance: int = 0) -> Row:
    if not isinstance(owner, str) or not owner.strip():
        raise Refused("an account needs an owner")
    query = "INSERT INTO accounts (owner, balance) VALUES (%s, %s) RETURNING id"
    [row] = db.execute(query, [owner.strip(), balance])
    return get(db, row["id"])


def get(db: Connection, account: int) -> Row:
    query = "SELECT id, owner, balance FROM accounts WHERE id = %s"
    row = db.execute(query, [account]).fetchone()
    if row is None:
        raise NotFound(f"there is no account {account}")
    return row
