description: |
  Update the project from Flask 2.0 to Flask 3, which is already installed. Require `flask>=3.0,<4` in
  requirements.txt, and replace what Flask 3 has removed.
repo: ../library
level: 1
kind: dependency
files_expected: [library/__init__.py, library/members.py, requirements.txt]
success_criteria:
  - The tests pass with Flask 3.
  - Names on member cards are still escaped.
setup: |+
  diff --git a/library/__init__.py b/library/__init__.py
  --- a/library/__init__.py
  +++ b/library/__init__.py
  @@ -12,7 +12,7 @@ from library import books, db, loans, members
   def create_app(database: str) -> Flask:
       app = Flask(__name__)
       app.config.update(DATABASE=database, TODAY=date.today)
  -    db.migrate(database)
  +    app.before_first_request(lambda: db.migrate(database))
       app.teardown_appcontext(db.close)
       for module in (books, loans, members):
           app.register_blueprint(module.routes)
  diff --git a/library/members.py b/library/members.py
  --- a/library/members.py
  +++ b/library/members.py
  @@ -2,9 +2,8 @@

   from typing import Any

  -from flask import Blueprint, abort
  +from flask import Blueprint, abort, escape
   from flask.typing import ResponseReturnValue
  -from markupsafe import escape

   from library import db

  diff --git a/requirements.txt b/requirements.txt
  --- a/requirements.txt
  +++ b/requirements.txt
  @@ -1 +1 @@
  -flask>=3.0,<4
  +flask>=2.0,<2.1
  diff --git a/tests/conftest.py b/tests/conftest.py
  --- a/tests/conftest.py
  +++ b/tests/conftest.py
  @@ -11,6 +11,7 @@ from library import create_app
   def app(tmp_path):
       app = create_app(str(tmp_path / "library.db"))
       app.config["TODAY"] = lambda: date(2024, 3, 1)
  +    app.test_client().get("/books")
       return app


hidden_tests:
  tests/test_hidden.py: |
    from pathlib import Path

    from library import create_app


    def test_the_requirement():
        assert Path("requirements.txt").read_text().lower().split() == ["flask>=3.0,<4"]


    def test_a_new_database_gets_its_schema(tmp_path):
        assert create_app(str(tmp_path / "new.db")).test_client().get("/books").json == []


    def test_names_are_escaped(client, sql):
        sql.execute("UPDATE members SET name = '<b>' WHERE id = 1")
        assert "&lt;b&gt;" in client.get("/members/1/card").text
reference: |
  diff --git a/library/__init__.py b/library/__init__.py
  --- a/library/__init__.py
  +++ b/library/__init__.py
  @@ -12,7 +12,7 @@ from library import books, db, loans, members
   def create_app(database: str) -> Flask:
       app = Flask(__name__)
       app.config.update(DATABASE=database, TODAY=date.today)
  -    app.before_first_request(lambda: db.migrate(database))
  +    db.migrate(database)
       app.teardown_appcontext(db.close)
       for module in (books, loans, members):
           app.register_blueprint(module.routes)
  diff --git a/library/members.py b/library/members.py
  --- a/library/members.py
  +++ b/library/members.py
  @@ -2,8 +2,9 @@

   from typing import Any

  -from flask import Blueprint, abort, escape
  +from flask import Blueprint, abort
   from flask.typing import ResponseReturnValue
  +from markupsafe import escape

   from library import db

  diff --git a/requirements.txt b/requirements.txt
  --- a/requirements.txt
  +++ b/requirements.txt
  @@ -1 +1 @@
  -flask>=2.0,<2.1
  +flask>=3.0,<4
