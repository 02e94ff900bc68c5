"""Reads a topic with Confluent's client. Run as `consumer.py <brokers> <topic> [<registry>]`, it prints a line for each record."""

import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def records(brokers, topic, registry=None):
    """A topic that does not exist has none. Without a registry, keys and values are text."""
    settings = {"isolation.level": "read_committed", "enable.partition.eof": True, "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "reader", "fetch.wait.max.ms": 10, **settings})
    avro = registry and AvroDeserializer(SchemaRegistryClient({"url": registry}))

    def decoded(data, field):
        return None if data is None else avro(data, SerializationContext(topic, field)) if avro else data.decode()

    found = consumer.list_topics(timeout=60).topics.get(topic)
    left = set(found.partitions) if found else set()
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in left])
    while left:
        message = consumer.poll(60)
        if message is None:
            raise TimeoutError(f"no record came from {topic}")
        if message.error() is None:
            yield {
                "key": decoded(message.key(), MessageField.KEY),
                "value": decoded(message.value(), MessageField.VALUE),
                "headers": {name: value.decode() for name, value in message.headers() or []},
            }
        elif message.error().code() == KafkaError._PARTITION_EOF:
            left.discard(message.partition())
        else:
            raise OSError(message.error())
    consumer.close()


if __name__ == "__main__":
    for record in records(*sys.argv[1:]):
        print(json.dumps(record))
