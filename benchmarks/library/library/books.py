"""The catalogue."""

import sqlite3
from typing import Any

from flask import Blueprint, abort
from flask.typing import ResponseReturnValue

from library import db, inputs, isbn

routes = Blueprint("books", __name__)


def find(book_id: int) -> dict[str, Any]:
    row = db.get().execute("SELECT * FROM books WHERE id = ?", [book_id]).fetchone()
    if row is None:
        abort(404, "no such book")
    query = "SELECT count(*) FROM loans WHERE book_id = ? AND returned IS NULL"
    lent = db.get().execute(query, [book_id]).fetchone()[0]
    return {**row, "available": row["copies"] - lent}


@routes.get("/books")
def index() -> ResponseReturnValue:
    rows = db.get().execute("SELECT id FROM books ORDER BY title").fetchall()
    return [find(row["id"]) for row in rows]


@routes.get("/books/<int:book_id>")
def show(book_id: int) -> ResponseReturnValue:
    return find(book_id)


@routes.post("/books")
def create() -> ResponseReturnValue:
    try:
        number = isbn.normalise(inputs.text("isbn"))
    except ValueError as error:
        abort(400, str(error))
    values = [number, inputs.text("title"), inputs.positive("copies")]
    query = "INSERT INTO books (isbn, title, copies) VALUES (?, ?, ?) RETURNING id"
    try:
        [row] = db.get().execute(query, values)
    except sqlite3.IntegrityError:
        abort(409, "that ISBN is already in the catalogue")
    return find(row["id"]), 201
