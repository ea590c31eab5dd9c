"""Checks that memory stays flat through a huge transaction and a long broker outage."""

from bench.command import main
from bench.huge_transaction import huge_transaction
from bench.outage import outage

if __name__ == "__main__":
    main(__doc__, {"transaction": huge_transaction, "outage": outage}, runs=1)
