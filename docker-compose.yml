# Temporal on PostgreSQL, with the Web UI, for one machine:
#
#   docker compose up --detach
#   export TEMPORAL_ADDRESS=127.0.0.1:7233 TEMPORAL_UI_URL=http://127.0.0.1:8080
#
# The profile "workers" adds Evercrew workers for a project, and their store. The profile "api" adds its HTTP API too:
#
#   PROJECT=path/to/project docker compose --profile workers up --detach --build --scale worker=3
#
# Temporal and its Web UI ask for no login, so ports are published on loopback only.
name: evercrew

x-database-password: &database-password ${TEMPORAL_DATABASE_PASSWORD:-temporal}
x-store-password: &store-password ${STORE_PASSWORD:-evercrew}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *database-password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  # Creates or upgrades Temporal's tables, then exits.
  schema:
    image: temporalio/admin-tools:1.31.0
    restart: on-failure:5
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      SQL_PASSWORD: *database-password
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema:
        condition: service_completed_successfully
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/evercrew.yaml
    configs:
      - source: tuning
        target: /etc/temporal/config/dynamicconfig/evercrew.yaml
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 90

  # Creates the namespace "default", which keeps closed runs for ten years, and its search attributes, then exits.
  namespace:
    image: temporalio/admin-tools:1.31.0
    restart: on-failure:10
    depends_on:
      temporal:
        condition: service_healthy
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        temporal operator namespace describe --namespace default ||
          temporal operator namespace create --namespace default --retention 87600h
        # The server takes up to ten seconds to notice a new namespace.
        for try in $$(seq 30); do
          temporal operator search-attribute create --namespace default --name EvercrewFlow --type Keyword --name EvercrewTenant --type Keyword --name EvercrewStage --type KeywordList --name EvercrewWaiting --type KeywordList && exit
          sleep 1
        done
        exit 1

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal:
        condition: service_healthy
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 5s
      retries: 30

  # Receipts, artifacts and events. Back it up together with Temporal's database.
  store:
    profiles: [workers, api]
    image: postgres:16
    # Each worker takes up to 10.
    command: [postgres, -c, max_connections=500]
    restart: unless-stopped
    environment:
      POSTGRES_USER: evercrew
      POSTGRES_PASSWORD: *store-password
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evercrew]
      interval: 2s
      retries: 60

  # It publishes no port, so several can run on one machine.
  worker: &worker
    profiles: [workers, api]
    build:
      context: .
      additional_contexts:
        project: ${PROJECT:-examples/quote}
    restart: unless-stopped
    # Reaps what tools and MCP servers leave behind.
    init: true
    # Most calls get 30 s to finish, but a "once" tool gets its whole timeout, which is ten minutes by default.
    stop_grace_period: 11m
    depends_on:
      namespace:
        condition: service_completed_successfully
      store:
        condition: service_healthy
    env_file:
      - path: ${PROJECT:-examples/quote}/.env
        required: false
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      EVERCREW_STORE: postgres://evercrew@store:5432/evercrew
      PGPASSWORD: *store-password

  # The project must have an authenticator. Put a proxy with TLS in front of it before you publish the port further.
  api:
    <<: *worker
    profiles: [api]
    command: [serve, --host, 0.0.0.0, --port, "8300"]
    stop_grace_period: 40s
    ports:
      - 127.0.0.1:8300:8300
    healthcheck:
      test: [CMD, node, --eval, "fetch('http://127.0.0.1:8300/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s

configs:
  tuning:
    content: |
      history.transferProcessorMaxPollRPS: [{ value: 1000 }]
      history.timerProcessorMaxPollRPS: [{ value: 1000 }]
      history.timerProcessorMaxTimeShift: [{ value: 100ms }]
      system.enableActivityEagerExecution: [{ value: true }]
      matching.numTaskqueueReadPartitions: [{ value: 1 }]
      matching.numTaskqueueWritePartitions: [{ value: 1 }]
      matching.autoEnableV2: [{ value: true }]
      matching.enableMigration: [{ value: true }]

volumes:
  postgres:
  store:
