# Prometheus alert rules for servers scraped as job="tenon".
groups:
  - name: tenon
    rules:
      - alert: TenonDown
        expr: up{job="tenon"} == 0 or absent(up{job="tenon"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Tenon {{ $labels.instance }} cannot be scraped."

      - alert: TenonNotReady
        expr: tenon_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been loading or draining for 10 minutes."

      - alert: TenonModelLoadFailed
        expr: tenon_model_load_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} does not load on {{ $labels.instance }}; `tenon models` says why."

      # Statuses that a caller's own mistake causes are left out.
      - alert: TenonRequestsFailing
        expr: |
          sum by (model) (rate(tenon_requests_total{status=~"INTERNAL|UNKNOWN|DATA_LOSS|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
            / sum by (model) (rate(tenon_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.model }} fail or time out."

      - alert: TenonRefusingRequests
        expr: |
          sum by (model) (rate(tenon_requests_total{status="RESOURCE_EXHAUSTED"}[5m]))
            / sum by (model) (rate(tenon_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.model }} meet a full queue or a limit."

      - alert: TenonQueueing
        expr: |
          histogram_quantile(0.9, sum by (model, le) (rate(tenon_queue_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the requests for {{ $labels.model }} wait over {{ $value | humanizeDuration }}; add cores or replicas."

      - alert: TenonMemoryNearlyFull
        expr: tenon_memory_used_bytes / tenon_memory_budget_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory budget."
