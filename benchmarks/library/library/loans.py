"""Borrowing and returning."""

from datetime import date, timedelta
from typing import Any

from flask import Blueprint, abort, current_app
from flask.typing import ResponseReturnValue

from library import books, db, fees, inputs, members

routes = Blueprint("loans", __name__)
PERIOD = timedelta(days=14)


def today() -> date:
    day: date = current_app.config["TODAY"]()
    return day


def find(loan_id: int) -> dict[str, Any]:
    row = db.get().execute("SELECT * FROM loans WHERE id = ?", [loan_id]).fetchone()
    if row is None:
        abort(404, "no such loan")
    return dict(row)


@routes.post("/loans")
def borrow() -> ResponseReturnValue:
    member = members.find(inputs.positive("member_id"))
    book = books.find(inputs.positive("book_id"))
    if book["available"] < 1:
        abort(409, "no copy is available")
    query = "INSERT INTO loans (book_id, member_id, due) VALUES (?, ?, ?) RETURNING id"
    [row] = db.get().execute(query, [book["id"], member["id"], str(today() + PERIOD)])
    return find(row["id"]), 201


@routes.post("/loans/<int:loan_id>/return")
def give_back(loan_id: int) -> ResponseReturnValue:
    loan = find(loan_id)
    if loan["returned"]:
        abort(409, "it has been returned already")
    query = "UPDATE loans SET returned = ? WHERE id = ?"
    db.get().execute(query, [str(today()), loan_id])
    fee = fees.late_fee(date.fromisoformat(loan["due"]), today())
    return {**find(loan_id), "fee": fee}
