description: |
  Add a waiting list. `POST /books/ID/holds` with `{"member_id": N}` puts a member at its end, and answers 201
  with `{"position": N}`, counted from 1. `GET /books/ID/holds` gives the members' ids, in order.

  Copies on the shelf are kept for those who wait, one each, from the head of the list. Such a member may borrow
  the book, and then leaves the list. Anybody else gets a 409, unless there are more copies on the shelf than
  members on the list.
repo: ../library
level: 3
kind: feature
files_expected: [library/__init__.py, library/db.py, library/holds.py, library/loans.py]
success_criteria:
  - A second hold by one member on one book is a 409.
  - An unknown book or member is a 404.
hidden_tests:
  tests/test_hidden.py: |
    def hold(client, book, member):
        return client.post(f"/books/{book}/holds", json={"member_id": member})


    def lend(client, book, member):
        return client.post(
            "/loans", json={"book_id": book, "member_id": member}
        ).status_code


    def test_the_list_is_served_in_order(client):
        lend(client, 1, 1)
        assert [hold(client, 1, n).json for n in (3, 2)] == [
            {"position": 1},
            {"position": 2},
        ]
        assert lend(client, 1, 3) == 409
        assert client.get("/books/1/holds").json == [3, 2]
        client.post("/loans/1/return")
        assert [lend(client, 1, n) for n in (1, 2, 3)] == [409, 409, 201]
        assert client.get("/books/1/holds").json == [2]


    def test_only_spare_copies_go_to_others(client):
        assert hold(client, 2, 1).status_code == 201
        assert [lend(client, 2, n) for n in (2, 3, 1)] == [201, 409, 201]


    def test_two_copies_serve_the_first_two(client):
        for member in (1, 2, 3):
            hold(client, 2, member)
        assert [lend(client, 2, n) for n in (3, 2)] == [409, 201]
        assert client.get("/books/2/holds").json == [1, 3]


    def test_refusals(client):
        tries = [(1, 1), (1, 1), (9, 1), (1, 9)]
        assert [hold(client, *it).status_code for it in tries] == [201, 409, 404, 404]
        assert client.get("/books/9/holds").status_code == 404
reference: |+
  diff --git a/library/__init__.py b/library/__init__.py
  --- a/library/__init__.py
  +++ b/library/__init__.py
  @@ -6,7 +6,7 @@ from flask import Flask
   from flask.typing import ResponseReturnValue
   from werkzeug.exceptions import HTTPException

  -from library import books, db, loans, members
  +from library import books, db, holds, loans, members


   def create_app(database: str) -> Flask:
  @@ -14,7 +14,7 @@ def create_app(database: str) -> Flask:
       app.config.update(DATABASE=database, TODAY=date.today)
       db.migrate(database)
       app.teardown_appcontext(db.close)
  -    for module in (books, loans, members):
  +    for module in (books, holds, loans, members):
           app.register_blueprint(module.routes)

       @app.errorhandler(HTTPException)
  diff --git a/library/db.py b/library/db.py
  --- a/library/db.py
  +++ b/library/db.py
  @@ -26,6 +26,14 @@ MIGRATIONS = [
           returned TEXT
       );
       """,
  +    """
  +    CREATE TABLE holds (
  +        id INTEGER PRIMARY KEY,
  +        book_id INTEGER NOT NULL REFERENCES books,
  +        member_id INTEGER NOT NULL REFERENCES members,
  +        UNIQUE (book_id, member_id)
  +    );
  +    """,
   ]


  diff --git a/library/holds.py b/library/holds.py
  new file mode 100644
  --- /dev/null
  +++ b/library/holds.py
  @@ -0,0 +1,41 @@
  +"""The waiting list of each book."""
  +
  +import sqlite3
  +
  +from flask import Blueprint, abort
  +from flask.typing import ResponseReturnValue
  +
  +from library import books, db, inputs, members
  +
  +routes = Blueprint("holds", __name__)
  +
  +
  +def waiting(book_id: int) -> list[int]:
  +    query = "SELECT member_id FROM holds WHERE book_id = ? ORDER BY id"
  +    return [row["member_id"] for row in db.get().execute(query, [book_id])]
  +
  +
  +def ahead_of(book_id: int, member_id: int) -> int:
  +    queue = waiting(book_id)
  +    return queue.index(member_id) if member_id in queue else len(queue)
  +
  +
  +def drop(book_id: int, member_id: int) -> None:
  +    query = "DELETE FROM holds WHERE book_id = ? AND member_id = ?"
  +    db.get().execute(query, [book_id, member_id])
  +
  +
  +@routes.get("/books/<int:book_id>/holds")
  +def index(book_id: int) -> ResponseReturnValue:
  +    return waiting(books.find(book_id)["id"])
  +
  +
  +@routes.post("/books/<int:book_id>/holds")
  +def create(book_id: int) -> ResponseReturnValue:
  +    book, member = books.find(book_id), members.find(inputs.positive("member_id"))
  +    query = "INSERT INTO holds (book_id, member_id) VALUES (?, ?)"
  +    try:
  +        db.get().execute(query, [book["id"], member["id"]])
  +    except sqlite3.IntegrityError:
  +        abort(409, "that member is already waiting")
  +    return {"position": len(waiting(book_id))}, 201
  diff --git a/library/loans.py b/library/loans.py
  --- a/library/loans.py
  +++ b/library/loans.py
  @@ -6,7 +6,7 @@ from typing import Any
   from flask import Blueprint, abort, current_app
   from flask.typing import ResponseReturnValue

  -from library import books, db, fees, inputs, members
  +from library import books, db, fees, holds, inputs, members

   routes = Blueprint("loans", __name__)
   PERIOD = timedelta(days=14)
  @@ -28,10 +28,11 @@ def find(loan_id: int) -> dict[str, Any]:
   def borrow() -> ResponseReturnValue:
       member = members.find(inputs.positive("member_id"))
       book = books.find(inputs.positive("book_id"))
  -    if book["available"] < 1:
  +    if book["available"] <= holds.ahead_of(book["id"], member["id"]):
           abort(409, "no copy is available")
       query = "INSERT INTO loans (book_id, member_id, due) VALUES (?, ?, ?) RETURNING id"
       [row] = db.get().execute(query, [book["id"], member["id"], str(today() + PERIOD)])
  +    holds.drop(book["id"], member["id"])
       return find(row["id"]), 201


