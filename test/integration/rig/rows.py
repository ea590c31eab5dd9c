"""Parsing JSON without losing digits, and comparing many rows at once."""

import json
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice
from typing import Any, NoReturn


def _parse_integer(digits: str) -> int | Decimal:
    # int would lose the sign of a zero, and refuses numbers as long as "numeric" allows.
    return Decimal(digits) if digits == "-0" or len(digits) > 1000 else int(digits)


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"a bare {word} is not JSON")


_DECODER = json.JSONDecoder(
    parse_float=Decimal, parse_int=_parse_integer, parse_constant=_refuse_constant
)


def parse_json(text: str | bytes) -> Any:
    """Parse strict JSON in UTF-8. Fractions become Decimal."""
    return _DECODER.decode(text if isinstance(text, str) else text.decode())


def assert_same_rows(
    actual: Iterable[Any], expected: Iterable[Any], *, allow_repeats: bool = False
) -> None:
    """Compare rows in any order, and report a few differences however many rows there are.

    Stricter than ==: column order counts, 1.50 is not 1.5, and true is not 1.
    """
    got = Counter(map(repr, actual))
    wanted = Counter(map(repr, expected))
    surplus = got - wanted
    differences = {
        "missing": list((wanted - got).elements()),
        "unexpected": [row for row in surplus.elements() if row not in wanted],
        "repeated": [] if allow_repeats else [row for row in surplus.elements() if row in wanted],
    }
    report = [
        f"{len(rows)} {kind}, such as:" + "".join(f"\n  {row[:2000]}" for row in islice(rows, 3))
        for kind, rows in differences.items()
        if rows
    ]
    assert not report, "\n".join([f"of {wanted.total()} rows:", *report])
