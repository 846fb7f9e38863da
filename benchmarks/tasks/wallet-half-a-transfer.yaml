description: |
  Fix the code so that the failing test in tests/test_failures.py passes.
repo: ../wallet
level: 2
kind: integration-test
files_expected: [wallet/transfers.py]
success_criteria:
  - The cause is fixed, and the tests are unchanged.
setup: |
  diff --git a/tests/test_failures.py b/tests/test_failures.py
  new file mode 100644
  --- /dev/null
  +++ b/tests/test_failures.py
  @@ -0,0 +1,5 @@
  +def test_a_transfer_that_fails_costs_nothing(client, db):
  +    db.execute("UPDATE accounts SET balance = %s WHERE id = 2", [2**63 - 1])
  +    response = client.post("/transfers", json={"source": 1, "target": 2, "amount": 10})
  +    assert response.status_code >= 400
  +    assert client.get("/accounts/1").json["balance"] == 1000
  diff --git a/wallet/transfers.py b/wallet/transfers.py
  --- a/wallet/transfers.py
  +++ b/wallet/transfers.py
  @@ -10,16 +10,15 @@ def transfer(db: Connection, source: int, target: int, amount: int) -> Row:
           raise Refused("the amount must be a whole number of cents above zero")
       if source == target:
           raise Refused("the accounts must differ")
  -    with db.transaction():
  -        payer, payee = accounts.get(db, source), accounts.get(db, target)
  -        if payer["balance"] < amount:
  -            raise Conflict("insufficient funds")
  -        update = "UPDATE accounts SET balance = %s WHERE id = %s"
  -        db.execute(update, [payer["balance"] - amount, source])
  -        db.execute(update, [payee["balance"] + amount, target])
  -        [row] = db.execute(
  -            "INSERT INTO transfers (source, target, amount) VALUES (%s, %s, %s)"
  -            " RETURNING id, source, target, amount",
  -            [source, target, amount],
  -        )
  +    payer, payee = accounts.get(db, source), accounts.get(db, target)
  +    if payer["balance"] < amount:
  +        raise Conflict("insufficient funds")
  +    update = "UPDATE accounts SET balance = %s WHERE id = %s"
  +    db.execute(update, [payer["balance"] - amount, source])
  +    db.execute(update, [payee["balance"] + amount, target])
  +    [row] = db.execute(
  +        "INSERT INTO transfers (source, target, amount) VALUES (%s, %s, %s)"
  +        " RETURNING id, source, target, amount",
  +        [source, target, amount],
  +    )
       return row
hidden_tests:
  tests/test_hidden.py: |
    import psycopg
    import pytest

    from wallet import accounts
    from wallet.errors import Refused
    from wallet.transfers import transfer


    def test_a_failure_at_the_last_step_undoes_the_others(db):
        db.execute("ALTER TABLE transfers ADD CHECK (amount <> 13)")
        with pytest.raises((psycopg.Error, Refused)):
            transfer(db, 1, 2, 13)
        assert [accounts.get(db, n)["balance"] for n in (1, 2)] == [1000, 500]
reference: |
  diff --git a/wallet/transfers.py b/wallet/transfers.py
  --- a/wallet/transfers.py
  +++ b/wallet/transfers.py
  @@ -10,15 +10,16 @@ def transfer(db: Connection, source: int, target: int, amount: int) -> Row:
           raise Refused("the amount must be a whole number of cents above zero")
       if source == target:
           raise Refused("the accounts must differ")
  -    payer, payee = accounts.get(db, source), accounts.get(db, target)
  -    if payer["balance"] < amount:
  -        raise Conflict("insufficient funds")
  -    update = "UPDATE accounts SET balance = %s WHERE id = %s"
  -    db.execute(update, [payer["balance"] - amount, source])
  -    db.execute(update, [payee["balance"] + amount, target])
  -    [row] = db.execute(
  -        "INSERT INTO transfers (source, target, amount) VALUES (%s, %s, %s)"
  -        " RETURNING id, source, target, amount",
  -        [source, target, amount],
  -    )
  +    with db.transaction():
  +        payer, payee = accounts.get(db, source), accounts.get(db, target)
  +        if payer["balance"] < amount:
  +            raise Conflict("insufficient funds")
  +        update = "UPDATE accounts SET balance = %s WHERE id = %s"
  +        db.execute(update, [payer["balance"] - amount, source])
  +        db.execute(update, [payee["balance"] + amount, target])
  +        [row] = db.execute(
  +            "INSERT INTO transfers (source, target, amount) VALUES (%s, %s, %s)"
  +            " RETURNING id, source, target, amount",
  +            [source, target, amount],
  +        )
       return row
