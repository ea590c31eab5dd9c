"""The sink beside Debezium, wal2json and decoding alone."""
