description: |
  Statements are slow now that there are millions of transfers. Make `statement` fast.
repo: ../wallet
level: 3
kind: slow-query
files_expected: [wallet/migrations/002_statement_indexes.sql, wallet/statements.py]
success_criteria:
  - It reads only the account's own transfers, through indexes that a migration adds.
  - It runs at most three queries, however long the statement is.
  - Its result stays the same.
hidden_tests:
  tests/test_hidden.py: |
    import psycopg
    import pytest

    from wallet.errors import NotFound
    from wallet.statements import statement


    @pytest.fixture(autouse=True)
    def history(db):
        db.execute("""
            INSERT INTO accounts (owner, balance)
            SELECT n, 0 FROM generate_series(4, 500) n;
            INSERT INTO transfers (source, target, amount)
            SELECT 1 + n % 2, 2 - n % 2, n FROM generate_series(1, 10) n;
            INSERT INTO transfers (source, target, amount)
            SELECT 4 + n % 400, 5 + n % 400, 1 FROM generate_series(1, 10000) n;
            ANALYZE
        """)


    def test_the_lines_stay_the_same(db):
        assert statement(db, 1, 2) == [
            {"id": 10, "party": "B", "amount": -10},
            {"id": 9, "party": "B", "amount": 9},
        ]
        assert statement(db, 3) == []
        with pytest.raises(NotFound):
            statement(db, 999)


    def test_few_queries(db):
        queries = []

        class Counting(psycopg.Cursor):
            def execute(self, query, *args, **options):
                queries.append(query)
                return super().execute(query, *args, **options)

        db.cursor_factory = Counting
        assert len(statement(db, 1)) == 10
        assert len(queries) <= 3


    def test_few_rows_are_read(db):
        read = """
            SELECT seq_tup_read + idx_tup_fetch AS n
            FROM pg_stat_xact_user_tables WHERE relname = 'transfers'
        """
        with db.transaction():
            before = db.execute(read).fetchone()["n"]
            statement(db, 1)
            assert db.execute(read).fetchone()["n"] - before < 200
reference: |
  diff --git a/wallet/migrations/002_statement_indexes.sql b/wallet/migrations/002_statement_indexes.sql
  new file mode 100644
  --- /dev/null
  +++ b/wallet/migrations/002_statement_indexes.sql
  @@ -0,0 +1,2 @@
  +CREATE INDEX ON transfers (source, id);
  +CREATE INDEX ON transfers (target, id);
  diff --git a/wallet/statements.py b/wallet/statements.py
  --- a/wallet/statements.py
  +++ b/wallet/statements.py
  @@ -7,15 +7,14 @@ from wallet.db import Connection, Row
   def statement(db: Connection, account: int, limit: int = 50) -> list[Row]:
       """The latest transfers, newest first. Money that left is negative."""
       accounts.get(db, account)
  -    rows = db.execute(
  -        "SELECT * FROM transfers WHERE source = %s OR target = %s"
  -        " ORDER BY id DESC LIMIT %s",
  -        [account, account, limit],
  -    ).fetchall()
  -    lines = []
  -    for row in rows:
  -        paid = row["source"] == account
  -        other = accounts.get(db, row["target"] if paid else row["source"])
  -        amount = -row["amount"] if paid else row["amount"]
  -        lines.append({"id": row["id"], "party": other["owner"], "amount": amount})
  -    return lines
  +    query = """
  +        SELECT line.id, accounts.owner AS party, line.amount FROM (
  +            (SELECT id, target AS other, -amount AS amount FROM transfers
  +             WHERE source = %(account)s ORDER BY id DESC LIMIT %(limit)s)
  +            UNION ALL
  +            (SELECT id, source, amount FROM transfers
  +             WHERE target = %(account)s ORDER BY id DESC LIMIT %(limit)s)
  +        ) line JOIN accounts ON accounts.id = line.other
  +        ORDER BY line.id DESC LIMIT %(limit)s
  +    """
  +    return db.execute(query, {"account": account, "limit": limit}).fetchall()
