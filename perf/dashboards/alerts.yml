# Prometheus alert rules for Tidemark. docs/operating.md says what to do about each.
# TidemarkDown expects the scrape job to be named tidemark.
groups:
  - name: tidemark
    rules:
      - alert: TidemarkDown
        expr: up{job="tidemark"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics, and its sources may be keeping their logs"

      - alert: TidemarkCoreStalled
        expr: tidemark_core_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The heartbeat of core {{ $labels.core }} stands still"

      - alert: TidemarkEtcdAway
        expr: tidemark_cluster_etcd_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd, so its feeds cannot be changed or moved"

      # Such a feed has no metrics of its own.
      - alert: TidemarkFeedStranded
        expr: tidemark_cluster_feeds_stranded > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A feed's node is down, and no other has taken the feed"

      - alert: TidemarkFeedStopped
        expr: tidemark_feed_stopped_by_error == 1
        labels: {severity: critical}
        annotations:
          summary: "An error has stopped the feed {{ $labels.feed }}"

      # The threshold is each feed's own, and is already a length of time, so there is no `for`.
      # A scan lags until it is whole.
      - alert: TidemarkSourceLagging
        expr: >
          tidemark_source_lag_seconds >= ignoring (source) group_left () tidemark_feed_lagging_threshold_seconds
          unless (tidemark_source_scanning == 1 and tidemark_source_up == 1)
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} holds the feed {{ $labels.feed }} {{ $value | humanizeDuration }} behind"

      - alert: TidemarkLogRetained
        expr: tidemark_source_retained_log_bytes > 10 * 2 ^ 30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} keeps {{ $value | humanize1024 }}B of log for the feed {{ $labels.feed }}"

      - alert: TidemarkDeliveryFailing
        expr: tidemark_delivery_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The feed {{ $labels.feed }} cannot deliver to its bucket or to Kafka"

      - alert: TidemarkSinkBehind
        expr: tidemark_feed_sink_behind == 1 unless tidemark_delivery_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The sink of the feed {{ $labels.feed }} takes its rows too slowly"

      # While a feed runs, TidemarkLogRetained names the source.
      - alert: TidemarkLogHeld
        expr: tidemark_feed_held_log_bytes > 10 * 2 ^ 30 unless ignoring (state) tidemark_feed_state{state="running"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The feed {{ $labels.feed }} does not run, and holds {{ $value | humanize1024 }}B of its sources' logs"

      # A feed that has succeeded is healthy, whatever it lacks.
      - alert: TidemarkTableSetAside
        expr: tidemark_feed_tables_set_aside > 0 and tidemark_feed_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The feed {{ $labels.feed }} goes on without {{ $value }} of its tables"

      - alert: TidemarkTableStopped
        expr: tidemark_feed_tables_stopped > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} of the Iceberg tables of the feed {{ $labels.feed }} get no snapshots"

      - alert: TidemarkSourceDown
        expr: tidemark_source_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} of the feed {{ $labels.feed }} has no relay or a silent one, is retrying or is set aside"

      - alert: TidemarkSourceFlapping
        expr: increase(tidemark_source_retries_total[15m]) > 5 and avg_over_time(tidemark_source_up[15m]) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} of the feed {{ $labels.feed }} fails and comes back, again and again"

      - alert: TidemarkScanStalled
        expr: >
          tidemark_source_scanning == 1 and rate(tidemark_source_rows_total[5m]) == 0
          unless ignoring (activity) tidemark_source_activity{activity="waiting for its turn"}
          or ignoring (activity) tidemark_source_activity{activity="waiting for open transactions"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The scan of source {{ $labels.source }} for the feed {{ $labels.feed }} reads no rows"

      - alert: TidemarkFeedPaused
        expr: tidemark_feed_state{state="paused"} and ignoring (state) tidemark_feed_stopped_by_error == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The feed {{ $labels.feed }} is paused, and its sources keep their logs"

      - alert: TidemarkSourceUnreleased
        expr: tidemark_feed_sources_unreleased > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Sources that the feed {{ $labels.feed }} has given up still keep their logs"

      - alert: TidemarkClockAhead
        expr: tidemark_source_clock_ahead == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of source {{ $labels.source }} is ahead, so the lag of the feed {{ $labels.feed }} is not known"

      - alert: TidemarkCommitsSlow
        expr: histogram_quantile(0.9, rate(tidemark_feed_commit_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits of the feed {{ $labels.feed }} take {{ $value | humanizeDuration }}"

      - alert: TidemarkDiskBound
        expr: rate(tidemark_core_blocked_seconds_total[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Core {{ $labels.core }} waits for the disk {{ $value | humanizePercentage }} of the time"

      - alert: TidemarkCoreSaturated
        expr: rate(tidemark_core_busy_seconds_total[5m]) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Core {{ $labels.core }} is {{ $value | humanizePercentage }} busy"

      - alert: TidemarkPacketLoss
        expr: >
          sum without (feed, source) (rate(tidemark_source_retransmits_total[5m]))
          / sum without (core) (rate(tidemark_core_packets_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Relays send {{ $value | humanizePercentage }} of their packets again"

      - alert: TidemarkRelayRefused
        expr: rate(tidemark_relays_refused_total{reason=~".*_key|foreign_source"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A relay keeps being refused: {{ $labels.reason }}"

      - alert: TidemarkReportRefused
        expr: increase(tidemark_feed_refused_reports_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The feed {{ $labels.feed }} refused a core's report, and restarted from its checkpoint"
