# Prometheus alert rules. docs/operations.md says what to do for each.
groups:
  - name: unstale
    rules:
      - alert: UnstaleAbsent
        expr: absent(unstale_active == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No unstale instance is active, so the cache is going stale.'
      - alert: UnstaleUnhealthy
        expr: unstale_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} reports a problem; run `unstale status`.'
      - alert: UnstaleLagging
        expr: unstale_lag_seconds > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} is {{ $value | humanizeDuration }} behind MySQL.'
      - alert: UnstaleNearPurge
        expr: unstale_lag_seconds > (unstale_binlog_retention_seconds > 0) / 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The binlog that {{ $labels.instance }} still needs will soon be purged.'
      - alert: UnstaleTargetDown
        expr: unstale_target_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot reach the Redis target {{ $labels.target }}.'
      - alert: UnstaleWorkOwed
        expr: unstale_owed_ranges > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has had work that it cannot finish for 15 minutes.'
      - alert: UnstaleReplicaBehind
        expr: unstale_server_up == 0 or unstale_server_behind_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.server }} is down or behind, and its second deletes wait.'
      - alert: UnstaleRuleBroken
        expr: unstale_broken_rules > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A rule of {{ $labels.instance }} names a table or column that is gone.'
      - alert: UnstaleKeysLeftBySweep
        expr: increase(unstale_sweep_keys_left_total[1h]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: 'A sweep by {{ $labels.instance }} left keys that may be stale.'
      - alert: UnstaleAuditFoundStaleKeys
        expr: increase(unstale_rule_audit_stale_total[1h]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: 'The audit of {{ $labels.instance }} found stale keys of rule {{ $labels.rule }}.'
      - alert: UnstaleActionRejected
        expr: increase(unstale_rejected_batches_total[1h]) > 0 or increase(unstale_kafka_dead_letters_total[1h]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: 'Redis has rejected an action of {{ $labels.instance }} for good.'
      - alert: UnstaleKafkaRefusing
        expr: increase(unstale_kafka_undelivered_total[15m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: 'Kafka is not taking the messages of {{ $labels.instance }}.'
      - alert: UnstaleRetryBacklog
        expr: unstale_worker_backlog > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The retry worker {{ $labels.instance }} is not catching up.'
