"""What a table's rows must look like as JSON, worked out without the extension.

The answer is the server's own to_json under fixed settings, except that bytea is base64 and money
a plain number, at any depth. to_json calls a type's cast to json and the extension does not, so
of the types that have one, only hstore is predicted correctly.
"""

import base64
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import psycopg
from psycopg.rows import TupleRow

from rig.rows import parse_json

Connection = psycopg.Connection[TupleRow]

# Turns what to_json made of a value, which is not NULL, into what the extension must make of it.
Correction = Callable[[Any], Any]

SETTINGS = """
    SET TimeZone = 'UTC';
    SET DateStyle = 'ISO';
    SET IntervalStyle = 'iso_8601';
    SET extra_float_digits = 1;
    SET bytea_output = 'hex';
    SET search_path = pg_catalog;
"""

_PRIMARY_KEY = """
    SELECT string_agg('source_row.' || quote_ident(attname), ', ' ORDER BY ordinal)
    FROM pg_index, unnest(indkey) WITH ORDINALITY AS key (number, ordinal), pg_attribute
    WHERE indrelid = %s AND indisprimary AND attrelid = indrelid AND attnum = number
"""


def rows_as_json(connection: Connection, table: str, order_by: str | None) -> list[Any]:
    """Changes the connection's settings. Without an order or a key, rows come in physical order."""
    query = "SELECT oid, reltype FROM pg_class WHERE oid = %s::regclass"
    relation, row_type = _one_row(connection, query, table)
    connection.execute(SETTINGS)

    (name,) = _one_row(connection, "SELECT %s::oid::regclass::text", relation)
    (key,) = _one_row(connection, _PRIMARY_KEY, relation)
    order = order_by or key or "tableoid, ctid"
    query = f"SELECT to_json(source_row.*)::text FROM {name} AS source_row ORDER BY {order}"
    rows = [parse_json(text) for (text,) in connection.execute(query)]

    correct = _correction_for(connection, row_type)
    return [correct(row) for row in rows] if correct else rows


def _one_row(connection: Connection, query: str, *parameters: object) -> TupleRow:
    (row,) = connection.execute(query, parameters).fetchall()
    return row


def _correction_for(connection: Connection, type_oid: int) -> Correction | None:
    query = """
        SELECT oid::regtype::text, typbasetype, typelem, typrelid FROM pg_type WHERE oid = %s
    """
    name, base_type, element_type, relation = _one_row(connection, query, type_oid)
    if name == "bytea":
        return _correct_bytea
    if name == "money":
        (scale,) = _one_row(connection, "SELECT scale(0::money::numeric)")
        return partial(_correct_money, scale)
    if base_type:
        return _correction_for(connection, base_type)
    if element_type:
        correct_element = _correction_for(connection, element_type)
        return partial(_correct_array, correct_element) if correct_element else None
    if relation:
        fields = _field_corrections(connection, relation)
        return partial(_correct_record, fields) if fields else None
    return None


def _field_corrections(connection: Connection, relation: int) -> dict[str, Correction]:
    query = """
        SELECT attname, atttypid FROM pg_attribute
        WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
    """
    return {
        name: correct
        for name, type_oid in connection.execute(query, [relation]).fetchall()
        if (correct := _correction_for(connection, type_oid))
    }


def _correct_bytea(text: str) -> str:
    return base64.b64encode(bytes.fromhex(text.removeprefix("\\x"))).decode()


def _correct_money(scale: int, text: str) -> Any:
    sign = "-" if "-" in text or "(" in text else ""
    whole, fraction = divmod(int(re.sub(r"\D", "", text)), 10**scale)
    return parse_json(f"{sign}{whole}.{fraction:0{scale}}" if scale else f"{sign}{whole}")


def _correct_array(correct_element: Correction, value: Any) -> Any:
    if isinstance(value, list):
        return [_correct_array(correct_element, item) for item in value]
    return None if value is None else correct_element(value)


def _correct_record(fields: dict[str, Correction], record: dict[str, Any]) -> dict[str, Any]:
    return record | {
        name: correct(record[name]) for name, correct in fields.items() if record[name] is not None
    }
