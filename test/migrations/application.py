"""The tables that a run starts with, their options, and the SQL that creates a table."""

from migrations.model import HIDDEN_WORD, IDS_PER_PARTITION, Column, Table

SCHEMAS = ("app_a", "app_b", "app_c")

# The groups that a table with a filter sends are those below this.
SENT_GROUPS = 3


def _table(schema: str, name: str) -> Table:
    """Its data columns have names of their own, so that no other table's exclusions cover them."""
    columns = [
        Column("id", "int", "id"),
        Column("alt", "int", "alt"),
        Column("grp", "int", "group"),
        Column("n", "int", "counter"),
        Column(f"{name}_body"),
        Column(f"{name}_code", "varchar(40)"),
        Column(f"{name}_count", "int"),
        Column(f"{name}_ssn"),
        Column(f"{name}_{HIDDEN_WORD}"),
    ]
    return Table(schema, name, columns, given_exclusions=[f"{name}_ssn"], excluded={f"{name}_ssn"})


def first_tables() -> list[Table]:
    users, orders = _table("app_a", "users"), _table("app_a", "orders")
    items, accounts = _table("app_b", "items"), _table("app_b", "accounts")
    events, notes = _table("app_c", "events"), _table("app_c", "notes")

    for table in (orders, events):
        table.partitions = {number: f"{table.name}_{number}" for number in range(2)}
    orders.is_filtered = notes.is_filtered = True
    accounts.is_keyed_by_alt = True
    items.listed = {column.name for column in items.sent_columns()}
    items.given_exclusions, items.excluded = [], set()
    return [users, orders, items, accounts, events, notes]


def options_of(table: Table) -> dict[str, object]:
    """For a table that no migration has changed."""
    options: dict[str, object] = {}
    if table.given_exclusions:
        options["columns.exclude"] = table.given_exclusions
    if table.listed is not None:
        options["columns"] = sorted(table.listed)
    if table.is_filtered:
        options["filter"] = f"{table.column('group').name} < {SENT_GROUPS}"
    if table.is_keyed_by_alt:
        options["key.column"] = table.column("alt").name
    return options


def bounds(number: int) -> str:
    return f"FOR VALUES FROM ({number * IDS_PER_PARTITION}) TO ({(number + 1) * IDS_PER_PARTITION})"


def create_partition(table: Table, number: int) -> str:
    assert table.partitions is not None
    name = f"{table.schema}.{table.partitions[number]}"
    return f"CREATE TABLE {name} PARTITION OF {table} {bounds(number)}"


def create(table: Table, *, like: Table | None = None, with_key: bool = True) -> str:
    """The statements that make the table, with its partitions."""
    items = [column.definition for column in table.columns]
    if with_key:
        items.append(f"PRIMARY KEY ({table.names(table.key)})")
    statements = [
        f"CREATE TABLE {table} ({f'LIKE {like} INCLUDING ALL' if like else ', '.join(items)})"
    ]
    if table.partitions is not None:
        statements[0] += f" PARTITION BY RANGE ({table.column('id').name})"
        statements += [create_partition(table, number) for number in table.partitions]
    if table.is_keyed_by_alt and not like:
        statements.append(f"CREATE UNIQUE INDEX ON {table} ({table.column('alt').name})")
    return "; ".join(statements)
