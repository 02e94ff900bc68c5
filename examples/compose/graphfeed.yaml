sources:
  bakery: { store: "s3://graphs/bakery" }
server: { unauthenticated: true }
state: s3://graphs/state
coordination: { redis: "redis://redis:6379" }
sinks:
  bakery-kafka:
    source: bakery
    start: beginning
    kafka: { brokers: ["kafka:19092"], topic_prefix: bakery }
  bakery-redis:
    source: bakery
    start: beginning
    redis: { url: "redis://redis:6379", stream: bakery }
  bakery-postgres:
    source: bakery
    postgres: { url: "postgres://graphfeed:graphfeed-example@postgres:5432/bakery" }
  bakery-lancedb:
    source: bakery
    lancedb: { path: "s3://graphs/replica" }
  bakery-parquet:
    source: bakery
    start: beginning
    # The default of 60 seconds gives fewer and larger files, but a long wait for the first one.
    parquet: { path: "s3://graphs/history", max_file_seconds: 2 }
