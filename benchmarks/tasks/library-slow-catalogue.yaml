description: |
  `GET /books` takes many seconds now that there are thousands of books and loans. Make it fast, without a
  cache.
repo: ../library
level: 3
kind: slow-query
files_expected: [library/books.py, library/db.py]
success_criteria:
  - It runs at most two SELECT statements, however many books there are.
  - "Neither it nor `GET /books/ID` scans the table of loans: they search it through an index."
  - The answers stay the same.
hidden_tests:
  tests/test_hidden.py: |
    import sqlite3

    import pytest


    @pytest.fixture
    def selects(client, sql, monkeypatch):
        sql.executescript("""
            WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 50)
            INSERT INTO books (isbn, title, copies) SELECT i, 'Z' || i, 1 FROM n;
            INSERT INTO loans (book_id, member_id, due, returned)
            VALUES (1, 1, 'x', 'y'), (2, 1, 'x', NULL), (2, 2, 'x', 'y');
        """)
        seen, connect = [], sqlite3.connect

        def note(statement):
            if "SELECT" in statement.upper():
                seen.append(statement)

        def traced(*args, **options):
            connection = connect(*args, **options)
            connection.set_trace_callback(note)
            return connection

        monkeypatch.setattr(sqlite3, "connect", traced)
        return seen


    def test_the_list_takes_few_statements(client, selects):
        books = client.get("/books").json
        assert len(books) == 52 and 1 <= len(selects) <= 2
        assert books[0] == {
            "id": 2,
            "isbn": "9780000000019",
            "title": "Moss",
            "copies": 2,
            "available": 1,
        }
        assert books[1]["available"] == 1


    @pytest.mark.parametrize("path", ["/books", "/books/2"])
    def test_loans_are_found_by_index(client, selects, sql, path):
        client.get(path)
        plans = [
            row[3] for it in selects for row in sql.execute(f"EXPLAIN QUERY PLAN {it}")
        ]
        indexes = [row[1] for row in sql.execute("PRAGMA index_list(loans)")]
        assert any(name in step for name in indexes for step in plans), plans
reference: |+
  diff --git a/library/books.py b/library/books.py
  --- a/library/books.py
  +++ b/library/books.py
  @@ -10,20 +10,23 @@ from library import db, inputs, isbn

   routes = Blueprint("books", __name__)

  +BOOKS = """
  +    SELECT *, copies - (
  +        SELECT count(*) FROM loans WHERE book_id = books.id AND returned IS NULL
  +    ) AS available FROM books
  +"""
  +

   def find(book_id: int) -> dict[str, Any]:
  -    row = db.get().execute("SELECT * FROM books WHERE id = ?", [book_id]).fetchone()
  +    row = db.get().execute(BOOKS + "WHERE id = ?", [book_id]).fetchone()
       if row is None:
           abort(404, "no such book")
  -    query = "SELECT count(*) FROM loans WHERE book_id = ? AND returned IS NULL"
  -    lent = db.get().execute(query, [book_id]).fetchone()[0]
  -    return {**row, "available": row["copies"] - lent}
  +    return dict(row)


   @routes.get("/books")
   def index() -> ResponseReturnValue:
  -    rows = db.get().execute("SELECT id FROM books ORDER BY title").fetchall()
  -    return [find(row["id"]) for row in rows]
  +    return [dict(row) for row in db.get().execute(BOOKS + "ORDER BY title")]


   @routes.get("/books/<int:book_id>")
  diff --git a/library/db.py b/library/db.py
  --- a/library/db.py
  +++ b/library/db.py
  @@ -26,6 +26,7 @@ MIGRATIONS = [
           returned TEXT
       );
       """,
  +    "CREATE INDEX open_loans ON loans (book_id) WHERE returned IS NULL;",
   ]


