# docs/deployment.md says how to install and upgrade this chart.

# Required: the image of docker/Dockerfile, as in registry.example.com/notifier:2.0.0.
image: ""
imagePullSecrets: []

# Required: the site's outside address, as in https://notify.example.com.
publicUrl: ""

# A Secret with NOTIFIER_SECRET_KEY, DATABASE_URL, REDIS_URL and any other secret variable.
secretName: notifier
# A Secret with providers.toml and the files that it names.
providersSecretName: notifier-providers

# Any other variables of docs/configuration.md, as strings. NOTIFIER_ALLOWED_HOSTS is by default
# the public URL's host and the names of the Service.
settings: {}

web:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 384Mi}

beat:
  resources:
    requests: {cpu: 50m, memory: 160Mi}

# A Deployment for each key, which is what `notifier worker` is given: a priority, all, or one queue.
# Each may also have `processes`. Set a key to null to leave it out.
workers:
  critical:
    replicas: 2
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  transactional:
    replicas: 1
    resources:
      requests: {cpu: 500m, memory: 768Mi}
  bulk:
    replicas: 1
    resources:
      requests: {cpu: 250m, memory: 768Mi}
