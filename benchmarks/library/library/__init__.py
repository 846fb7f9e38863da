"""A lending library's HTTP API."""

from datetime import date

from flask import Flask
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from library import books, db, loans, members


def create_app(database: str) -> Flask:
    app = Flask(__name__)
    app.config.update(DATABASE=database, TODAY=date.today)
    db.migrate(database)
    app.teardown_appcontext(db.close)
    for module in (books, loans, members):
        app.register_blueprint(module.routes)

    @app.errorhandler(HTTPException)
    def as_json(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or 500

    return app
