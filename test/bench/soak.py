"""Checks how cost grows with a huge transaction, a long outage, many tables, and bad rows."""

from bench.command import main
from bench.huge_transaction import huge_transaction
from bench.outage import outage
from bench.outbox import bad_transaction
from bench.tables import tables

if __name__ == "__main__":
    main(
        __doc__,
        {
            "transaction": huge_transaction,
            "outage": outage,
            "tables": tables,
            "bad-rows": bad_transaction,
        },
        runs=1,
    )
