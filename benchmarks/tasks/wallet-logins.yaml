description: |
  Let owners protect their accounts. `POST /accounts` takes an optional `password`. `POST /sessions` with
  `account` and `password` answers 201 with `{"token": ...}`. To read a protected account or its statement, or
  to transfer from it, a request needs the header `Authorization: Bearer TOKEN`. Accounts without a password
  stay open, and anybody may pay into any account.
repo: ../wallet
level: 3
kind: authentication
files_expected: [wallet/api.py, wallet/errors.py, wallet/logins.py, wallet/migrations/002_logins.sql]
success_criteria:
  - A missing or unknown token is a 401, and another account's token a 403.
  - A wrong password, an open account and an unknown account all give the same 401 at `/sessions`.
  - Passwords are stored salted and hashed, and tokens hashed. No answer shows a hash.
hidden_tests:
  tests/test_hidden.py: |
    import hashlib

    import pytest

    PASSWORD = "correct horse"


    def log_in(client, account, password=PASSWORD):
        return client.post("/sessions", json={"account": account, "password": password})


    @pytest.fixture
    def tokens(client):
        for _ in range(2):
            made = client.post("/accounts", json={"owner": "D", "password": PASSWORD})
            assert set(made.json) == {"id", "owner", "balance"}
        return [log_in(client, account).json["token"] for account in (4, 5)]


    def test_only_the_owner_gets_in(client, tokens):
        paid = client.post("/transfers", json={"source": 1, "target": 4, "amount": 9})
        assert paid.status_code == 201
        payment = {"source": 4, "target": 1, "amount": 2}
        for token, statuses in [
            (None, [401] * 3),
            ("x", [401] * 3),
            (tokens[1], [403] * 3),
            (tokens[0], [200, 200, 201]),
        ]:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            answers = [
                client.get("/accounts/4", headers=headers),
                client.get("/accounts/4/statement", headers=headers),
                client.post("/transfers", json=payment, headers=headers),
            ]
            assert [answer.status_code for answer in answers] == statuses
        assert client.get("/accounts/1").json["balance"] == 993


    def test_failed_logins_look_alike(client, tokens):
        answers = [log_in(client, 4, "wrong"), log_in(client, 1), log_in(client, 99)]
        assert {(it.status_code, it.text) for it in answers} == {(401, answers[0].text)}


    def test_no_secret_is_stored(db, tokens):
        dump = db.execute(
            "SELECT schema_to_xml('public', true, false, '') AS xml"
        ).fetchone()["xml"]
        unsalted = [
            hashlib.new(name, PASSWORD.encode()).hexdigest()
            for name in ("md5", "sha1", "sha256", "sha512")
        ]
        assert not [secret for secret in [PASSWORD, *tokens, *unsalted] if secret in dump]
reference: |
  diff --git a/wallet/api.py b/wallet/api.py
  --- a/wallet/api.py
  +++ b/wallet/api.py
  @@ -5,8 +5,8 @@ from typing import Any
   from flask import Flask, request
   from flask.typing import ResponseReturnValue

  -from wallet import accounts, statements, transfers
  -from wallet.db import connect, migrate
  +from wallet import accounts, logins, statements, transfers
  +from wallet.db import Connection, connect, migrate
   from wallet.errors import Refused


  @@ -17,6 +17,10 @@ def field(name: str, kind: type) -> Any:
       return body[name]


  +def guard(db: Connection, account: int) -> None:
  +    logins.require(db, account, request.headers.get("Authorization", ""))
  +
  +
   def create_app(dsn: str) -> Flask:
       app = Flask(__name__)
       with connect(dsn) as db:
  @@ -28,23 +32,35 @@ def create_app(dsn: str) -> Flask:

       @app.post("/accounts")
       def create_account() -> ResponseReturnValue:
  +        with connect(dsn) as db, db.transaction():
  +            account = accounts.create(db, field("owner", str))
  +            if "password" in request.get_json():
  +                logins.protect(db, account["id"], field("password", str))
  +        return account, 201
  +
  +    @app.post("/sessions")
  +    def create_session() -> ResponseReturnValue:
           with connect(dsn) as db:
  -            return accounts.create(db, field("owner", str)), 201
  +            token = logins.log_in(db, field("account", int), field("password", str))
  +        return {"token": token}, 201

       @app.get("/accounts/<int:account>")
       def show_account(account: int) -> ResponseReturnValue:
           with connect(dsn) as db:
  +            guard(db, account)
               return accounts.get(db, account)

       @app.get("/accounts/<int:account>/statement")
       def show_statement(account: int) -> ResponseReturnValue:
           with connect(dsn) as db:
  +            guard(db, account)
               return statements.statement(db, account)

       @app.post("/transfers")
       def create_transfer() -> ResponseReturnValue:
           source, target = field("source", int), field("target", int)
           with connect(dsn) as db:
  +            guard(db, source)
               return transfers.transfer(db, source, target, field("amount", int)), 201

       return app
  diff --git a/wallet/errors.py b/wallet/errors.py
  --- a/wallet/errors.py
  +++ b/wallet/errors.py
  @@ -5,6 +5,14 @@ class Refused(Exception):
       status = 400


  +class Unauthorised(Refused):
  +    status = 401
  +
  +
  +class Forbidden(Refused):
  +    status = 403
  +
  +
   class NotFound(Refused):
       status = 404

  diff --git a/wallet/logins.py b/wallet/logins.py
  new file mode 100644
  --- /dev/null
  +++ b/wallet/logins.py
  @@ -0,0 +1,45 @@
  +"""Passwords and sessions."""
  +
  +import hashlib
  +import secrets
  +
  +from werkzeug.security import check_password_hash, generate_password_hash
  +
  +from wallet.db import Connection
  +from wallet.errors import Forbidden, Unauthorised
  +
  +
  +def digest(token: str) -> str:
  +    return hashlib.sha256(token.encode()).hexdigest()
  +
  +
  +def hash_of(db: Connection, account: int) -> str | None:
  +    row = db.execute(
  +        "SELECT hash FROM passwords WHERE account = %s", [account]
  +    ).fetchone()
  +    return row["hash"] if row else None
  +
  +
  +def protect(db: Connection, account: int, password: str) -> None:
  +    hashed = generate_password_hash(password)
  +    db.execute("INSERT INTO passwords VALUES (%s, %s)", [account, hashed])
  +
  +
  +def log_in(db: Connection, account: int, password: str) -> str:
  +    hashed = hash_of(db, account)
  +    if not hashed or not check_password_hash(hashed, password):
  +        raise Unauthorised("the account or the password is wrong")
  +    token = secrets.token_urlsafe(32)
  +    db.execute("INSERT INTO sessions VALUES (%s, %s)", [digest(token), account])
  +    return token
  +
  +
  +def require(db: Connection, account: int, header: str) -> None:
  +    if not hash_of(db, account):
  +        return
  +    query = "SELECT account FROM sessions WHERE digest = %s"
  +    session = db.execute(query, [digest(header.removeprefix("Bearer "))]).fetchone()
  +    if session is None:
  +        raise Unauthorised("a valid token is needed")
  +    if session["account"] != account:
  +        raise Forbidden("that token is for another account")
  diff --git a/wallet/migrations/002_logins.sql b/wallet/migrations/002_logins.sql
  new file mode 100644
  --- /dev/null
  +++ b/wallet/migrations/002_logins.sql
  @@ -0,0 +1,2 @@
  +CREATE TABLE passwords (account integer PRIMARY KEY REFERENCES accounts, hash text NOT NULL);
  +CREATE TABLE sessions (digest text PRIMARY KEY, account integer NOT NULL REFERENCES accounts);
