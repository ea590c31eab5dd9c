# Prometheus alert rules. docs/monitoring.md says what to do about each.
groups:
  - name: kafka_sink
    rules:
      - alert: KafkaSinkFailed
        expr: kafka_sink_failed == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} has stopped; see kafka_sink.health.

      - alert: KafkaSinkNeedsAction
        expr: kafka_sink_needs_action == 1 unless kafka_sink_failed == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} needs a person; see kafka_sink.health.

      - alert: KafkaSinkWaitsForLock
        expr: kafka_sink_lock_wait_seconds > 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} has waited over a minute for a lock.

      - alert: KafkaSinkHoldsBackVacuum
        expr: >-
          kafka_sink_vacuum_held_seconds > 3600
          or (kafka_sink_vacuum_held_seconds > 60 and kafka_sink_needs_action == 1)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} holds back vacuum in every database.

      - alert: KafkaSinkLagging
        expr: kafka_sink_lag_seconds > 60 unless kafka_sink_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} is over a minute behind.

      # The countdown is to max_slot_wal_keep_size or to a full disk, whichever comes first.
      - alert: KafkaSinkSlotAtRisk
        expr: >-
          kafka_sink_slot_lost_in_seconds < 3600
          or kafka_sink_retained_wal_bytes > 0.75 * kafka_sink_wal_limit_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} is about to lose its slot, or to fill the disk.

      # An earlier warning, for a large disk. Fit the figure to yours.
      - alert: KafkaSinkRetainsWal
        expr: kafka_sink_retained_wal_bytes > 10 * 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} holds back over 10 GiB of WAL.

      # Quiet on a server that has had no standby for a day.
      - alert: KafkaSinkNotReadyForFailover
        expr: kafka_sink_failover_ready == 0 and max_over_time(kafka_sink_standbys[1d]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} would not survive a failover; see kafka_sink.health.

      - alert: KafkaSinkDeadLetters
        expr: rate(kafka_sink_dead_letters_total[5m]) > 10
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} in {{ $labels.database }} makes over 10 dead letters a second.

      - alert: KafkaSinkTopicUnderReplicated
        expr: max by (topic) (kafka_sink_topic_under_replicated_partitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Topic {{ $labels.topic }} has partitions with a replica out of sync.

      # kafka_consumergroup_lag comes from kafka_exporter. Only the sinks' topics count.
      - alert: KafkaSinkConsumerBehind
        expr: >-
          sum by (consumergroup, topic) (kafka_consumergroup_lag) > 10000
          and on (topic) kafka_sink_topic_partitions
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.consumergroup }} is over 10,000 events behind on {{ $labels.topic }}.
