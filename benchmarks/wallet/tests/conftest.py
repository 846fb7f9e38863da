import glob
import os
import shutil
import subprocess
import tempfile

import pytest

from wallet import accounts
from wallet.api import create_app
from wallet.db import connect, migrate


@pytest.fixture(scope="session")
def dsn():
    """A real server, on a socket in a folder of its own."""
    folders = [*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]]
    pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join(folders))
    assert pg_ctl, "PostgreSQL is missing: `apt install postgresql` installs it"
    # It refuses to run as root, and a socket's path must be short.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def control(*words):
            command = [pg_ctl, "-s", "-D", f"{folder}/data", *words]
            subprocess.run(command, check=True, cwd=folder, user=user)

        control("init", "-o", "--no-sync -A trust -U wallet -E UTF8 --locale=C")
        control("start", "-l", "log", "-o", f"-F -h '' -k {folder} -p 5432")
        yield f"host={folder} port=5432 user=wallet dbname=postgres"
        control("stop", "-m", "immediate")


@pytest.fixture
def db(dsn):
    """Account 1 has 1000 cents, account 2 has 500, and account 3 has none."""
    with connect(dsn) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        migrate(db)
        for owner, balance in [("A", 1000), ("B", 500), ("C", 0)]:
            accounts.create(db, owner, balance)
        yield db


@pytest.fixture
def client(dsn, db):
    return create_app(dsn).test_client()
