import { type Static, Type } from "./typebox.js";

const closed = { additionalProperties: false };
const Text = Type.String({ minLength: 1 });

const Count = (minimum: number, maximum = 2 ** 31 - 1): Type.TOptional<Type.TInteger> =>
  Type.Optional(Type.Integer({ minimum, maximum }));
const MECHANISMS = ["plain", "scram-sha-256", "scram-sha-512"];

export const OUTPUTS = ["kafka", "redis", "webhook", "file"] as const;

const Ssl = Type.Object(
  {
    ca: Type.Optional(Text),
    cert: Type.Optional(Text),
    key: Type.Optional(Text),
    passphrase: Type.Optional(Text),
    servername: Type.Optional(Text),
    verify: Type.Optional(Type.Boolean()),
  },
  closed,
);

const Sasl = Type.Object(
  {
    mechanism: Type.Enum([...MECHANISMS, ...MECHANISMS.map((name) => name.toUpperCase())]),
    username: Text,
    password: Text,
  },
  closed,
);

const Kafka = Type.Object(
  {
    brokers: Type.Array(Text, { minItems: 1 }),
    topic_prefix: Type.Optional(Text),
    topic: Type.Optional(Text),
    format: Type.Optional(Type.Enum(["native", "debezium"])),
    partitions: Count(1, 100_000),
    replication_factor: Count(1, 32_767),
    tombstones: Type.Optional(Type.Boolean()),
    compression: Type.Optional(Type.Enum(["none", "gzip"])),
    transaction_timeout_ms: Count(1000),
    // One schema of two types, since a union would hide which key is wrong.
    ssl: Type.Optional(Type.Unsafe<boolean | Static<typeof Ssl>>({ ...Ssl, type: ["object", "boolean"] })),
    sasl: Type.Optional(Sasl),
    schemas: Type.Optional(Type.Boolean()),
    transactions: Type.Optional(Type.Boolean()),
    heartbeat_ms: Count(0),
    decimals: Type.Optional(Type.Enum(["precise", "string"])),
  },
  closed,
);

const Webhook = Type.Object(
  {
    url: Text,
    secret: Type.Unsafe<string | string[]>({ type: ["string", "array"], items: Text, minItems: 1 }),
    headers: Type.Optional(Type.Record(Type.String(), Type.String())),
    timeout_ms: Count(1),
    batch_events: Count(1),
    batch_bytes: Count(1),
  },
  closed,
);

const Sink = Type.Object(
  {
    source: Text,
    branch: Type.Optional(Text),
    start: Type.Optional(Text),
    require_checkpoint: Type.Optional(Type.Boolean()),
    on_gap: Type.Optional(Type.Enum(["fail", "coalesce", "snapshot"])),
    oversized: Type.Optional(Type.Enum(["fail", "reference"])),
    max_event_bytes: Count(1),
    keep_copy: Type.Optional(Text),
    exclude: Type.Optional(Type.Array(Text)),
    vectors: Type.Optional(Type.Enum(["full", "digest"])),
    int64: Type.Optional(Type.Enum(["number", "string"])),
    changed: Type.Optional(Type.Boolean()),
    schema_changes: Type.Optional(Type.Enum(["refuse", "emit"])),
    kind: Type.Optional(Type.Array(Type.Enum(["node", "edge"]))),
    type: Type.Optional(Type.Array(Text)),
    op: Type.Optional(Type.Array(Type.Enum(["insert", "update", "delete"]))),
    kafka: Type.Optional(Kafka),
    redis: Type.Optional(Type.Object({ url: Text, stream: Type.Optional(Text), max_length: Count(1) }, closed)),
    webhook: Type.Optional(Webhook),
    file: Type.Optional(Type.Object({ path: Text }, closed)),
  },
  closed,
);

/** Either `store`, or `lancedb` and what goes with it. A union would hide which key is wrong. */
const Source = Type.Object(
  {
    store: Type.Optional(Text),
    policy: Type.Optional(Text),
    promote: Type.Optional(Type.Unsafe<boolean | string[]>({ type: ["boolean", "array"], items: Text })),
    lancedb: Type.Optional(Text),
    table: Type.Optional(Text),
    key: Type.Optional(Type.Array(Text, { minItems: 1 })),
    on_duplicate_key: Type.Optional(Type.Enum(["fail", "last"])),
    on_null_key: Type.Optional(Type.Enum(["fail", "skip"])),
    assume_unique_keys: Type.Optional(Type.Boolean()),
  },
  closed,
);

export const ConfigShape = Type.Object(
  {
    sources: Type.Record(Type.String(), Source),
    server: Type.Optional(
      Type.Object(
        {
          bind: Type.Optional(Text),
          tokens_file: Type.Optional(Text),
          policy: Type.Optional(Text),
          unauthenticated: Type.Optional(Type.Boolean()),
          max_streams: Count(1),
        },
        closed,
      ),
    ),
    state: Type.Optional(Text),
    coordination: Type.Optional(
      Type.Object({ redis: Text, prefix: Type.Optional(Text), lease_ms: Count(1000, 600_000) }, closed),
    ),
    sinks: Type.Optional(Type.Record(Type.String(), Sink)),
  },
  closed,
);

export type Config = Static<typeof ConfigShape>;
export type SinkConfig = Static<typeof Sink>;
export type KafkaConfig = Static<typeof Kafka>;
export type SourceConfig = Static<typeof Source>;
