import type { Connector, SinkContext } from "../connector.js";
import { SchemaRegistry } from "./avro/schema-registry.js";
import { checkFormat, checkTopics, namingOf } from "./check-settings.js";
import { encoderOf, markersOf } from "./encoders.js";
import type { KafkaOptions } from "./kafka-sink.js";
import { checkLogin } from "./login-settings.js";
import { loginOf } from "./logins.js";
import { Pace } from "./pace.js";
import { type KafkaSettings, KafkaShape } from "./settings.js";
import { isPem, PEM_KEYS, readTls } from "./tls-files.js";

const NO_IMAGES =
  "with oversized: reference, an event in Debezium's envelope can have neither image, which stops Flink and which " +
  "Kafka Connect drops. Use oversized: dead_letter";

export const kafkaConnector: Connector<KafkaSettings> = {
  name: "kafka",
  shape: KafkaShape,
  hasDeadLetters: true,

  locate({ ssl }, { file }) {
    if (typeof ssl !== "object") return;
    for (const key of PEM_KEYS) if (ssl[key] !== undefined && !isPem(ssl[key])) ssl[key] = file(ssl[key]);
  },

  forTable: ({ topic_prefix, topic, topic_template, ...settings }, suffix) => ({
    ...settings,
    topic_prefix: topic_prefix && `${topic_prefix}.${suffix}`,
    topic: topic && `${topic}.${suffix}`,
    topic_template: topic_template?.replaceAll("{type}", suffix),
  }),

  check(settings, checks, earlier) {
    const { ssl, sasl } = settings;
    checkFormat(settings, checks);
    if (typeof ssl === "object" && (ssl.cert === undefined) !== (ssl.key === undefined))
      checks.refuse(["ssl"], "cert and key must be given together");
    if (sasl !== undefined) checkLogin(sasl, Boolean(ssl), checks);
    checkTopics(settings, checks, earlier);
  },

  open(settings, context) {
    const [pace, naming, registry] = [new Pace(), namingOf(settings, context), settings.schema_registry];
    const { topic, template = `${naming.topicPrefix}.{kind}.{type}` } = naming;
    return {
      destination: `${settings.brokers.join(", ")}, ${topic === undefined ? `topics ${template}` : `topic ${topic}`}`,
      connect: async (log) => {
        const { KafkaSink } = await import("./kafka-sink.js");
        return new KafkaSink(context.sink, { ...naming, ...sinkOptions(settings, context) }, log, pace);
      },
      encoder: (delivers) => encoderOf(settings, naming, context, delivers ? "register" : "find"),
      probe: async (types) => {
        if (registry === undefined) return;
        await new SchemaRegistry(registry).requireReachable();
        await (await encoderOf(settings, naming, context, "check")).prepare?.(types);
      },
      warnings: settings.format === "debezium" && context.oversized === "reference" ? [NO_IMAGES] : [],
      needsVersions: settings.headers,
      maxChanges: () => pace.maxChanges,
      markers: markersOf(settings).map((about) => ({ about })),
    };
  },
};

/** Certificates are read anew for each connection, so that a renewed one is picked up. */
function sinkOptions(settings: KafkaSettings, { types }: SinkContext): Omit<KafkaOptions, "topicPrefix"> {
  const { brokers, partitions, compression, headers, sasl, format = "native", topic_config = {} } = settings;
  const given = Object.entries(topic_config).map(([name, value]) => [name, String(value)] as const);
  const holdsOneType = settings.topic !== undefined && (format === "flat" || settings.encoding === "avro");
  return {
    ...{ brokers, partitions, compression, headers },
    tombstones: settings.tombstones ?? format !== "native",
    topicSettings: { ...(format === "flat" && { "cleanup.policy": "compact" }), ...Object.fromEntries(given) },
    types: holdsOneType || settings.topic_template !== undefined ? types : undefined,
    replicationFactor: settings.replication_factor,
    transactionTimeoutMs: settings.transaction_timeout_ms,
    tls: readTls(settings.ssl),
    sasl: sasl && loginOf(sasl),
  };
}
