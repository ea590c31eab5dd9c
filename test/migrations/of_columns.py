"""Migrations of columns and keys."""

from migrations import writes
from migrations.model import HIDDEN_WORD, Column, Role, Table
from migrations.step import Kind, Statements, Step, call, data_columns

_MOST_DATA_COLUMNS = 9


def _add(step: Step, column: Column, default: str = "") -> str:
    step.table.columns.append(column)
    return f"ALTER TABLE {step.table} ADD {column.definition} {default}"


def _drop(step: Step, column: Column) -> str:
    step.table.columns.remove(column)
    return f"ALTER TABLE {step.table} DROP {column.name}"


def _rename(step: Step, column: Column, name: str) -> str:
    statement = f"ALTER TABLE {step.table} RENAME {column.name} TO {name}"
    step.table.rename(column, name)
    return statement


def _make_room(step: Step) -> Statements:
    if len(data_columns(step.table)) >= _MOST_DATA_COLUMNS:
        hidden = len(data_columns(step.table, hidden=True)) > _MOST_DATA_COLUMNS // 2
        yield _drop(step, step.data_column(hidden=hidden))


def add_column(step: Step) -> Statements:
    yield from _make_room(step)
    name = step.fresh(step.rng.choice(["c", "c", HIDDEN_WORD]))
    yield _add(step, Column(name))


def add_column_with_default(step: Step) -> Statements:
    yield from _make_room(step)
    column = Column(step.fresh("c"), step.rng.choice(["int", "text", "varchar(40)"]))
    yield _add(step, column, step.rng.choice(["DEFAULT 7", "DEFAULT floor(random() * 1000)"]))


def rename_column(step: Step) -> Statements:
    column = step.rng.choice([each for each in step.table.columns if each.role != "counter"])
    yield _rename(step, column, step.fresh("c"))


def drop_column(step: Step) -> Statements:
    yield _drop(step, step.data_column(hidden=False))


def drop_excluded(step: Step) -> Statements:
    yield writes.insert(step.table, step.rng, 1)
    yield _drop(step, step.data_column(hidden=True))


def reuse_name(step: Step) -> Statements:
    """A column that takes a name is hidden or sent like the one that had it."""
    column = step.data_column()
    name = column.name
    if step.table.excludes(name) and step.chance():
        yield from _make_room(step)
        if column in step.table.columns:
            yield _rename(step, column, step.fresh("c"))
    else:
        yield _drop(step, column)
    yield _add(step, Column(name, column.type))


def widen_type(step: Step) -> Statements:
    table = step.table
    fixed = ["counter"] if table.partitions is None else ["counter", "id"]
    column = step.rng.choice([each for each in table.columns if each.role not in fixed])
    if column.is_text:
        column.type = f"varchar({4000 + next(step.numbers)})" if step.chance() else "text"
    else:
        column.type = "bigint" if column.type == "int" else "int"
    using = f"USING {column.name}::{column.type}" if step.chance() else ""
    yield f"ALTER TABLE {table} ALTER {column.name} TYPE {column.type} {using}"


def convert_type(step: Step) -> Statements:
    column = step.data_column(hidden=False)
    using = f"length({column.name})" if column.is_text else f"'was ' || {column.name}"
    column.type = "int" if column.is_text else "text"
    alter = f"ALTER {column.name} DROP DEFAULT, ALTER {column.name} TYPE {column.type}"
    yield f"ALTER TABLE {step.table} {alter} USING {using}"


def _trade_places(step: Step, old: Column, twin: Column) -> Statements:
    """The twin takes the name, and so the options and the role, of the old column."""
    name, retired = old.name, step.fresh("old")
    yield _rename(step, old, retired)

    twin.role, twin.will_show = old.role, False
    if old.role != "data":
        old.role = "spare"
    if step.table.listed is not None:
        step.table.listed.discard(retired)
    yield _rename(step, twin, name)


def twin_column(step: Step) -> Statements:
    table, old = step.table, step.data_column()
    twin = Column(step.fresh("twin"), old.type, will_show=not table.hides(old))
    is_hidden = table.hides(old)
    yield _add(step, twin)
    if not is_hidden:
        yield f"UPDATE {table} SET {twin.name} = {old.name}"
    yield from _trade_places(step, old, twin)
    if is_hidden:
        yield f"UPDATE {table} SET {twin.name} = {old.name}"
    yield _drop(step, old)


def _add_twin_of(step: Step, old: Column) -> tuple[Column, str]:
    twin = Column(step.fresh("twin"), "bigint", old.role)
    statement = _add(step, twin)
    twin.role = "spare"
    return twin, statement


def twin_filter_column(step: Step) -> Statements:
    old = step.table.column("group")
    twin, statement = _add_twin_of(step, old)
    yield statement
    yield from _trade_places(step, old, twin)
    yield _drop(step, old)


def twin_key_column(step: Step) -> Statements:
    """Dropping the old column also drops the key, if it is part of that."""
    table, old = step.table, step.table.column("alt")
    twin, statement = _add_twin_of(step, old)
    yield statement
    if table.is_keyed_by_alt:
        yield f"CREATE UNIQUE INDEX ON {table} ({twin.name})"
    if table.listed is not None and "alt" in table.key:
        # No column outside "columns" is to stay in the key.
        yield f"ALTER TABLE {table} DROP CONSTRAINT {step.key_constraint()}"
    yield from _trade_places(step, old, twin)
    yield _drop(step, old)
    if "alt" in table.key:
        yield f"ALTER TABLE {table} ADD PRIMARY KEY ({table.names(table.key)})"


def _choose_key(step: Step) -> str:
    keys: list[tuple[Role, ...]] = [("id",), ("id", "alt"), ("alt", "id")]
    if step.table.partitions is None:
        keys.append(("alt",))
    step.table.key = step.rng.choice(keys)
    return step.table.names(step.table.key)


def new_key(step: Step) -> Statements:
    table = step.table
    yield f"ALTER TABLE {table} DROP CONSTRAINT {step.key_constraint()}"
    yield f"ALTER TABLE {table} ADD PRIMARY KEY ({_choose_key(step)})"


def new_key_from_index(step: Step) -> Statements:
    table, index = step.table, step.fresh("key")
    yield f"CREATE UNIQUE INDEX {index} ON {table} ({_choose_key(step)})"
    drop = f"DROP CONSTRAINT {step.key_constraint()}"
    yield f"ALTER TABLE {table} {drop}, ADD PRIMARY KEY USING INDEX {index}"


def unique_index_for_key(step: Step) -> Statements:
    table, old = step.table, step.key_constraint()
    changes = [f"DROP CONSTRAINT {old}", f"ADD UNIQUE ({_choose_key(step)})"]
    step.rng.shuffle(changes)
    for change in changes:
        yield f"ALTER TABLE {table} {change}"


def replica_identity(step: Step) -> Statements:
    identity = step.rng.choice(["FULL", "FULL", "DEFAULT", "NOTHING"])
    for name in [step.table.name, *(step.table.partitions or {}).values()]:
        yield f"ALTER TABLE {step.table.schema}.{name} REPLICA IDENTITY {identity}"


def _set_exclusions(table: Table) -> str:
    return call("alter_table", table, {"columns.exclude": table.given_exclusions})


def exclude_column(step: Step) -> Statements:
    """The exclusion also applies to the rows that wait."""
    table, column = step.table, Column(step.fresh("c"))
    yield from _make_room(step)
    if step.rows_wait:
        table.excluded.add(column.name)
    yield _add(step, column)
    yield writes.fill(table, column, step.rng)
    table.excluded.add(column.name)
    table.given_exclusions.append(column.name)
    yield _set_exclusions(table)


def lift_exclusion(step: Step) -> Statements:
    """The marked values are overwritten first, so only a change decoded late could carry one."""
    table, column = step.table, Column(step.fresh("c"))
    yield from _make_room(step)
    yield _add(step, column)
    table.excluded.add(column.name)
    table.given_exclusions.append(column.name)
    yield _set_exclusions(table)
    yield writes.fill(table, column, step.rng)

    column.will_show = True
    yield writes.fill(table, column, step.rng)
    table.excluded.remove(column.name)
    table.given_exclusions.remove(column.name)
    column.will_show = False
    yield _set_exclusions(table)


KINDS = [
    Kind("add a column", add_column),
    Kind("add a column with a default", add_column_with_default),
    Kind("rename a column", rename_column, weight=4),
    Kind("drop a column", drop_column, lambda table: data_columns(table, hidden=False)[2:]),
    Kind("drop an excluded column", drop_excluded, lambda t: data_columns(t, hidden=True)[1:]),
    Kind("reuse a column's name", reuse_name),
    Kind("widen a type", widen_type),
    Kind("convert a type", convert_type, lambda table: data_columns(table, hidden=False)),
    Kind("twin column", twin_column, weight=3),
    Kind("twin of a filter's column", twin_filter_column, lambda table: table.is_filtered, 1),
    Kind("twin of a key's column", twin_key_column),
    Kind("new key", new_key),
    Kind("new key from an index", new_key_from_index, lambda table: table.partitions is None),
    Kind("unique index for a key", unique_index_for_key, lambda t: not t.is_keyed_by_alt, 1),
    Kind("replica identity", replica_identity, weight=1),
    Kind("exclude a column", exclude_column, lambda table: table.given_exclusions, 1),
    Kind("lift an exclusion", lift_exclusion, lambda table: table.given_exclusions, 1),
]
