import pytest
from click.testing import CliRunner

from timelog.cli import main


@pytest.fixture
def file(tmp_path):
    return tmp_path / "timelog.json"


@pytest.fixture
def run(file):
    return lambda *words: CliRunner().invoke(main, ["--file", str(file), *words])
