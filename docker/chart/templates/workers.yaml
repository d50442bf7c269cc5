{{- range $queue, $worker := .Values.workers }}
{{- if $worker }}
{{- $component := replace "." "-" $queue }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "notifier.labels" (list $ $component) | nindent 4 }}
spec:
  replicas: {{ $worker.replicas }}
  selector:
    matchLabels: {{- include "notifier.labels" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "notifier.labels" (list $ $component) | nindent 8 }}
    spec:
      {{- include "notifier.pod" $ | nindent 6 }}
      containers:
        - name: worker
          args: [worker, {{ $queue }}{{ with $worker.processes }}, --processes, "{{ . }}"{{ end }}]
          resources: {{ toJson ($worker.resources | default dict) }}
          {{- include "notifier.container" $ | nindent 10 }}
          # Each pool has a file, which it touches also while Redis or PostgreSQL is away.
          startupProbe:
            exec: &every-pool-is-alive
              command:
                - sh
                - -c
                - overdue=$(find "$NOTIFIER_HEARTBEAT_DIR" -type f -mmin +1) && test -z "$overdue"
            periodSeconds: 3
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: *every-pool-is-alive
            periodSeconds: 20
            timeoutSeconds: 5
{{- end }}
{{- end }}
