import argparse
from pathlib import Path

from sales.pipeline import run

parser = argparse.ArgumentParser(prog="sales")
parser.add_argument("orders", type=Path)
parser.add_argument("reports", type=Path)
arguments = parser.parse_args()
run(arguments.orders, arguments.reports)
