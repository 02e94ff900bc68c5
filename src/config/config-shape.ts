import { type Static, Type } from "typebox";

const closed = { additionalProperties: false };
const Text = Type.String({ minLength: 1 });

const Kafka = Type.Object(
  {
    brokers: Type.Array(Text, { minItems: 1 }),
    topic_prefix: Type.Optional(Text),
    topic: Type.Optional(Text),
    format: Type.Optional(Type.Enum(["native"])),
    partitions: Type.Optional(Type.Integer({ minimum: 1, maximum: 100_000 })),
    replication_factor: Type.Optional(Type.Integer({ minimum: 1, maximum: 32_767 })),
    tombstones: Type.Optional(Type.Boolean()),
  },
  closed,
);

const Sink = Type.Object(
  {
    source: Text,
    branch: Type.Optional(Text),
    start: Type.Optional(Text),
    on_gap: Type.Optional(Type.Enum(["fail", "coalesce"])),
    keep_copy: Type.Optional(Text),
    exclude: Type.Optional(Type.Array(Text)),
    vectors: Type.Optional(Type.Enum(["full", "digest"])),
    int64: Type.Optional(Type.Enum(["number", "string"])),
    changed: Type.Optional(Type.Boolean()),
    schema_changes: Type.Optional(Type.Enum(["refuse", "emit"])),
    kind: Type.Optional(Type.Array(Type.Enum(["node", "edge"]))),
    type: Type.Optional(Type.Array(Text)),
    op: Type.Optional(Type.Array(Type.Enum(["insert", "update", "delete"]))),
    kafka: Kafka,
  },
  closed,
);

/** Either `store`, or `lancedb` and what goes with it. A union would hide which key is wrong. */
const Source = Type.Object(
  {
    store: Type.Optional(Text),
    policy: Type.Optional(Text),
    lancedb: Type.Optional(Text),
    table: Type.Optional(Text),
    key: Type.Optional(Type.Array(Text, { minItems: 1 })),
    on_duplicate_key: Type.Optional(Type.Enum(["fail", "last"])),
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
        },
        closed,
      ),
    ),
    state: Type.Optional(Text),
    sinks: Type.Optional(Type.Record(Type.String(), Sink)),
  },
  closed,
);

export type Config = Static<typeof ConfigShape>;
export type SinkConfig = Static<typeof Sink>;
export type SourceConfig = Static<typeof Source>;
