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
