# docker compose up --scale worker=4
# The sign-in link is in the log of `service`. docs/service.md has the rest.
name: equiloop

x-equiloop: &equiloop
  image: equiloop
  pull_policy: never
  init: true
  shm_size: 2gb # Ray's object store
  restart: unless-stopped

services:
  # Makes Ray's token and the database's password, once, so that neither has a default.
  secrets:
    <<: *equiloop
    build: .
    restart: "no"
    command:
      - sh
      - -ec
      - |
        umask 077
        cd /secrets
        for name in ray postgres; do
          [ -s $$name ] || python -c "import secrets; print(secrets.token_hex(), end='')" > $$name
        done
        echo "*:*:*:*:$$(cat postgres)" > pgpass
    volumes: [secrets:/secrets]
    healthcheck: { disable: true }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: equiloop
      POSTGRES_PASSWORD_FILE: /secrets/postgres
    volumes: [secrets:/secrets:ro, postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=equiloop]
      interval: 5s
      start_period: 60s
    depends_on:
      secrets: { condition: service_completed_successfully }

  # The API, the dashboard and Ray's head. Its health check is the image's.
  service:
    <<: *equiloop
    command: [equiloop, serve, --ray-listen, "service:6379", --cpus, "0"]
    environment:
      EQUILOOP_TOKEN: ${EQUILOOP_TOKEN:-}
      EQUILOOP_DATABASE_URL: postgresql://equiloop@postgres/postgres
      PGPASSFILE: /secrets/pgpass
      RAY_AUTH_TOKEN_PATH: /secrets/ray
    ports: ["${EQUILOOP_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: [secrets:/secrets:ro, data:/data]
    depends_on:
      postgres: { condition: service_healthy }

  worker:
    <<: *equiloop
    command: [equiloop, worker, "service:6379", --cpus, "${EQUILOOP_WORKER_CPUS:-2}"]
    environment:
      RAY_AUTH_TOKEN_PATH: /secrets/ray
    volumes: [secrets:/secrets:ro]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import psutil; assert any(p.info['name'] == 'raylet' for p in psutil.process_iter(['name']))
    depends_on:
      service: { condition: service_healthy }

volumes:
  secrets:
  postgres:
  data:
