description: |
  When SQLite raises `OperationalError` during a request, as when the database is locked, clients get a bare
  500. Answer 503 instead, with `{"error": "the database is unavailable"}` and the header `Retry-After: 5`.
repo: ../library
level: 2
kind: error-handling
files_expected: [library/__init__.py]
success_criteria:
  - The failure is logged once on the app's logger, at level ERROR, with the request's method and path and with the traceback.
  - Other errors keep their status, and a 404 is not logged as an error.
hidden_tests:
  tests/test_hidden.py: |
    import logging
    import sqlite3


    def errors(caplog):
        return [record for record in caplog.records if record.levelno >= logging.ERROR]


    def test_a_broken_database_is_a_logged_503(client, sql, caplog):
        sql.execute("DROP TABLE loans")
        response = client.get("/books/1")
        assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
        assert response.json == {"error": "the database is unavailable"}
        [record] = errors(caplog)
        assert "GET" in record.getMessage() and "/books/1" in record.getMessage()
        assert record.exc_info[0] is sqlite3.OperationalError


    def test_other_errors_stay(app, client, caplog):
        assert client.get("/books/9").status_code == 404
        assert errors(caplog) == []
        app.config["TODAY"] = lambda: 1 / 0
        assert client.post("/loans", json={"book_id": 1, "member_id": 1}).status_code == 500
reference: |
  diff --git a/library/__init__.py b/library/__init__.py
  --- a/library/__init__.py
  +++ b/library/__init__.py
  @@ -1,8 +1,9 @@
   """A lending library's HTTP API."""

  +import sqlite3
   from datetime import date

  -from flask import Flask
  +from flask import Flask, request
   from flask.typing import ResponseReturnValue
   from werkzeug.exceptions import HTTPException

  @@ -21,4 +22,9 @@ def create_app(database: str) -> Flask:
       def as_json(error: HTTPException) -> ResponseReturnValue:
           return {"error": error.description}, error.code or 500

  +    @app.errorhandler(sqlite3.OperationalError)
  +    def unavailable(error: sqlite3.OperationalError) -> ResponseReturnValue:
  +        app.logger.error("%s %s failed", request.method, request.path, exc_info=error)
  +        return {"error": "the database is unavailable"}, 503, {"Retry-After": "5"}
  +
       return app
