"""Migrations of whole tables, partitions and schemas."""

from collections.abc import Iterable

from migrations import application, writes
from migrations.model import IDS_PER_PARTITION, Table
from migrations.step import Kind, Statements, Step, call

_MOST_LEFT_BEHIND = 2
_MOST_PARTITIONS = 4


def _drop(step: Step, table: Table) -> str:
    step.model.others.remove(table)
    if table.schema in application.SCHEMAS:
        return f"DROP TABLE {table}"
    return f"DROP SCHEMA {table.schema} CASCADE"


def _tidy_up(step: Step) -> Statements:
    while len(step.model.others) > _MOST_LEFT_BEHIND:
        yield _drop(step, step.model.others[0])


def _copy_rows(source: Table, target: Table, step: Step) -> str:
    some = f"{source.column('id').name} % 5 <> {step.rng.randrange(6)}"
    return f"INSERT INTO {target} SELECT * FROM {source} WHERE {some}"


def _new_partitions(step: Step, table: Table) -> dict[int, str] | None:
    if table.partitions is None:
        return None
    return {number: step.fresh("part") for number in table.partitions}


def _retire(step: Step, name: str) -> Table:
    """What the table becomes once it has this name, and another has taken its own."""
    old = step.table.copy(step.table.schema, name)
    old.partitions = step.table.partitions
    return old


def table_swap(step: Step) -> Statements:
    model, table = step.model, step.table
    new = model.add(table.copy(table.schema, step.fresh("new")))
    new.partitions = _new_partitions(step, table)
    yield application.create(new, like=table)
    yield _copy_rows(table, new, step)

    name, old = table.name, _retire(step, step.fresh("old"))
    table.name = old.name
    yield f"ALTER TABLE {table.schema}.{name} RENAME TO {old.name}"
    table.name, table.partitions = name, new.partitions
    model.others.remove(new)
    model.add(old)
    yield f"ALTER TABLE {new} RENAME TO {name}"
    yield from [_drop(step, old)] if step.chance(0.7) else _tidy_up(step)


def rotate(step: Step) -> Statements:
    table, name = step.table, step.table.name
    old = _retire(step, step.fresh("old"))
    table.name = old.name
    yield f"ALTER TABLE {table.schema}.{name} RENAME TO {old.name}"
    table.name, table.partitions = name, _new_partitions(step, table)
    step.model.add(old)
    yield application.create(table, like=old)
    yield writes.insert(table, step.rng, 5)
    yield from _tidy_up(step)


def rename_table(step: Step) -> Statements:
    before = str(step.table)
    step.table.name = step.fresh("renamed")
    yield f"ALTER TABLE {before} RENAME TO {step.table.name}"


def _create_again(step: Step, tables: Iterable[Table]) -> Statements:
    for table in tables:
        step.model.absent.remove(str(table))
        yield application.create(table)
        yield writes.insert(table, step.rng, 5)


def recreate(step: Step) -> Statements:
    step.model.absent.add(str(step.table))
    yield f"DROP TABLE {step.table}"
    yield from _create_again(step, [step.table])


def recreate_schema(step: Step) -> Statements:
    model, schema = step.model, step.table.schema
    tables = [table for table in model.main if table.schema == schema]
    model.absent |= {str(table) for table in tables}
    model.others = [table for table in model.others if table.schema != schema]
    yield f"DROP SCHEMA {schema} CASCADE"
    yield f"CREATE SCHEMA {schema}"
    yield from _create_again(step, tables)


def restore_clean(step: Step) -> Statements:
    """In the order of pg_dump --clean: the key goes first, and comes last."""
    table, saved = step.table, step.fresh("saved")
    yield f"CREATE TEMP TABLE {saved} AS TABLE {table}"
    yield f"ALTER TABLE {table} DROP CONSTRAINT {step.key_constraint()}"
    step.model.absent.add(str(table))
    yield f"DROP TABLE {table}"
    step.model.absent.remove(str(table))
    yield application.create(table, with_key=False)
    yield f"INSERT INTO {table} TABLE {saved}; DROP TABLE {saved}"
    yield f"ALTER TABLE {table} ADD PRIMARY KEY ({table.names(table.key)})"


def truncate(step: Step) -> Statements:
    table = step.table
    leaf = step.rng.choice([table.name, *(table.partitions or {}).values()])
    yield f"TRUNCATE {table.schema}.{leaf}"
    yield writes.insert(table, step.rng, 4)


def copy_table(step: Step) -> Statements:
    copy = step.model.add(step.table.copy(step.table.schema, step.fresh("copy")))
    yield application.create(copy, like=step.table)
    yield _copy_rows(step.table, copy, step)
    yield from _tidy_up(step)


def keyless_table(step: Step) -> Statements:
    copy = step.model.add(step.table.copy(step.table.schema, step.fresh("keyless")))
    yield application.create(copy, with_key=False)
    yield _copy_rows(step.table, copy, step)
    constraint = step.rng.choice(["PRIMARY KEY", "UNIQUE"])
    yield f"ALTER TABLE {copy} ADD {constraint} ({copy.names(copy.key)})"
    yield from _tidy_up(step)


def removed_table(step: Step) -> Statements:
    """It stays out, also once it has been made again."""
    copy = step.model.add(step.table.copy(step.table.schema, step.fresh("removed")))
    yield application.create(copy)
    if copy.topic is not None:
        copy.topic = None
        yield call("remove_table", copy)
    yield _drop(step, copy)
    step.model.others.append(copy)
    yield application.create(copy)
    yield from _tidy_up(step)


def tenant(step: Step) -> Statements:
    model, schema = step.model, step.fresh("tenant")
    model.followed_schemas.add(schema)
    yield f"CREATE SCHEMA {schema}"
    yield call("add_table", f"{schema}.*")
    copy = model.add(step.table.copy(schema, step.table.name))
    yield application.create(copy, like=step.table)
    yield _copy_rows(step.table, copy, step)
    if step.chance(0.3):
        copy.topic = None
        yield call("remove_table", f"{schema}.*")
    yield from _tidy_up(step)


def remove_partition(step: Step) -> Statements:
    """Any but the first, which takes the rows that are given no id."""
    table = step.table
    assert table.partitions is not None
    name = table.partitions.pop(step.rng.choice(sorted(table.partitions)[1:]))
    if step.chance(0.3):
        yield f"DROP TABLE {table.schema}.{name}"
        return
    step.model.add(table.copy(table.schema, name))
    yield f"ALTER TABLE {table} DETACH PARTITION {table.schema}.{name}"
    yield from _tidy_up(step)


def _free_number(step: Step) -> int:
    return step.rng.choice(sorted(set(range(_MOST_PARTITIONS)) - set(step.table.partitions or {})))


def create_partition(step: Step) -> Statements:
    table, number = step.table, _free_number(step)
    assert table.partitions is not None
    table.partitions[number] = step.fresh("part")
    yield application.create_partition(table, number)


def attach_partition(step: Step) -> Statements:
    table, number = step.table, _free_number(step)
    assert table.partitions is not None
    loaded = step.model.add(table.copy(table.schema, step.fresh("part")))
    indexes = step.rng.choice(["ALL", "DEFAULTS"])
    yield f"CREATE TABLE {loaded} (LIKE {table} INCLUDING {indexes})"
    yield writes.insert(loaded, step.rng, 4)

    # No more is written to it by its own name.
    step.model.others.remove(loaded)
    key = loaded.column("id").name
    yield f"UPDATE {loaded} SET {key} = {key} + {number * IDS_PER_PARTITION}"
    table.partitions[number] = loaded.name
    yield f"ALTER TABLE {table} ATTACH PARTITION {loaded} {application.bounds(number)}"


def _can_grow(table: Table) -> bool:
    return table.partitions is not None and len(table.partitions) < _MOST_PARTITIONS


KINDS = [
    Kind("table swap", table_swap, weight=3),
    Kind("rotate a table", rotate, weight=1),
    Kind("rename a table", rename_table, weight=1),
    Kind("recreate a table", recreate),
    Kind("recreate a schema", recreate_schema, weight=1),
    Kind("restore with --clean", restore_clean, weight=1),
    Kind("truncate", truncate),
    Kind("copy a table", copy_table, weight=1),
    Kind("keyless table", keyless_table, weight=1),
    Kind("recreate a removed table", removed_table, weight=1),
    Kind("tenant", tenant, weight=1),
    Kind("create a partition", create_partition, _can_grow),
    Kind("attach a partition", attach_partition, _can_grow),
    Kind("detach or drop a partition", remove_partition, lambda t: len(t.partitions or {}) > 1, 4),
]
