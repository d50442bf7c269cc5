# It runs before anything else changes. If it refuses because an older version is still connected,
# the upgrade fails and leaves that version running.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  labels: {{- include "notifier.labels" (list . "migrate") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # One that has failed is kept, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "notifier.labels" (list . "migrate") | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "notifier.pod" . | nindent 6 }}
      containers:
        - name: migrate
          args: [migrate]
          resources: {{ toJson .Values.web.resources }}
          {{- include "notifier.container" . | nindent 10 }}
