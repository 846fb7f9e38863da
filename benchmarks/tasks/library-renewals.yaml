description: |
  Let members renew a loan with `POST /loans/ID/renew`. It moves the due day 14 days on from the old due day,
  and answers 200 with the loan. Every loan now has a field `renewals`, which counts them.
repo: ../library
level: 2
kind: business-logic
files_expected: [library/db.py, library/loans.py]
success_criteria:
  - A third renewal is a 409, and so is that of a loan which is overdue or returned. An unknown loan is a 404.
  - A database that exists is migrated, and its loans have no renewals.
hidden_tests:
  tests/test_hidden.py: |
    import sqlite3
    from datetime import date

    from library import create_app


    def lend(client):
        return client.post("/loans", json={"book_id": 1, "member_id": 1}).json


    def test_two_renewals_and_no_more(client):
        assert lend(client)["renewals"] == 0
        first, second, third = [client.post("/loans/1/renew") for _ in range(3)]
        assert (first.json["due"], first.json["renewals"]) == ("2024-03-29", 1)
        assert (second.json["due"], second.json["renewals"]) == ("2024-04-12", 2)
        assert (first.status_code, third.status_code) == (200, 409)


    def test_it_is_renewed_until_the_due_day(app, client):
        lend(client)
        for day, status in [(16, 409), (15, 200)]:
            app.config["TODAY"] = lambda day=day: date(2024, 3, day)
            assert client.post("/loans/1/renew").status_code == status


    def test_returned_and_unknown_loans(client):
        lend(client)
        client.post("/loans/1/return")
        assert [client.post(f"/loans/{n}/renew").status_code for n in (1, 9)] == [409, 404]


    def test_an_old_database_is_migrated(tmp_path):
        path = str(tmp_path / "old.db")
        sqlite3.connect(path).executescript("""
            CREATE TABLE books (id INTEGER PRIMARY KEY, isbn, title, copies);
            CREATE TABLE members (id INTEGER PRIMARY KEY, name, email);
            CREATE TABLE loans (id INTEGER PRIMARY KEY, book_id, member_id, due, returned);
            INSERT INTO loans VALUES (1, 1, 1, '2999-01-01', NULL);
            PRAGMA user_version = 1;
        """)
        assert create_app(path).test_client().post("/loans/1/renew").json["renewals"] == 1
reference: |
  diff --git a/library/db.py b/library/db.py
  --- a/library/db.py
  +++ b/library/db.py
  @@ -26,6 +26,7 @@ MIGRATIONS = [
           returned TEXT
       );
       """,
  +    "ALTER TABLE loans ADD COLUMN renewals INTEGER NOT NULL DEFAULT 0;",
   ]


  diff --git a/library/loans.py b/library/loans.py
  --- a/library/loans.py
  +++ b/library/loans.py
  @@ -10,6 +10,7 @@ from library import books, db, fees, inputs, members

   routes = Blueprint("loans", __name__)
   PERIOD = timedelta(days=14)
  +MOST_RENEWALS = 2


   def today() -> date:
  @@ -44,3 +45,16 @@ def give_back(loan_id: int) -> ResponseReturnValue:
       db.get().execute(query, [str(today()), loan_id])
       fee = fees.late_fee(date.fromisoformat(loan["due"]), today())
       return {**find(loan_id), "fee": fee}
  +
  +
  +@routes.post("/loans/<int:loan_id>/renew")
  +def renew(loan_id: int) -> ResponseReturnValue:
  +    loan = find(loan_id)
  +    due = date.fromisoformat(loan["due"])
  +    if loan["returned"] or due < today():
  +        abort(409, "a loan that is returned or overdue cannot be renewed")
  +    if loan["renewals"] >= MOST_RENEWALS:
  +        abort(409, "it has been renewed too often")
  +    query = "UPDATE loans SET due = ?, renewals = renewals + 1 WHERE id = ?"
  +    db.get().execute(query, [str(due + PERIOD), loan_id])
  +    return find(loan_id)
