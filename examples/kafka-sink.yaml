sources:
  bakery: { store: "${BAKERY_GRAPH}" }
sinks:
  bakery-kafka:
    source: bakery
    start: beginning
    kafka: { brokers: ["${KAFKA_BROKER}"], topic_prefix: bakery }
