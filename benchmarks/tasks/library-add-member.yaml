description: |
  Add `POST /members`. It takes JSON with `name` and `email`, and answers 201 with the new member as `GET
  /members/ID` shows it. Spaces around both are dropped, and the address is stored in lower case.
repo: ../library
level: 1
kind: endpoint
files_expected: [library/members.py]
success_criteria:
  - A missing or blank field is a 400.
  - An address is a 400 unless it has exactly one @, with text on both sides.
  - An address that is taken, in whatever case, is a 409.
hidden_tests:
  tests/test_hidden.py: |
    import pytest


    def test_a_member_is_created(client):
        response = client.post("/members", json={"name": " D ", "email": " D@Example.com "})
        assert response.status_code == 201
        assert response.json == {"id": 4, "name": "D", "email": "d@example.com"}
        assert client.get("/members/4").json == response.json


    @pytest.mark.parametrize("email", ["", "d", "@example.com", "d@", "d@e@f", 5, None])
    def test_a_bad_address_is_refused(client, email):
        assert (
            client.post("/members", json={"name": "D", "email": email}).status_code == 400
        )


    @pytest.mark.parametrize(
        "body", [{"email": "d@e.org"}, {"name": " ", "email": "d@e.org"}, []]
    )
    def test_a_name_is_needed(client, body):
        assert client.post("/members", json=body).status_code == 400


    def test_an_address_is_taken_once(client):
        body = {"name": "D", "email": "A@example.com"}
        assert client.post("/members", json=body).status_code == 409
reference: |
  diff --git a/library/members.py b/library/members.py
  --- a/library/members.py
  +++ b/library/members.py
  @@ -1,12 +1,13 @@
   """The people who borrow. They are enrolled at the desk, straight in the database."""

  +import sqlite3
   from typing import Any

   from flask import Blueprint, abort
   from flask.typing import ResponseReturnValue
   from markupsafe import escape

  -from library import db
  +from library import db, inputs

   routes = Blueprint("members", __name__)

  @@ -27,3 +28,17 @@ def show(member_id: int) -> ResponseReturnValue:
   @routes.get("/members/<int:member_id>/card")
   def card(member_id: int) -> ResponseReturnValue:
       return f"<h1>{escape(find(member_id)['name'])}</h1><p>No. {member_id}</p>"
  +
  +
  +@routes.post("/members")
  +def create() -> ResponseReturnValue:
  +    name, email = inputs.text("name"), inputs.text("email").lower()
  +    parts = email.split("@")
  +    if len(parts) != 2 or not all(parts):
  +        abort(400, "email must be an address")
  +    query = "INSERT INTO members (name, email) VALUES (?, ?) RETURNING id"
  +    try:
  +        [row] = db.get().execute(query, [name, email])
  +    except sqlite3.IntegrityError:
  +        abort(409, "that address is taken")
  +    return find(row["id"]), 201
