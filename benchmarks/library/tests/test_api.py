from datetime import date


def borrow(client, book=1, member=1):
    return client.post("/loans", json={"book_id": book, "member_id": member})


def test_books_are_listed_by_title(client):
    assert [book["title"] for book in client.get("/books").json] == ["Moss", "Tides"]


def test_a_book_is_added_once(client):
    book = {"isbn": "978-0-00-000002-6", "title": "Rain", "copies": 3}
    assert client.post("/books", json=book).json["available"] == 3
    assert client.post("/books", json=book).status_code == 409


def test_a_missing_book_is_a_json_error(client):
    response = client.get("/books/9")
    assert (response.status_code, response.json) == (404, {"error": "no such book"})


def test_a_card_shows_the_name(client):
    assert "<h1>A</h1>" in client.get("/members/1/card").text


def test_a_loan_is_due_in_two_weeks(client):
    assert borrow(client).json["due"] == "2024-03-15"


def test_the_last_copy_is_lent_once(client):
    assert [borrow(client, member=n).status_code for n in (1, 2)] == [201, 409]


def test_a_late_return_has_a_fee(app, client):
    borrow(client)
    app.config["TODAY"] = lambda: date(2024, 3, 19)
    assert client.post("/loans/1/return").json["fee"] == 100
    assert client.post("/loans/1/return").status_code == 409
