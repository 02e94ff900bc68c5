# For trying graphfeed on one machine. An example graph is stored in MinIO, and its changes are delivered to PostgreSQL,
# Kafka, Redis, a LanceDB database and Parquet files. Every service has a public password or none, so every port is
# published on 127.0.0.1 only.
name: graphfeed

x-graphfeed: &graphfeed
  build: .
  read_only: true
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  environment:
    AWS_ACCESS_KEY_ID: graphfeed
    AWS_SECRET_ACCESS_KEY: graphfeed-example
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_REGION: us-east-1
  volumes:
    - ./examples/compose/graphfeed.yaml:/etc/graphfeed/graphfeed.yaml:ro
    - ./examples/bakery/schema.pg:/etc/graphfeed/schema.pg:ro
    - /tmp

x-healthcheck: &healthcheck
  interval: 3s
  timeout: 15s
  retries: 40

services:
  init:
    <<: *graphfeed
    command: init --if-missing --schema /etc/graphfeed/schema.pg s3://graphs/bakery
    depends_on:
      minio: { condition: service_healthy }

  server:
    <<: *graphfeed
    command: serve --config /etc/graphfeed/graphfeed.yaml --bind 0.0.0.0:8080
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: &ready
      <<: *healthcheck
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    depends_on:
      init: { condition: service_completed_successfully }
      redis: { condition: service_healthy }

  worker:
    <<: *graphfeed
    command: worker --config /etc/graphfeed/graphfeed.yaml --bind 0.0.0.0:8080 --keep-running
    healthcheck: *ready
    depends_on:
      init: { condition: service_completed_successfully }
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The defaults want three brokers, and without these no transaction begins.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      <<: *healthcheck
      interval: 10s
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]

  postgres:
    image: pgvector/pgvector:pg18
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql
      - ./examples/compose/pgvector.sql:/docker-entrypoint-initdb.d/pgvector.sql:ro
    environment:
      POSTGRES_USER: graphfeed
      POSTGRES_PASSWORD: graphfeed-example
      POSTGRES_DB: bakery
    healthcheck:
      <<: *healthcheck
      # Over TCP, since the temporary server that sets the database up already answers on the Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, graphfeed, --dbname, bakery]

  redis:
    image: redis:7
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, redis-cli, -e, ping]

  minio:
    build: examples/compose/minio
    # On a single drive, a folder is a bucket.
    command: [sh, -c, "mkdir -p /data/graphs && exec minio server --address :9000 /data"]
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]
    environment:
      MINIO_ROOT_USER: graphfeed
      MINIO_ROOT_PASSWORD: graphfeed-example
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    healthcheck:
      <<: *healthcheck
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/cluster"]

volumes:
  kafka:
  minio:
  postgres:
  redis:
