"""Connections and migrations."""

from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import dict_row

Row = dict[str, Any]
Connection = psycopg.Connection[Row]


def connect(dsn: str) -> Connection:
    return psycopg.connect(dsn, autocommit=True, row_factory=dict_row)


def migrate(db: Connection) -> None:
    db.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
    done = {row["name"] for row in db.execute("SELECT name FROM migrations")}
    for path in sorted(Path(__file__).with_name("migrations").glob("*.sql")):
        if path.name not in done:
            with db.transaction():
                db.execute(path.read_bytes())
                db.execute("INSERT INTO migrations VALUES (%s)", [path.name])
