apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-beat
  labels: {{- include "notifier.labels" (list . "beat") | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "notifier.labels" (list . "beat") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "notifier.labels" (list . "beat") | nindent 8 }}
    spec:
      {{- include "notifier.pod" . | nindent 6 }}
      containers:
        - name: beat
          args: [beat]
          resources: {{ toJson .Values.beat.resources }}
          {{- include "notifier.container" . | nindent 10 }}
