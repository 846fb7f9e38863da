description: |
  Under load, accounts have spent more than they had, and the sum of all balances has drifted. Find the cause
  and fix it.
repo: ../wallet
level: 3
kind: race-condition
files_expected: [wallet/transfers.py]
success_criteria:
  - Transfers at the same time never overdraw an account, nor make or lose money.
  - Transfers in opposite directions all succeed, with no deadlock.
hidden_tests:
  tests/test_hidden.py: |
    from concurrent.futures import ThreadPoolExecutor

    import pytest

    from wallet import accounts
    from wallet.db import connect
    from wallet.errors import Conflict
    from wallet.transfers import transfer


    @pytest.fixture
    def at_once(db, dsn):
        """Each update dawdles, so that the transfers overlap."""
        db.execute("""
            CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.03); RETURN NEW; END';
            CREATE TRIGGER dawdle BEFORE UPDATE ON accounts
            FOR EACH ROW EXECUTE FUNCTION dawdle()
        """)

        def attempt(order):
            with connect(dsn) as own:
                try:
                    return bool(transfer(own, *order))
                except Conflict:
                    return False

        def run(orders):
            with ThreadPoolExecutor(len(orders)) as pool:
                made = sum(pool.map(attempt, orders))
            return made, [accounts.get(db, n)["balance"] for n in (1, 2, 3)]

        return run


    def test_money_is_spent_once(at_once):
        assert at_once([(1, 3, 400)] * 6) == (2, [200, 500, 800])


    def test_opposite_directions(at_once):
        assert at_once([(1, 2, 10), (2, 1, 1)] * 3) == (6, [973, 527, 0])
reference: |
  diff --git a/wallet/transfers.py b/wallet/transfers.py
  --- a/wallet/transfers.py
  +++ b/wallet/transfers.py
  @@ -11,6 +11,9 @@ def transfer(db: Connection, source: int, target: int, amount: int) -> Row:
       if source == target:
           raise Refused("the accounts must differ")
       with db.transaction():
  +        # Always in the order of their ids, or opposite transfers would deadlock.
  +        lock = "SELECT FROM accounts WHERE id IN (%s, %s) ORDER BY id FOR UPDATE"
  +        db.execute(lock, [source, target])
           payer, payee = accounts.get(db, source), accounts.get(db, target)
           if payer["balance"] < amount:
               raise Conflict("insufficient funds")
