{{/* The labels of one component. It takes the root context and the component's name. */}}
{{- define "notifier.labels" -}}
app.kubernetes.io/name: notifier
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* What every pod has, apart from its container. */}}
{{- define "notifier.pod" -}}
# Long enough for a worker to finish its batch and hear the answers to its calls.
terminationGracePeriodSeconds: 30
# The pod's own first process then reaps the children of a pool that has died.
shareProcessNamespace: true
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
volumes:
  - name: providers
    secret: {secretName: {{ quote .Values.providersSecretName }}}
  - name: tmp
    emptyDir: {}
{{- end }}

{{/* What every container has, apart from its name, arguments, resources and probes. */}}
{{- define "notifier.container" -}}
{{- $service := printf "%s-web" .Release.Name }}
{{- $inside := printf "%s.%s" $service .Release.Namespace }}
{{- $public := (urlParse .Values.publicUrl).hostname }}
{{- $defaults := dict
  "NOTIFIER_PUBLIC_URL" .Values.publicUrl
  "NOTIFIER_ALLOWED_HOSTS" (printf "%s,%s,%s,%s.svc,%s.svc.cluster.local" $public $service $inside $inside $inside)
  "NOTIFIER_PROVIDERS" "/etc/notifier/providers.toml"
  "NOTIFIER_HEARTBEAT_DIR" "/tmp/heartbeats"
-}}
image: {{ quote .Values.image }}
envFrom:
  - secretRef: {name: {{ quote .Values.secretName }}}
env:
  {{- range $name, $value := mergeOverwrite $defaults .Values.settings }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
volumeMounts:
  - {name: providers, mountPath: /etc/notifier, readOnly: true}
  - {name: tmp, mountPath: /tmp}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
