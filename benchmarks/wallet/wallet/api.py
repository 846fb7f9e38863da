"""The HTTP interface."""

from typing import Any

from flask import Flask, request
from flask.typing import ResponseReturnValue

from wallet import accounts, statements, transfers
from wallet.db import connect, migrate
from wallet.errors import Refused


def field(name: str, kind: type) -> Any:
    body = request.get_json(silent=True)
    if not isinstance(body, dict) or type(body.get(name)) is not kind:
        raise Refused(f"{name} must be of type {kind.__name__}")
    return body[name]


def create_app(dsn: str) -> Flask:
    app = Flask(__name__)
    with connect(dsn) as db:
        migrate(db)

    @app.errorhandler(Refused)
    def refused(error: Refused) -> ResponseReturnValue:
        return {"error": str(error)}, error.status

    @app.post("/accounts")
    def create_account() -> ResponseReturnValue:
        with connect(dsn) as db:
            return accounts.create(db, field("owner", str)), 201

    @app.get("/accounts/<int:account>")
    def show_account(account: int) -> ResponseReturnValue:
        with connect(dsn) as db:
            return accounts.get(db, account)

    @app.get("/accounts/<int:account>/statement")
    def show_statement(account: int) -> ResponseReturnValue:
        with connect(dsn) as db:
            return statements.statement(db, account)

    @app.post("/transfers")
    def create_transfer() -> ResponseReturnValue:
        source, target = field("source", int), field("target", int)
        with connect(dsn) as db:
            return transfers.transfer(db, source, target, field("amount", int)), 201

    return app
