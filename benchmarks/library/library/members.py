"""The people who borrow. They are enrolled at the desk, straight in the database."""

from typing import Any

from flask import Blueprint, abort
from flask.typing import ResponseReturnValue
from markupsafe import escape

from library import db

routes = Blueprint("members", __name__)


def find(member_id: int) -> dict[str, Any]:
    query = "SELECT id, name, email FROM members WHERE id = ?"
    row = db.get().execute(query, [member_id]).fetchone()
    if row is None:
        abort(404, "no such member")
    return dict(row)


@routes.get("/members/<int:member_id>")
def show(member_id: int) -> ResponseReturnValue:
    return find(member_id)


@routes.get("/members/<int:member_id>/card")
def card(member_id: int) -> ResponseReturnValue:
    return f"<h1>{escape(find(member_id)['name'])}</h1><p>No. {member_id}</p>"
