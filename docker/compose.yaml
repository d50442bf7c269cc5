# docs/deployment.md says how to set this up and scale it.
name: notifier

x-notifier: &notifier
  image: notifier
  pull_policy: never
  init: true
  restart: unless-stopped
  # Long enough for a worker to finish its slice and hear the answers to its calls.
  stop_grace_period: 30s
  env_file:
    - path: .env
      required: false
  environment:
    NOTIFIER_SECRET_KEY: ${NOTIFIER_SECRET_KEY:?see example.env}
    NOTIFIER_PUBLIC_URL: ${NOTIFIER_PUBLIC_URL:?see example.env}
    NOTIFIER_ALLOWED_HOSTS: ${NOTIFIER_ALLOWED_HOSTS:?see example.env},web,127.0.0.1
    NOTIFIER_PROVIDERS: /etc/notifier/providers.toml
    DATABASE_URL: postgresql://notifier:${POSTGRES_PASSWORD:?see example.env}@postgres/notifier
    REDIS_URL: redis://:${REDIS_PASSWORD:?see example.env}@redis/0
  volumes:
    - ./providers:/etc/notifier:ro
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_started

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 1gb
    command:
      - postgres
      - --max_connections=300
      - --shared_buffers=1GB
      - --max_wal_size=8GB
      - --random_page_cost=1.1
      # Statements and their errors quote addresses and codes.
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_USER: notifier
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see example.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=notifier]
      interval: 2s
      retries: 60

  redis:
    image: redis:8
    restart: unless-stopped
    # It saves nothing: PostgreSQL holds all the work.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see example.env}"]

  migrate:
    <<: *notifier
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *notifier
    command: [web, --host, 0.0.0.0]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/readyz")
      interval: 5s
      start_period: 60s

  nginx:
    image: nginx:stable
    restart: unless-stopped
    user: nginx
    read_only: true
    ports:
      - ${LISTEN:-127.0.0.1:8080}:8080
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    # The lineup cache names API keys, so it stays in memory.
    tmpfs: [/tmp]
    # Each open stream takes two files, and a port on the way to the site.
    ulimits:
      nofile: 65536
    sysctls:
      net.ipv4.ip_local_port_range: 10240 65535
    depends_on:
      web:
        condition: service_healthy
        restart: true

  beat:
    <<: *notifier
    command: [beat]

  critical:
    <<: *notifier
    command: [worker, critical]

  transactional:
    <<: *notifier
    command: [worker, transactional]

  bulk:
    <<: *notifier
    command: [worker, bulk]

volumes:
  postgres:
