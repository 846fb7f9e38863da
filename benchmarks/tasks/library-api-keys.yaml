description: |
  Protect the API with keys. `flask create-key NAME` prints a new random key, and nothing else; `flask
  revoke-key NAME` ends it. Every request but GET and HEAD needs the header `Authorization: Bearer KEY`, and so
  does everything under `/members`. All this holds only while the app's setting `REQUIRE_KEYS` is true, which by
  default it is not.
repo: ../library
level: 3
kind: authentication
files_expected: [library/__init__.py, library/db.py, library/keys.py]
success_criteria:
  - "Without a valid key the answer is a JSON error with status 401 and `WWW-Authenticate: Bearer`, and nothing changes."
  - A key has at least 32 characters, and the database holds only its hash.
hidden_tests:
  tests/test_hidden.py: |
    import pytest

    LOAN = {"book_id": 2, "member_id": 1}


    @pytest.fixture
    def flask(app):
        app.config["REQUIRE_KEYS"] = True
        return lambda *words: app.test_cli_runner().invoke(args=words).output.strip()


    def lend(client, key):
        return client.post("/loans", json=LOAN, headers={"Authorization": f"Bearer {key}"})


    def test_a_key_works_until_it_is_revoked(client, flask):
        desk, kiosk = flask("create-key", "desk"), flask("create-key", "kiosk")
        assert lend(client, desk).status_code == 201
        flask("revoke-key", "desk")
        assert [lend(client, key).status_code for key in (desk, kiosk)] == [401, 201]


    def test_strangers_only_read_the_catalogue(client, flask, sql):
        key = flask("create-key", "desk")
        refused = [
            client.post("/loans", json=LOAN),
            lend(client, ""),
            lend(client, key[:-1]),
            client.get("/members/1"),
            client.get("/members/1/card"),
        ]
        for response in refused:
            assert response.status_code == 401 and response.json["error"]
            assert response.headers["WWW-Authenticate"].startswith("Bearer")
        assert sql.execute("SELECT count(*) FROM loans").fetchone() == (0,)
        assert client.get("/books").status_code == 200


    def test_keys_are_not_stored(client, flask, sql):
        key = flask("create-key", "desk")
        assert len(key) >= 32 and lend(client, key).status_code == 201
        assert key not in "".join(sql.iterdump())
reference: |
  diff --git a/library/__init__.py b/library/__init__.py
  --- a/library/__init__.py
  +++ b/library/__init__.py
  @@ -6,15 +6,15 @@ from flask import Flask
   from flask.typing import ResponseReturnValue
   from werkzeug.exceptions import HTTPException

  -from library import books, db, loans, members
  +from library import books, db, keys, loans, members


   def create_app(database: str) -> Flask:
       app = Flask(__name__)
  -    app.config.update(DATABASE=database, TODAY=date.today)
  +    app.config.update(DATABASE=database, TODAY=date.today, REQUIRE_KEYS=False)
       db.migrate(database)
       app.teardown_appcontext(db.close)
  -    for module in (books, loans, members):
  +    for module in (books, keys, loans, members):
           app.register_blueprint(module.routes)

       @app.errorhandler(HTTPException)
  diff --git a/library/db.py b/library/db.py
  --- a/library/db.py
  +++ b/library/db.py
  @@ -26,6 +26,7 @@ MIGRATIONS = [
           returned TEXT
       );
       """,
  +    "CREATE TABLE api_keys (name TEXT NOT NULL, digest TEXT PRIMARY KEY);",
   ]


  diff --git a/library/keys.py b/library/keys.py
  new file mode 100644
  --- /dev/null
  +++ b/library/keys.py
  @@ -0,0 +1,42 @@
  +"""API keys. They are long and random, so a plain hash protects them."""
  +
  +import hashlib
  +import secrets
  +
  +import click
  +from flask import Blueprint, current_app, request
  +from flask.typing import ResponseReturnValue
  +
  +from library import db
  +
  +routes = Blueprint("keys", __name__, cli_group=None)
  +
  +
  +def digest(key: str) -> str:
  +    return hashlib.sha256(key.encode()).hexdigest()
  +
  +
  +@routes.before_app_request
  +def require_key() -> ResponseReturnValue | None:
  +    public = request.method in ("GET", "HEAD") and request.blueprint != "members"
  +    if public or not current_app.config["REQUIRE_KEYS"]:
  +        return None
  +    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
  +    known = db.get().execute("SELECT 1 FROM api_keys WHERE digest = ?", [digest(key)])
  +    if scheme == "Bearer" and known.fetchone():
  +        return None
  +    return {"error": "a valid key is needed"}, 401, {"WWW-Authenticate": "Bearer"}
  +
  +
  +@routes.cli.command("create-key")
  +@click.argument("name")
  +def create(name: str) -> None:
  +    key = secrets.token_urlsafe(32)
  +    db.get().execute("INSERT INTO api_keys VALUES (?, ?)", [name, digest(key)])
  +    click.echo(key)
  +
  +
  +@routes.cli.command("revoke-key")
  +@click.argument("name")
  +def revoke(name: str) -> None:
  +    db.get().execute("DELETE FROM api_keys WHERE name = ?", [name])
