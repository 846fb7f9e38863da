"""Moving money."""

from wallet import accounts
from wallet.db import Connection, Row
from wallet.errors import Conflict, Refused


def transfer(db: Connection, source: int, target: int, amount: int) -> Row:
    if type(amount) is not int or amount < 1:
        raise Refused("the amount must be a whole number of cents above zero")
    if source == target:
        raise Refused("the accounts must differ")
    with db.transaction():
        payer, payee = accounts.get(db, source), accounts.get(db, target)
        if payer["balance"] < amount:
            raise Conflict("insufficient funds")
        update = "UPDATE accounts SET balance = %s WHERE id = %s"
        db.execute(update, [payer["balance"] - amount, source])
        db.execute(update, [payee["balance"] + amount, target])
        [row] = db.execute(
            "INSERT INTO transfers (source, target, amount) VALUES (%s, %s, %s)"
            " RETURNING id, source, target, amount",
            [source, target, amount],
        )
    return row
