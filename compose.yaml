# A team's shared memory: the server in front of PostgreSQL with pgvector. See docs/database.md.
#   AQE_TOKEN=... POSTGRES_PASSWORD=... docker compose up
services:
  aqe:
    build: .
    environment:
      AQE_TOKEN: ${AQE_TOKEN:?Set AQE_TOKEN to a long random string}
      AQE_DATABASE_URL: postgresql://aqe@database/aqe
      # Kept out of the URL, where some characters would need escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    ports:
      # The token travels in the clear: reach this from other machines through a proxy with TLS.
      - 127.0.0.1:8000:8000
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped

  database:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: aqe
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    shm_size: 1gb
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, aqe]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
