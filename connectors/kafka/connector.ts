import { DebeziumEncoder } from "../../feed/encode/debezium/envelope.js";
import { quote } from "../../feed/errors.js";
import { checkSetting, type Connector, type SinkContext } from "../connector.js";
import type { KafkaOptions } from "./kafka-sink.js";
import { checkLogin } from "./login-settings.js";
import { loginOf } from "./logins.js";
import { Names, type Naming } from "./names.js";
import { Pace } from "./pace.js";
import { type KafkaSettings, KafkaShape } from "./settings.js";
import { isPem, PEM_KEYS, readTls } from "./tls-files.js";

const DEBEZIUM_KEYS = ["schemas", "transactions", "heartbeat_ms", "decimals"] as const;

export const kafkaConnector: Connector<KafkaSettings> = {
  name: "kafka",
  shape: KafkaShape,

  locate({ ssl }, { file }) {
    if (typeof ssl !== "object") return;
    for (const key of PEM_KEYS) if (ssl[key] !== undefined && !isPem(ssl[key])) ssl[key] = file(ssl[key]);
  },

  forTable: ({ topic_prefix, topic, ...settings }, suffix) => ({
    ...settings,
    topic_prefix: topic_prefix && `${topic_prefix}.${suffix}`,
    topic: topic && `${topic}.${suffix}`,
  }),

  check(settings, checks, earlier) {
    const { brokers, ssl, format } = settings;
    const { sink, refuse } = checks;
    const stray = DEBEZIUM_KEYS.find((key) => settings[key] !== undefined);
    if (stray !== undefined && format !== "debezium") refuse([stray], `${stray} is for format: debezium`);
    if (typeof ssl === "object" && (ssl.cert === undefined) !== (ssl.key === undefined))
      refuse(["ssl"], "cert and key go together");
    if (settings.sasl !== undefined) checkLogin(settings.sasl, Boolean(ssl), checks);
    const names = checkSetting(checks, ["topic_prefix"], () => new Names(namingOf(sink, settings)));
    for (const [other, theirs] of earlier) {
      if (!theirs.brokers.some((broker) => brokers.includes(broker))) continue;
      const taken = new Names(namingOf(other, theirs));
      if (taken.checkpointTopic === names.checkpointTopic)
        refuse(["topic_prefix"], `the sink ${other} has this topic_prefix too`);
      const topic = names.clashWith(taken) ?? taken.clashWith(names);
      if (topic === undefined) continue;
      const cause = `its topics and those of the sink ${other} collide at ${quote(topic)}; Kafka takes "." and "_" for the same`;
      refuse([settings.topic === undefined ? "topic_prefix" : "topic"], cause);
    }
  },

  open(settings, context) {
    const { format, transactions = false, heartbeat_ms: heartbeatMs = 0 } = settings;
    const pace = new Pace();
    return {
      connect: async (log) => {
        const { KafkaSink } = await import("./kafka-sink.js");
        return new KafkaSink(context.sink, sinkOptions(context.sink, settings), log, pace);
      },
      encoder: format === "debezium" ? debeziumEncoder(settings, context) : undefined,
      maxChanges: () => pace.maxChanges,
      markers: [
        ...(transactions ? [{ about: "transaction" } as const] : []),
        ...(heartbeatMs > 0 ? [{ about: "heartbeat" } as const] : []),
      ],
    };
  },
};

function namingOf(sink: string, { topic_prefix = sink, topic, format }: KafkaSettings): Naming {
  return { topicPrefix: topic_prefix, topic, debezium: format === "debezium" };
}

/** Certificates are read anew for each connection, so that a renewed one is picked up. */
function sinkOptions(sink: string, settings: KafkaSettings): KafkaOptions {
  const { brokers, partitions, sasl, tombstones = settings.format === "debezium" } = settings;
  return {
    ...namingOf(sink, settings),
    brokers,
    partitions,
    tombstones,
    replicationFactor: settings.replication_factor,
    transactionTimeoutMs: settings.transaction_timeout_ms,
    gzip: settings.compression === "gzip",
    tls: readTls(settings.ssl),
    sasl: sasl && loginOf(sasl),
  };
}

function debeziumEncoder(settings: KafkaSettings, context: SinkContext): DebeziumEncoder {
  const { sink, source, branch, version, truncates } = context;
  return new DebeziumEncoder({
    source,
    branch,
    version,
    truncates,
    prefix: namingOf(sink, settings).topicPrefix,
    schemas: settings.schemas ?? false,
    decimals: settings.decimals ?? "precise",
    transactions: settings.transactions ?? false,
    heartbeatMs: settings.heartbeat_ms === 0 ? undefined : settings.heartbeat_ms,
    routed: settings.topic !== undefined,
  });
}
