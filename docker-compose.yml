# docker compose up --scale worker=3
# Set FAIRSHIFT_API_KEYS and POSTGRES_PASSWORD in the environment or in .env. See docs/operations.md.
# Other containers call http://api:8000. Further settings go under `environment`.
# To back up: docker compose exec -T postgres pg_dump -U fairshift --format=custom fairshift > fairshift.dump
# POSTGRES_PASSWORD counts only when the volume is made. To change it later, run this, edit .env, and start again:
#   docker compose exec postgres psql -U fairshift --command '\password'
name: fairshift

x-fairshift: &fairshift
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres:
      condition: service_healthy

x-database: &database
  FAIRSHIFT_DATABASE_URL: postgresql://fairshift@postgres:5432/fairshift
  # Apart from the URL, so that it may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:-fairshift}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairshift
      POSTGRES_DB: fairshift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-fairshift}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that first sets up the volume answers on its socket and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, fairshift]
      interval: 2s
      retries: 30

  api:
    <<: *fairshift
    command: [serve, --workers, "0"]
    environment:
      <<: *database
      FAIRSHIFT_API_KEYS: ${FAIRSHIFT_API_KEYS:-}
      FAIRSHIFT_SCORING_KEYS: ${FAIRSHIFT_SCORING_KEYS:-}
      # The name under which other containers call. It matters only without keys.
      FAIRSHIFT_ALLOWED_HOSTS: ${FAIRSHIFT_ALLOWED_HOSTS:-api}
      # Safe only while the port below stays on loopback.
      FAIRSHIFT_ALLOW_NO_KEYS: "true"
    ports:
      - 127.0.0.1:${FAIRSHIFT_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/readyz", trust_env=False).raise_for_status()
      interval: 10s
      start_period: 30s

  worker:
    <<: *fairshift
    command: [worker]
    environment: *database
    healthcheck:
      test: [CMD, fairshift, worker, --check]
      interval: 30s
      start_period: 30s

volumes:
  postgres:
