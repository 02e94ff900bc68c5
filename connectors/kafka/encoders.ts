/** Chooses what turns a Kafka sink's changes into records. The Avro library is loaded only for a sink that uses it. */
import type { EnvelopeWriter } from "../../feed/encode/debezium/envelope-writer.js";
import { DebeziumEncoder } from "../../feed/encode/debezium/envelope.js";
import { eventEncoder, type MessageEncoder } from "../../feed/encode/events.js";
import { flatEncoder, type RowWriter } from "../../feed/encode/flat-rows.js";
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

  const avro = registry && (await loadAvro(new SchemaRegistry(registry), access, new Names(naming), isoTimes));
  if (format === "flat") return flatEncoder(deadLetters, avro?.rowWriter());
  const options = {
    ...{ source, branch, version, routed, deadLetters, isoTimes },
    truncates: oversized === "reference",
    prefix: naming.topicPrefix,
    schemas: settings.schemas ?? false,
    decimals: settings.decimals ?? "precise",
    transactions: settings.transactions ?? false,
    heartbeatMs: settings.heartbeat_ms === 0 ? undefined : settings.heartbeat_ms,
  };
  return new DebeziumEncoder(options, avro?.envelopeWriter(markersOf(settings)));
}

interface AvroWriters {
  rowWriter(): RowWriter;
  envelopeWriter(markers: ReturnType<typeof markersOf>): EnvelopeWriter;
}

async function loadAvro(
  registry: SchemaRegistry,
  access: Access,
  names: Names,
  isoTimes: boolean,
): Promise<AvroWriters> {
  const [{ avroRowWriter, avroEnvelopeWriter }, { Schemas }] = await Promise.all([
    import("./avro/avro-writers.js"),
    import("./avro/schemas.js"),
  ]);
  const options = { names, schemas: new Schemas(registry, access), isoTimes };
  return { rowWriter: () => avroRowWriter(options), envelopeWriter: (markers) => avroEnvelopeWriter(options, markers) };
}
