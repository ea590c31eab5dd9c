"""With default settings, a statement that gives a secret is not in the server's log."""

import json


def test_a_statement_with_a_secret_is_not_logged(db, kafka):
    db.create_orders()
    db.create_server("k", {"bootstrap.servers": kafka.bootstrap})
    options = json.dumps(
        {"bootstrap.servers": kafka.bootstrap, "topic": db.topic("t"), "sasl.password": "Xq7"}
    )
    misspelt = options.replace("sasl.password", "SASL_PASSWORD")

    db.sql(f"SELECT kafka_sink.create_sink('plain', 'orders', '{options}')")
    db.sql(f"DO $$BEGIN PERFORM kafka_sink.create_sink('nested', 'orders', '{options}'); END$$")
    for failing in [
        f"SELECT kafka_sink.create_sink('s', 'no such', '{options}')",
        f"SELECT kafka_sink.create_sink('s', 'orders', '{misspelt}')",
        f"SELECT kafka_sink.alter_sink('missing', '{options}')",
        "SELECT kafka_sink.execute($$ALTER SINK missing SET (sasl.password = 'Xq7')$$)",
        "SELECT kafka_sink.execute($$ALTER SINK plain SET (sasl.password 'Xq7')$$)",
        """CREATE USER MAPPING FOR PUBLIC SERVER k OPTIONS (acks '1', "sasl.password" 'Xq7')""",
    ]:
        db.error(failing)
    db.error("SELECT kafka_sink.alter_sink('has_none', '{}')")

    log = db.server.log.text()
    assert "Xq7" not in log
    assert "STATEMENT:  SELECT kafka_sink.alter_sink('has_none'" in log
