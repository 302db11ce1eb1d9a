# Likeness on one server. In this folder:
#   ./make-secrets.sh secrets HOST && docker compose up --detach --build
#   docker compose exec store likeness admin tokens create admin --role '*=admin'
name: likeness

x-confined: &confined
  user: "10001:10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 35s  # Above the programs' --drain-time.
  networks: [inner]
  logging: {driver: local}  # Which rotates.

x-secrets:
  - &ca {source: ca, target: /etc/likeness/secrets/ca.crt}
  - &certificate {source: certificate, target: /etc/likeness/secrets/tls.crt}
  - &key {source: key, target: /etc/likeness/secrets/tls.key}
  - &worker-token {source: worker-token, target: /etc/likeness/secrets/worker-token}
  - &redis-password {source: redis-password, target: /etc/likeness/secrets/redis-password}

x-flags: &flags
  LIKENESS_WORKER_TOKEN_FILE: /etc/likeness/secrets/worker-token
  LIKENESS_REDIS: rediss://redis:6379
  LIKENESS_REDIS_PASSWORD_FILE: /etc/likeness/secrets/redis-password
  LIKENESS_REDIS_CA_FILE: /etc/likeness/secrets/ca.crt
  LIKENESS_METRICS_LISTEN: 0.0.0.0:9090

x-worker: &worker
  <<: *confined
  command: [--store=store:7443, --ca-file=/etc/likeness/secrets/ca.crt]
  environment: *flags
  secrets: [*ca, *worker-token, *redis-password]
  expose: [9090]
  mem_limit: ${WORKER_MEMORY:-8g}  # A job may hold a quarter of it.

services:
  gateway:
    <<: *confined
    image: docker.io/library/traefik:v3.7.1
    entrypoint: [traefik, --configFile=/etc/likeness/gateway/traefik.yaml]
    environment: {STORE_ADDRESS: "store:7443"}
    volumes: ["../helm/likeness/files/gateway:/etc/likeness/gateway:ro"]
    secrets: [*ca, *certificate, *key]
    networks: [inner, outer]
    ports: ["${PORT:-8443}:8443"]
    expose: [8082]
    mem_limit: 1g

  redis:
    <<: *confined
    image: docker.io/library/redis:8.8.0
    entrypoint: [sh, /etc/likeness/redis.sh, "0.0.0.0:6379", 256mb, /etc/likeness/secrets]
    volumes: ["../helm/likeness/files/redis.sh:/etc/likeness/redis.sh:ro"]
    secrets: [*certificate, *key, *redis-password]
    expose: [6379]
    mem_limit: 768m

  store:
    <<: *confined
    build: {context: .., target: store}
    command:
      - --listen=0.0.0.0:7443
      - --tls-cert=/etc/likeness/secrets/tls.crt
      - --tls-key=/etc/likeness/secrets/tls.key
    environment:
      <<: *flags
      HF_TOKEN: ${HF_TOKEN:-}
    volumes: ["store:/var/lib/likeness"]
    secrets: [*ca, *certificate, *key, *worker-token, *redis-password]
    networks: [inner, outer]  # It pulls models.
    expose: [7443, 9090]
    mem_limit: ${STORE_MEMORY:-8g}

  decoding:
    <<: *worker
    build: {context: .., target: decoding}
  embedding:
    <<: *worker
    build: {context: .., target: embedding}
  faces:
    <<: *worker
    build: {context: .., target: faces}
  statistics:
    <<: *worker
    build: {context: .., target: statistics}
  studies:
    <<: *worker
    build: {context: .., target: studies}

networks:
  inner: {internal: true}
  outer: {}

volumes:
  store: {}

secrets:
  ca: {file: "${SECRETS:-./secrets}/ca.crt"}
  certificate: {file: "${SECRETS:-./secrets}/tls.crt"}
  key: {file: "${SECRETS:-./secrets}/tls.key"}
  worker-token: {file: "${SECRETS:-./secrets}/worker-token"}
  redis-password: {file: "${SECRETS:-./secrets}/redis-password"}
