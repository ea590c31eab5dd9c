# For `promtool test rules`: each alert fires past its threshold, and not short of it.
rule_files: [../monitoring/alerts.yaml]

tests:
  - name: KafkaSinkFailed
    interval: 1m
    input_series:
      - series: 'kafka_sink_failed{database="shop", sink="bad"}'
        values: 1x10
      - series: 'kafka_sink_failed{database="shop", sink="good"}'
        values: 0x10
    alert_rule_test:
      - alertname: KafkaSinkFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop has stopped; see kafka_sink.health.

  - name: KafkaSinkNeedsAction
    interval: 1m
    input_series:
      - series: 'kafka_sink_needs_action{database="shop", sink="bad"}'
        values: 1x10
      - series: 'kafka_sink_needs_action{database="shop", sink="good"}'
        values: 0x10
      - series: 'kafka_sink_needs_action{database="shop", sink="failed"}'
        values: 1x10
      - series: 'kafka_sink_failed{database="shop", sink="failed"}'
        values: 1x10
    alert_rule_test:
      - alertname: KafkaSinkNeedsAction
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop needs a person; see kafka_sink.health.

  - name: KafkaSinkWaitsForLock
    interval: 1m
    input_series:
      - series: 'kafka_sink_lock_wait_seconds{database="shop", sink="bad"}'
        values: 0+60x10
      - series: 'kafka_sink_lock_wait_seconds{database="shop", sink="good"}'
        values: 60x10
    alert_rule_test:
      - alertname: KafkaSinkWaitsForLock
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop has waited over a minute for a lock.

  - name: KafkaSinkHoldsBackVacuum
    interval: 1m
    input_series:
      - series: 'kafka_sink_vacuum_held_seconds{database="shop", sink="bad"}'
        values: 3601x10
      - series: 'kafka_sink_vacuum_held_seconds{database="shop", sink="good"}'
        values: 3000x10
      - series: 'kafka_sink_vacuum_held_seconds{database="shop", sink="stalled"}'
        values: 61x10
      - series: 'kafka_sink_needs_action{database="shop", sink="stalled"}'
        values: 1x10
    alert_rule_test:
      - alertname: KafkaSinkHoldsBackVacuum
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop holds back vacuum in every database.
          - exp_labels: {severity: warning, database: shop, sink: stalled}
            exp_annotations:
              summary: Sink stalled in shop holds back vacuum in every database.

  - name: KafkaSinkLagging
    interval: 1m
    input_series:
      - series: 'kafka_sink_lag_seconds{database="shop", sink="bad"}'
        values: 0+60x10
      - series: 'kafka_sink_lag_seconds{database="shop", sink="good"}'
        values: 60x10
      - series: 'kafka_sink_lag_seconds{database="shop", sink="paused"}'
        values: 0+60x10
      - series: 'kafka_sink_paused{database="shop", sink="paused"}'
        values: 1x10
    alert_rule_test:
      - alertname: KafkaSinkLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop is over a minute behind.

  - name: KafkaSinkSlotAtRisk
    interval: 1m
    input_series:
      - series: 'kafka_sink_slot_lost_in_seconds{database="shop", sink="bad"}'
        values: 3000x10
      - series: 'kafka_sink_slot_lost_in_seconds{database="shop", sink="good"}'
        values: 4000x10
      - series: 'kafka_sink_retained_wal_bytes{database="shop", sink="full"}'
        values: 800x10
      - series: 'kafka_sink_wal_limit_bytes{database="shop", sink="full"}'
        values: 1000x10
      - series: 'kafka_sink_retained_wal_bytes{database="shop", sink="good"}'
        values: 700x10
      - series: 'kafka_sink_wal_limit_bytes{database="shop", sink="good"}'
        values: 1000x10
    alert_rule_test:
      - alertname: KafkaSinkSlotAtRisk
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop is about to lose its slot, or to fill the disk.
          - exp_labels: {severity: critical, database: shop, sink: full}
            exp_annotations:
              summary: Sink full in shop is about to lose its slot, or to fill the disk.

  - name: KafkaSinkRetainsWal
    interval: 1m
    input_series:
      - series: 'kafka_sink_retained_wal_bytes{database="shop", sink="bad"}'
        values: 11000000000x10
      - series: 'kafka_sink_retained_wal_bytes{database="shop", sink="good"}'
        values: 10000000000x10
    alert_rule_test:
      - alertname: KafkaSinkRetainsWal
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop holds back over 10 GiB of WAL.

  - name: KafkaSinkNotReadyForFailover
    interval: 1m
    input_series:
      - series: 'kafka_sink_failover_ready{database="shop", sink="bad"}'
        values: 0x10
      - series: 'kafka_sink_standbys{database="shop", sink="bad"}'
        values: 1x10
      - series: 'kafka_sink_failover_ready{database="shop", sink="deserted"}'
        values: 1 0x9
      - series: 'kafka_sink_standbys{database="shop", sink="deserted"}'
        values: 1 0x9
      - series: 'kafka_sink_failover_ready{database="shop", sink="good"}'
        values: 1x10
      - series: 'kafka_sink_standbys{database="shop", sink="good"}'
        values: 1x10
      - series: 'kafka_sink_failover_ready{database="shop", sink="alone"}'
        values: 0x10
      - series: 'kafka_sink_standbys{database="shop", sink="alone"}'
        values: 0x10
    alert_rule_test:
      - alertname: KafkaSinkNotReadyForFailover
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop would not survive a failover; see kafka_sink.health.
          - exp_labels: {severity: warning, database: shop, sink: deserted}
            exp_annotations:
              summary: Sink deserted in shop would not survive a failover; see kafka_sink.health.

  - name: KafkaSinkDeadLetters
    interval: 1m
    input_series:
      - series: 'kafka_sink_dead_letters_total{database="shop", sink="bad"}'
        values: 0+660x10
      - series: 'kafka_sink_dead_letters_total{database="shop", sink="good"}'
        values: 0+540x10
    alert_rule_test:
      - alertname: KafkaSinkDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, sink: bad}
            exp_annotations:
              summary: Sink bad in shop makes over 10 dead letters a second.

  - name: KafkaSinkTopicUnderReplicated
    interval: 1m
    input_series:
      - series: 'kafka_sink_topic_under_replicated_partitions{topic="bad"}'
        values: 1x10
      - series: 'kafka_sink_topic_under_replicated_partitions{topic="good"}'
        values: 0x10
    alert_rule_test:
      - alertname: KafkaSinkTopicUnderReplicated
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, topic: bad}
            exp_annotations:
              summary: Topic bad has partitions with a replica out of sync.

  - name: KafkaSinkConsumerBehind
    interval: 1m
    input_series:
      - series: 'kafka_sink_topic_partitions{topic="orders"}'
        values: 2x10
      - series: 'kafka_consumergroup_lag{consumergroup="bad", topic="orders", partition="0"}'
        values: 5001x10
      - series: 'kafka_consumergroup_lag{consumergroup="bad", topic="orders", partition="1"}'
        values: 5000x10
      - series: 'kafka_consumergroup_lag{consumergroup="good", topic="orders", partition="0"}'
        values: 10000x10
      - series: 'kafka_consumergroup_lag{consumergroup="bad", topic="not_ours", partition="0"}'
        values: 99999x10
    alert_rule_test:
      - alertname: KafkaSinkConsumerBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, consumergroup: bad, topic: orders}
            exp_annotations:
              summary: Group bad is over 10,000 events behind on orders.
