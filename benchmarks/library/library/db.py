"""The schema, and one connection for each request."""

import sqlite3
from contextlib import closing

from flask import current_app, g

MIGRATIONS = [
    """
    CREATE TABLE books (
        id INTEGER PRIMARY KEY,
        isbn TEXT NOT NULL UNIQUE,
        title TEXT NOT NULL,
        copies INTEGER NOT NULL
    );
    CREATE TABLE members (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        email TEXT NOT NULL UNIQUE
    );
    CREATE TABLE loans (
        id INTEGER PRIMARY KEY,
        book_id INTEGER NOT NULL REFERENCES books,
        member_id INTEGER NOT NULL REFERENCES members,
        due TEXT NOT NULL,
        returned TEXT
    );
    """,
]


def migrate(path: str) -> None:
    with closing(sqlite3.connect(path)) as connection:
        done = connection.execute("PRAGMA user_version").fetchone()[0]
        for version, script in enumerate(MIGRATIONS[done:], done + 1):
            connection.executescript(
                f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;"
            )


def get() -> sqlite3.Connection:
    if "db" not in g:
        g.db = sqlite3.connect(current_app.config["DATABASE"], isolation_level=None)
        g.db.row_factory = sqlite3.Row
        g.db.execute("PRAGMA foreign_keys = ON")
    connection: sqlite3.Connection = g.db
    return connection


def close(_error: BaseException | None) -> None:
    if "db" in g:
        g.pop("db").close()
