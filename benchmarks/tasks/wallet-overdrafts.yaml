description: |
  Allow agreed overdrafts. Give the table `accounts` a column `overdraft`, in cents, which is 0 unless it is
  set. `PUT /accounts/ID/overdraft` with `{"limit": N}` sets it, and answers 200. A transfer may take a balance
  down to minus that limit, and no further.
repo: ../wallet
level: 2
kind: business-logic
files_expected: [wallet/accounts.py, wallet/api.py, wallet/migrations/002_overdrafts.sql, wallet/transfers.py]
success_criteria:
  - A negative limit is a 400, one below what the account already owes is a 409, and an unknown account is a 404.
  - The database itself refuses a balance below the limit.
  - A database that exists is migrated.
hidden_tests:
  tests/test_hidden.py: |
    from pathlib import Path

    import psycopg
    import pytest

    from wallet.db import migrate


    def limit(client, cents, account=3):
        return client.put(
            f"/accounts/{account}/overdraft", json={"limit": cents}
        ).status_code


    def pay(client, cents):
        return client.post(
            "/transfers", json={"source": 3, "target": 1, "amount": cents}
        ).status_code


    def test_the_limit_holds(client):
        assert [pay(client, 1), limit(client, 100), pay(client, 100), pay(client, 1)] == [
            409,
            200,
            201,
            409,
        ]
        assert client.get("/accounts/3").json["balance"] == -100
        assert [limit(client, 99), limit(client, -1), limit(client, 5, 9)] == [
            409,
            400,
            404,
        ]


    def test_the_database_keeps_it_too(db):
        db.execute("UPDATE accounts SET overdraft = 5, balance = -5")
        with pytest.raises(psycopg.Error):
            db.execute("UPDATE accounts SET balance = -6")


    def test_an_old_database_is_migrated(db):
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        old = Path("wallet/migrations/001_accounts.sql").read_text()
        assert "overdraft" not in old
        db.execute(old)
        db.execute("CREATE TABLE migrations AS SELECT '001_accounts.sql'::text AS name")
        db.execute("INSERT INTO accounts (owner, balance) VALUES ('A', 1)")
        migrate(db)
        assert db.execute("SELECT overdraft FROM accounts").fetchall() == [{"overdraft": 0}]
reference: |
  diff --git a/wallet/accounts.py b/wallet/accounts.py
  --- a/wallet/accounts.py
  +++ b/wallet/accounts.py
  @@ -1,7 +1,9 @@
   """Opening and reading accounts."""

  +from psycopg.errors import CheckViolation
  +
   from wallet.db import Connection, Row
  -from wallet.errors import NotFound, Refused
  +from wallet.errors import Conflict, NotFound, Refused


   def create(db: Connection, owner: str, balance: int = 0) -> Row:
  @@ -13,8 +15,18 @@ def create(db: Connection, owner: str, balance: int = 0) -> Row:


   def get(db: Connection, account: int) -> Row:
  -    query = "SELECT id, owner, balance FROM accounts WHERE id = %s"
  +    query = "SELECT id, owner, balance, overdraft FROM accounts WHERE id = %s"
       row = db.execute(query, [account]).fetchone()
       if row is None:
           raise NotFound(f"there is no account {account}")
       return row
  +
  +
  +def set_overdraft(db: Connection, account: int, limit: int) -> Row:
  +    if limit < 0:
  +        raise Refused("the limit cannot be negative")
  +    try:
  +        db.execute("UPDATE accounts SET overdraft = %s WHERE id = %s", [limit, account])
  +    except CheckViolation as error:
  +        raise Conflict("the account already owes more than that") from error
  +    return get(db, account)
  diff --git a/wallet/api.py b/wallet/api.py
  --- a/wallet/api.py
  +++ b/wallet/api.py
  @@ -41,6 +41,11 @@ def create_app(dsn: str) -> Flask:
           with connect(dsn) as db:
               return statements.statement(db, account)

  +    @app.put("/accounts/<int:account>/overdraft")
  +    def set_overdraft(account: int) -> ResponseReturnValue:
  +        with connect(dsn) as db:
  +            return accounts.set_overdraft(db, account, field("limit", int))
  +
       @app.post("/transfers")
       def create_transfer() -> ResponseReturnValue:
           source, target = field("source", int), field("target", int)
  diff --git a/wallet/migrations/002_overdrafts.sql b/wallet/migrations/002_overdrafts.sql
  new file mode 100644
  --- /dev/null
  +++ b/wallet/migrations/002_overdrafts.sql
  @@ -0,0 +1,3 @@
  +ALTER TABLE accounts
  +    ADD overdraft bigint NOT NULL DEFAULT 0 CHECK (overdraft >= 0),
  +    ADD CHECK (balance >= -overdraft);
  diff --git a/wallet/transfers.py b/wallet/transfers.py
  --- a/wallet/transfers.py
  +++ b/wallet/transfers.py
  @@ -12,7 +12,7 @@ def transfer(db: Connection, source: int, target: int, amount: int) -> Row:
           raise Refused("the accounts must differ")
       with db.transaction():
           payer, payee = accounts.get(db, source), accounts.get(db, target)
  -        if payer["balance"] < amount:
  +        if payer["balance"] + payer["overdraft"] < amount:
               raise Conflict("insufficient funds")
           update = "UPDATE accounts SET balance = %s WHERE id = %s"
           db.execute(update, [payer["balance"] - amount, source])
