description: |
  Add `POST /accounts/ID/deposits`. It takes JSON with `amount`, adds that many cents to the balance, and
  answers 201 with the account.
repo: ../wallet
level: 1
kind: endpoint
files_expected: [wallet/accounts.py, wallet/api.py]
success_criteria:
  - An amount that is not a whole number from 1 to 1000000 is a 400, and changes nothing.
  - An unknown account is a 404.
hidden_tests:
  tests/test_hidden.py: |
    import pytest


    @pytest.mark.parametrize("amount", [1, 1_000_000])
    def test_a_deposit(client, amount):
        response = client.post("/accounts/2/deposits", json={"amount": amount})
        assert response.status_code == 201
        assert response.json == {"id": 2, "owner": "B", "balance": 500 + amount}
        assert [client.get(f"/accounts/{n}").json["balance"] for n in (1, 2)] == [
            1000,
            500 + amount,
        ]


    def test_bad_amounts(client):
        for amount in [0, -5, 1_000_001, 1.5, "5", True, None]:
            assert (
                client.post("/accounts/2/deposits", json={"amount": amount}).status_code
                == 400
            )
        assert client.get("/accounts/2").json["balance"] == 500


    def test_an_unknown_account(client):
        response = client.post("/accounts/9/deposits", json={"amount": 5})
        assert response.status_code == 404 and response.json["error"]
reference: |
  diff --git a/wallet/accounts.py b/wallet/accounts.py
  --- a/wallet/accounts.py
  +++ b/wallet/accounts.py
  @@ -3,6 +3,8 @@
   from wallet.db import Connection, Row
   from wallet.errors import NotFound, Refused

  +LARGEST_DEPOSIT = 1_000_000
  +

   def create(db: Connection, owner: str, balance: int = 0) -> Row:
       if not isinstance(owner, str) or not owner.strip():
  @@ -18,3 +20,12 @@ def get(db: Connection, account: int) -> Row:
       if row is None:
           raise NotFound(f"there is no account {account}")
       return row
  +
  +
  +def deposit(db: Connection, account: int, amount: int) -> Row:
  +    if not 1 <= amount <= LARGEST_DEPOSIT:
  +        raise Refused(f"a deposit must be from 1 to {LARGEST_DEPOSIT} cents")
  +    db.execute(
  +        "UPDATE accounts SET balance = balance + %s WHERE id = %s", [amount, account]
  +    )
  +    return get(db, account)
  diff --git a/wallet/api.py b/wallet/api.py
  --- a/wallet/api.py
  +++ b/wallet/api.py
  @@ -41,6 +41,11 @@ def create_app(dsn: str) -> Flask:
           with connect(dsn) as db:
               return statements.statement(db, account)

  +    @app.post("/accounts/<int:account>/deposits")
  +    def create_deposit(account: int) -> ResponseReturnValue:
  +        with connect(dsn) as db:
  +            return accounts.deposit(db, account, field("amount", int)), 201
  +
       @app.post("/transfers")
       def create_transfer() -> ResponseReturnValue:
           source, target = field("source", int), field("target", int)
