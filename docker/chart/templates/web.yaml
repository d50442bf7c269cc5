apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "notifier.labels" (list . "web") | nindent 4 }}
spec:
  selector: {{- include "notifier.labels" (list . "web") | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "notifier.labels" (list . "web") | nindent 4 }}
spec:
  replicas: {{ .Values.web.replicas }}
  selector:
    matchLabels: {{- include "notifier.labels" (list . "web") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "notifier.labels" (list . "web") | nindent 8 }}
    spec:
      {{- include "notifier.pod" . | nindent 6 }}
      containers:
        - name: web
          args: [web, --host, 0.0.0.0{{ with .Values.web.processes }}, --processes, "{{ . }}"{{ end }}]
          resources: {{ toJson .Values.web.resources }}
          {{- include "notifier.container" . | nindent 10 }}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Two minutes cover a slow start, and threads that wait for a PostgreSQL that has frozen.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          # Requests keep coming for a moment after a pod has left its Service.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
