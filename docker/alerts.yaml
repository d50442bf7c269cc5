# Prometheus alert rules. docs/on-call.md has an entry for each.
# Every site process reports the whole service, so `max` folds several targets into one.
groups:
  - name: notifier
    rules:
      - alert: NotifierDown
        expr: absent(up{job="notifier"} == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No site process reports metrics. The site or PostgreSQL is away.

      - alert: NotifierRedisDown
        expr: max(notifier_redis_up) == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: Redis is away. Requests are accepted, but nothing is sent.

      - alert: NotifierTickStopped
        expr: max(notifier_tick_age_seconds) > 15
        for: 30s
        labels: {severity: page}
        annotations:
          summary: Retries, fallbacks, reminders and campaigns are waiting for the tick.

      - alert: NotifierQueueHasNoWorker
        expr: max by (queue) (notifier_worker_processes) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.queue }} has no worker."

      - alert: NotifierCodesAreSlow
        expr: >-
          histogram_quantile(0.95,
            max by (le) (rate(notifier_latency_seconds_bucket{priority="critical"}[5m]))) > 2
        for: 2m
        labels: {severity: page}
        annotations:
          summary: One critical message in twenty takes over 2 s to reach its provider.

      - alert: NotifierQueueIsStuck
        expr: >-
          max by (queue) (notifier_oldest_waiting_seconds{queue=~"critical.*"}) > 10
          or max by (queue) (notifier_oldest_waiting_seconds{queue=~"transactional.*"}) > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Work on {{ $labels.queue }} has waited {{ $value | humanizeDuration }}."

      - alert: NotifierBulkIsStuck
        expr: max by (queue) (notifier_oldest_waiting_seconds{queue=~"bulk.*"}) > 1800
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Work on {{ $labels.queue }} has waited {{ $value | humanizeDuration }}."

      - alert: NotifierAccountRefused
        expr: max by (account) (notifier_account_refused) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The provider refuses {{ $labels.account }}."

      - alert: NotifierBreakerOpen
        expr: max by (account) (notifier_breaker_open) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Calls to {{ $labels.account }} keep failing."

      - alert: NotifierCallsAreFailing
        expr: >-
          sum by (account) (rate(notifier_outcomes_total{outcome=~"retry|unknown|throttled|rejected"}[10m]))
          / sum by (account) (rate(notifier_outcomes_total[10m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.account }} fail."

      - alert: NotifierCodesAreRefused
        expr: max by (country) (notifier_refused_by_limits) > 100
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Limits have refused {{ $value }} requests to {{ $labels.country }}. It may be SMS pumping."

      - alert: NotifierRemindersFail
        expr: max by (type) (notifier_audience_failed_share) > 0.1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of a {{ $labels.type }} has failed."

      - alert: NotifierAllowanceIsFull
        expr: max by (account) (notifier_allowance_used / notifier_allowance_limit) > 0.85
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.account }} has run at its limit for two hours."

      - alert: NotifierDeadLetters
        expr: max by (status) (delta(notifier_dead_letters[1h])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "New {{ $labels.status }} deliveries wait for a person."

      - alert: NotifierHousekeepingFails
        expr: max(notifier_housekeeping_failed) == 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Old history may be piling up.
