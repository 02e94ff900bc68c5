import { closed, Count, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";
import { Sasl } from "./login-settings.js";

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

export const KafkaShape = Type.Object(
  {
    brokers: Type.Array(Text, { minItems: 1 }),
    topic_prefix: Type.Optional(Text),
    topic: Type.Optional(Text),
    topic_template: Type.Optional(Text),
    topic_config: Type.Optional(
      Type.Record(Type.String(), Type.Unsafe<string | number | boolean>({ type: ["string", "number", "boolean"] })),
    ),
    format: Type.Optional(Type.Enum(["native", "debezium", "flat"])),
    encoding: Type.Optional(Type.Enum(["json", "avro"])),
    schema_registry: Type.Optional(
      Type.Object({ url: Text, username: Type.Optional(Text), password: Type.Optional(Text) }, closed),
    ),
    headers: Type.Optional(Type.Boolean()),
    partitions: Count(1, 100_000),
    replication_factor: Count(1, 32_767),
    tombstones: Type.Optional(Type.Boolean()),
    compression: Type.Optional(Type.Enum(["none", "gzip", "zstd", "lz4"])),
    transaction_timeout_ms: Count(1000),
    // One schema of two types, since a union would hide which key is wrong.
    ssl: Type.Optional(Type.Unsafe<boolean | Static<typeof Ssl>>({ ...Ssl, type: ["object", "boolean"] })),
    sasl: Type.Optional(Sasl),
    schemas: Type.Optional(Type.Boolean()),
    transactions: Type.Optional(Type.Boolean()),
    heartbeat_ms: Count(0),
    decimals: Type.Optional(Type.Enum(["precise", "string"])),
    times: Type.Optional(Type.Enum(["iso"])),
  },
  closed,
);

export type KafkaSettings = Static<typeof KafkaShape>;
