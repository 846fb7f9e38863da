description: |
  Fix the code so that the failing test in tests/test_circulation.py passes.
repo: ../library
level: 2
kind: integration-test
files_expected: [library/books.py, library/loans.py]
success_criteria:
  - The cause is fixed, and the tests are unchanged.
setup: |
  diff --git a/library/books.py b/library/books.py
  --- a/library/books.py
  +++ b/library/books.py
  @@ -15,7 +15,7 @@ def find(book_id: int) -> dict[str, Any]:
       row = db.get().execute("SELECT * FROM books WHERE id = ?", [book_id]).fetchone()
       if row is None:
           abort(404, "no such book")
  -    query = "SELECT count(*) FROM loans WHERE book_id = ? AND returned IS NULL"
  +    query = "SELECT count(*) FROM loans WHERE book_id = ?"
       lent = db.get().execute(query, [book_id]).fetchone()[0]
       return {**row, "available": row["copies"] - lent}

  diff --git a/library/loans.py b/library/loans.py
  --- a/library/loans.py
  +++ b/library/loans.py
  @@ -41,6 +41,6 @@ def give_back(loan_id: int) -> ResponseReturnValue:
       if loan["returned"]:
           abort(409, "it has been returned already")
       query = "UPDATE loans SET returned = ? WHERE id = ?"
  -    db.get().execute(query, [str(today()), loan_id])
  +    db.get().execute(query, [str(today()), loan["book_id"]])
       fee = fees.late_fee(date.fromisoformat(loan["due"]), today())
       return {**find(loan_id), "fee": fee}
  diff --git a/tests/test_circulation.py b/tests/test_circulation.py
  new file mode 100644
  --- /dev/null
  +++ b/tests/test_circulation.py
  @@ -0,0 +1,5 @@
  +def test_a_returned_book_is_lent_again(client):
  +    client.post("/loans", json={"book_id": 2, "member_id": 1})
  +    loan = client.post("/loans", json={"book_id": 1, "member_id": 1}).json
  +    client.post(f"/loans/{loan['id']}/return")
  +    assert client.post("/loans", json={"book_id": 1, "member_id": 2}).status_code == 201
hidden_tests:
  tests/test_hidden.py: |
    def test_only_that_loan_ends(client, sql):
        for book in (2, 2, 1):
            client.post("/loans", json={"book_id": book, "member_id": 1})
        assert client.post("/loans/1/return").json["returned"] == "2024-03-01"
        assert sql.execute("SELECT id FROM loans WHERE returned IS NULL").fetchall() == [
            (2,),
            (3,),
        ]
        assert [book["available"] for book in client.get("/books").json] == [1, 0]
reference: |
  diff --git a/library/books.py b/library/books.py
  --- a/library/books.py
  +++ b/library/books.py
  @@ -15,7 +15,7 @@ def find(book_id: int) -> dict[str, Any]:
       row = db.get().execute("SELECT * FROM books WHERE id = ?", [book_id]).fetchone()
       if row is None:
           abort(404, "no such book")
  -    query = "SELECT count(*) FROM loans WHERE book_id = ?"
  +    query = "SELECT count(*) FROM loans WHERE book_id = ? AND returned IS NULL"
       lent = db.get().execute(query, [book_id]).fetchone()[0]
       return {**row, "available": row["copies"] - lent}

  diff --git a/library/loans.py b/library/loans.py
  --- a/library/loans.py
  +++ b/library/loans.py
  @@ -41,6 +41,6 @@ def give_back(loan_id: int) -> ResponseReturnValue:
       if loan["returned"]:
           abort(409, "it has been returned already")
       query = "UPDATE loans SET returned = ? WHERE id = ?"
  -    db.get().execute(query, [str(today()), loan["book_id"]])
  +    db.get().execute(query, [str(today()), loan_id])
       fee = fees.late_fee(date.fromisoformat(loan["due"]), today())
       return {**find(loan_id), "fee": fee}
