import pytest

from sales.clean import clean
from sales.load import read_orders

HEADER = "order_id,date,customer,region,product,quantity,unit_price"


@pytest.fixture
def export(tmp_path):
    def write(*rows):
        path = tmp_path / "orders.csv"
        path.write_text("\n".join([HEADER, *rows]) + "\n")
        return path

    return write


@pytest.fixture
def source(export):
    return export(
        "1,2024-01-05,c1,eu,pen,2,1.50",
        "2,2024-01-20,c2, US ,desk,1,300.00",
        "3,2024-02-02,c1,EU,lamp,2,20.00",
        "4,2024-02-03,c3,EU,pen,0,1.50",
    )


@pytest.fixture
def orders(source):
    return clean(read_orders(source))
