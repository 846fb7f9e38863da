import pytest

from wallet import accounts, money
from wallet.errors import Conflict
from wallet.statements import statement
from wallet.transfers import transfer


def test_a_transfer_moves_money(db):
    transfer(db, 1, 2, 300)
    assert [accounts.get(db, n)["balance"] for n in (1, 2)] == [700, 800]


def test_an_account_cannot_be_overdrawn(db):
    with pytest.raises(Conflict):
        transfer(db, 2, 1, 501)
    assert accounts.get(db, 2)["balance"] == 500


def test_a_statement_names_the_other_party(db):
    transfer(db, 1, 2, 300)
    assert statement(db, 2) == [{"id": 1, "party": "A", "amount": 300}]


def test_an_account_is_opened_empty(client):
    response = client.post("/accounts", json={"owner": "D"})
    assert (response.status_code, response.json["balance"]) == (201, 0)


@pytest.mark.parametrize(("target", "status"), [(2, 201), (1, 400), (9, 404)])
def test_refusals_have_their_status(client, target, status):
    body = {"source": 1, "target": target, "amount": 5}
    assert client.post("/transfers", json=body).status_code == status


def test_an_even_split():
    assert money.split(90, 3) == [30, 30, 30]
