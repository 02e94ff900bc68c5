/** Chooses what turns a Kafka sink's changes into records. The Avro library is loaded only for a sink that uses it. */
import { DebeziumEncoder } from "../../feed/encode/debezium/envelope.js";
import { eventEncoder, type MessageEncoder } from "../../feed/encode/events.js";
import { flatEncoder } from "../../feed/encode/flat-rows.js";
import { StoredEvents } from "../../feed/replay/stored-events.js";
import type { SinkContext } from "../connector.js";
import { SchemaRegistry } from "./avro/schema-registry.js";
import type { Access } from "./avro/schemas.js";
import { Names, type Naming } from "./names.js";
import type { KafkaSettings } from "./settings.js";

export function markersOf({ transactions, heartbeat_ms = 0 }: KafkaSettings): ("transaction" | "heartbeat")[] {
  return [
    ...(transactions === true ? (["transaction"] as const) : []),
    ...(heartbeat_ms > 0 ? (["heartbeat"] as const) : []),
  ];
}

export async function encoderOf(
  settings: KafkaSettings,
  naming: Naming,
  context: SinkContext,
  access: Access,
): Promise<MessageEncoder> {
  const { format = "native", schema_registry: registry } = settings;
  const { source, branch, version, oversized } = context;
  const [routed, deadLetters, isoTimes] = [
    settings.topic !== undefined,
    oversized === "dead_letter",
    settings.times === "iso",
  ];
  if (format === "native") return { ...eventEncoder(oversized !== "fail"), format: new StoredEvents(routed) };

  const [avro, stored] = registry
    ? await Promise.all([import("./avro/avro-writers.js"), import("./avro/schemas.js")])
    : [];
  const schemas = registry && stored && new stored.Schemas(new SchemaRegistry(registry), access);
  const avroOptions = schemas && { names: new Names(naming), schemas, isoTimes };
  if (format === "flat") return flatEncoder(deadLetters, avroOptions && avro?.avroRowWriter(avroOptions));
  const options = {
    ...{ source, branch, version, routed, deadLetters, isoTimes },
    truncates: oversized === "reference",
    prefix: naming.topicPrefix,
    schemas: settings.schemas ?? false,
    decimals: settings.decimals ?? "precise",
    transactions: settings.transactions ?? false,
    heartbeatMs: settings.heartbeat_ms === 0 ? undefined : settings.heartbeat_ms,
  };
  return new DebeziumEncoder(options, avroOptions && avro?.avroEnvelopeWriter(avroOptions, markersOf(settings)));
}
