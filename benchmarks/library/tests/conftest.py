import sqlite3
from contextlib import closing
from datetime import date

import pytest

from library import create_app


@pytest.fixture
def app(tmp_path):
    app = create_app(str(tmp_path / "library.db"))
    app.config["TODAY"] = lambda: date(2024, 3, 1)
    return app


@pytest.fixture
def sql(app):
    with closing(sqlite3.connect(app.config["DATABASE"], isolation_level=None)) as db:
        yield db


@pytest.fixture
def client(app, sql):
    """The library has one copy of book 1, two of book 2, and three members."""
    sql.executescript("""
        INSERT INTO books (isbn, title, copies)
        VALUES ('9780000000002', 'Tides', 1), ('9780000000019', 'Moss', 2);
        INSERT INTO members (name, email) VALUES
        ('A', 'a@example.com'), ('B', 'b@example.com'), ('C', 'c@example.com');
    """)
    return app.test_client()
