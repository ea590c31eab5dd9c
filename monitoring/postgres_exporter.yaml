# Queries for postgres_exporter, which give the numbers of kafka_sink.metrics() the same names:
#
#   postgres_exporter --extend.query-path=postgres_exporter.yaml
#
# Connect it to each database that has sinks, as a member of pg_monitor.

kafka_sink:
  query: SELECT * FROM kafka_sink.sink_metrics
  metrics:
    - database: {usage: LABEL, description: Database}
    - sink: {usage: LABEL, description: Sink}
    - healthy: {usage: GAUGE, description: Whether the sink is running with no problem.}
    - failed: {usage: GAUGE, description: Whether the sink has stopped until a person resumes it.}
    - paused: {usage: GAUGE, description: Whether the sink is paused.}
    - needs_action: {usage: GAUGE, description: Whether the sink's health asks for a person.}
    - lag_seconds: {usage: GAUGE, description: Age of the oldest undelivered commit.}
    - lag_bytes: {usage: GAUGE, description: WAL after the last delivered commit.}
    - retained_wal_bytes: {usage: GAUGE, description: WAL that the sink's slot holds back.}
    - wal_limit_bytes: {usage: GAUGE, description: The setting max_slot_wal_keep_size.}
    - slot_lost_in_seconds: {usage: GAUGE, description: Estimated time until the slot is lost or fills the disk.}
    - brokers_up: {usage: GAUGE, description: Brokers that are alive.}
    - queue_bytes: {usage: GAUGE, description: Batches that wait for the writer.}
    - write_latency_p99_seconds: {usage: GAUGE, description: Recent wait for an acknowledgement.}
    - dead_letters_open: {usage: GAUGE, description: Dead letters that wait for a decision.}
    - dead_letters_total: {usage: COUNTER, description: Records that became dead letters.}
    - records_total: {usage: COUNTER, description: Records delivered.}
    - bytes_total: {usage: COUNTER, description: Bytes delivered.}
    - errors_total: {usage: COUNTER, description: Problems met.}
    - restarts_total: {usage: COUNTER, description: Restarts of the sink's worker.}
    - epochs_committed_total: {usage: COUNTER, description: Epochs that Kafka confirmed.}
    - epochs_rolled_back_total: {usage: COUNTER, description: Epochs that had to be sent again.}
    - throttled: {usage: GAUGE, description: Whether a quota in Kafka holds the sink back.}
    - lock_wait_seconds: {usage: GAUGE, description: How long the worker has been waiting for a lock.}
    - vacuum_held_seconds: {usage: GAUGE, description: How long a snapshot has been holding back vacuum.}
    - failover_ready: {usage: GAUGE, description: Whether the sink would go on after a failover.}
    - standbys: {usage: GAUGE, description: Standbys that could be promoted.}

kafka_sink_topic:
  query: SELECT * FROM kafka_sink.topic_metrics
  metrics:
    - database: {usage: LABEL, description: Database}
    - sink: {usage: LABEL, description: Sink}
    - topic: {usage: LABEL, description: Topic}
    - messages_total: {usage: COUNTER, description: Messages that Kafka acknowledged.}
    - bytes_total: {usage: COUNTER, description: Bytes of their keys and values.}
    - partitions: {usage: GAUGE, description: Partitions of the topic.}
    - under_replicated_partitions: {usage: GAUGE, description: Partitions with a replica out of sync.}
    - start_offset: {usage: GAUGE, description: Sum of the partitions' first offsets.}
    - end_offset: {usage: GAUGE, description: Sum of the partitions' next offsets.}
    - records_retained: {usage: GAUGE, description: Offsets between start and end.}
