# Start with scripts/up, which first writes the secrets to .env.
name: modelpick

x-modelpick: &modelpick
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - blobs:/data
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-stores: &stores
  MODELPICK_DATABASE_URL: postgresql://modelpick:${POSTGRES_PASSWORD:?run scripts/up}@postgres:5432/modelpick
  MODELPICK_BROKER_URL: redis://:${REDIS_PASSWORD:?run scripts/up}@redis:6379/0
  MODELPICK_STORAGE_URL: /data/blobs

services:
  api:
    <<: *modelpick
    command: [modelpick, api, --host=0.0.0.0, --port=8000]
    environment:
      <<: *stores
      MODELPICK_API_KEYS: ${MODELPICK_API_KEYS:?run scripts/up}
    ports:
      - ${API_ADDRESS:-127.0.0.1:8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/healthz", timeout=5)
      interval: 10s
      start_period: 30s

  worker:
    <<: *modelpick
    command: [modelpick, worker, "--workers=${WORKER_PROCESSES:-2}"]
    environment: *stores
    healthcheck:
      # This container reaches every store, and some worker is warmed up.
      test:
        - CMD
        - python
        - -c
        - from store import Store; from schemas.settings import Settings; Store(Settings()).check_ready()
      interval: 30s
      start_period: 120s

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_DB: modelpick
      POSTGRES_USER: modelpick
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run scripts/up}
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first, temporary server answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=modelpick]
      interval: 5s
      start_period: 30s

  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    # It saves nothing: the ledger sends again whatever a restart loses.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run scripts/up}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run scripts/up}
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

volumes:
  blobs:
  ledger:
