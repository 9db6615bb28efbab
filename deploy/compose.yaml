# From this folder: docker compose up -d. Every port is published on the host's loopback only.

services:
  spamd:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      SPAMD_STORE: redis://redis:6379
      # Left empty, a token is made: docker compose exec spamd cat /var/lib/spamd/token
      SPAMD_TOKEN: ${SPAMD_TOKEN:-}
    volumes:
      - ./docker/spamd.toml:/etc/spamd/spamd.toml:ro
      - spamd:/var/lib/spamd
      # Large messages are spooled here, so it is a disk and not memory.
      - /tmp
    ports:
      - "127.0.0.1:7830:7830"
      - "127.0.0.1:9783:9783"
      - "127.0.0.1:11332:11332"
    networks: [default, store]
    depends_on:
      redis:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 75s
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --appendfsync, everysec, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  # It needs about 3 GB of memory, and fetches its own signatures. Set [clamav] in docker/spamd.toml, and
  # start with: docker compose --profile clamav up -d
  clamav:
    image: clamav/clamav:1.4
    profiles: [clamav]
    volumes:
      - clamav:/var/lib/clamav
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - "127.0.0.1:9090:9090"
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-admin}
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/spamd.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/spamd.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/spamd.json:ro
      - grafana:/var/lib/grafana
    ports:
      - "127.0.0.1:3000:3000"
    restart: unless-stopped

networks:
  # Redis has no password, so only spamd shares a network with it.
  store:
    internal: true

volumes:
  spamd:
  redis:
  clamav:
  prometheus:
  grafana:
