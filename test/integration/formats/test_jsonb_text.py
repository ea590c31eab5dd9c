"""The worker prints jsonb itself. Byte for byte, that is the text that the server prints.

Set KAFKA_SINK_TEST_SEED to try other values than the usual ones.
"""

import json
from random import Random

import pytest

from formats.random_values import ALPHABETS, SEED

EDGES = [
    *("null", "true", "false", '""', "0", "-0.0", "{}", "[]", "[[], {}, [[]]]", '{"": {"": []}}'),
    # These print as far more than is stored.
    *("1e131071", "[-1e-16383, 1e9000]", json.dumps("\x01" * 70000)),
]


def random_document(random, alphabet, depth=3):
    def string():
        letters = random.choice([alphabet, "abc", "abcdefghijklmno" * 4 + alphabet])
        length = random.randrange(random.choice([4, 10, 20, 150]))
        return json.dumps("".join(random.choices(letters, k=length)), ensure_ascii=False)

    def number():
        whole = random.getrandbits(random.choice([3, 14, 100]))
        fraction = "".join(random.choices("0000123456789", k=random.randint(1, 12)))
        exponent = random.choice([0, 0, random.randint(-300, 300)])
        return random.choice(["", "-"]) + random.choice(
            [str(whole), f"{whole}.{fraction}e{exponent}"]
        )

    if depth == 0 or random.random() < 0.2:
        return random.choice([string(), string(), number(), number(), "null", "true", "false"])

    # Every 32nd child is stored with its offset in place of its length.
    count = random.choice([0, 1, 2, 3, 5, random.randint(15, 70)])
    items = [random_document(random, alphabet, 0 if count > 5 else depth - 1) for _ in range(count)]
    if random.random() < 0.5:
        return f"[{','.join(items)}]"
    return "{" + ",".join(f"{string()}:{item}" for item in items) + "}"


@pytest.mark.parametrize("encoding", ALPHABETS)
def test_random_documents_are_sent_as_the_server_prints_them(new_db, kafka, encoding):
    db = new_db(encoding)
    random = Random(f"{SEED} {encoding}")
    alphabet = ALPHABETS[encoding]
    documents = [random_document(random, alphabet) for _ in range(200)]
    documents += [*EDGES, json.dumps(alphabet * 4000, ensure_ascii=False)]
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, j jsonb)")
    sink = db.create_sink("t", {"topic.partitions": 1, "value.column": "j"})
    with db.connection.cursor().copy("COPY t (j) FROM STDIN") as copy:
        for document in documents:
            copy.write_row([document])
    sink.flush()

    expected = db.column("SELECT convert_to(j::text, 'UTF8') FROM t ORDER BY id")
    assert [message.value for message in kafka.read(sink.topic)] == expected


def test_a_document_may_be_nested_deeper_than_the_workers_stack_allows(db, kafka):
    text = '[{"a": ' * 3000 + "1" + "}, 2]" * 3000
    db.sql("CREATE TABLE t (j jsonb)")
    db.sql("INSERT INTO t VALUES (%s)", [text])
    db.sql(f"ALTER DATABASE {db.name} SET max_stack_depth = '100kB'")
    sink = db.create_sink("t", {"value.column": "j"})
    sink.flush()
    assert [message.value for message in kafka.read(sink.topic)] == [text.encode()]


@pytest.mark.parametrize("document", ["[1e9000, 1]", json.dumps(["\x01" * 70000])], ids=len)
def test_a_document_counts_towards_the_limit_with_the_length_of_its_text(db, kafka, document):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, j jsonb)")
    limit = db.value("SELECT length(%s::jsonb::text)", [document])
    sink = db.create_sink("t", {"row.max.bytes": limit, "on.error": "dead-letter"})
    db.sql("INSERT INTO t VALUES (1, %s::jsonb || '0'), (2, %s)", [document, document])

    assert ['Column "j"' in letter["error"] for letter in sink.dead_letters()] == [True]
    assert kafka.read_ids(sink.topic) == [2]
