/** The parts of Debezium's schemas that do not depend on a type. */
import { type ConnectSchema, structSchema } from "./connect-types.js";

const COMMON = "io.debezium.connector.common";

/** A field whose name ends in `?` is optional. */
export function struct(name: string, fields: Readonly<Record<string, string | ConnectSchema>>): ConnectSchema {
  const members = Object.entries(fields).map(([field, type]) => ({
    name: field.replace("?", ""),
    optional: field.endsWith("?"),
    schema: typeof type === "string" ? { type } : type,
  }));
  return { ...structSchema(members), optional: false, name };
}

export const SOURCE = struct("io.debezium.connector.graphfeed.Source", {
  version: "string",
  connector: "string",
  name: "string",
  ts_ms: "int64",
  "snapshot?": {
    type: "string",
    name: "io.debezium.data.Enum",
    version: 1,
    parameters: { allowed: "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental" },
    default: "false",
  },
  db: "string",
  "sequence?": "string",
  "ts_us?": "int64",
  "ts_ns?": "int64",
  schema: "string",
  table: "string",
  branch: "string",
  commit: "string",
  "actor?": "string",
  "coalesced_from?": "string",
  "snapshot_id?": "string",
});

export const TRANSACTION_BLOCK = {
  ...struct("event.block", { id: "string", total_order: "int64", data_collection_order: "int64" }),
  version: 1,
};

const TRANSACTION_KEY = { ...struct(`${COMMON}.TransactionMetadataKey`, { id: "string" }), version: 1 };

const TRANSACTION_VALUE = {
  ...struct(`${COMMON}.TransactionMetadataValue`, {
    status: "string",
    id: "string",
    "event_count?": "int64",
    "data_collections?": {
      type: "array",
      items: { ...struct("event.collection", { data_collection: "string", event_count: "int64" }), version: 1 },
    },
    ts_ms: "int64",
  }),
  version: 1,
};

const HEARTBEAT_KEY = { ...struct(`${COMMON}.ServerNameKey`, { serverName: "string" }), version: 1 };
const HEARTBEAT_VALUE = { ...struct(`${COMMON}.Heartbeat`, { ts_ms: "int64" }), version: 1 };

export const MARKER_SCHEMAS = {
  transaction: { key: TRANSACTION_KEY, value: TRANSACTION_VALUE },
  heartbeat: { key: HEARTBEAT_KEY, value: HEARTBEAT_VALUE },
};

/** The text before and after a payload. With schemas, JsonConverter reads `{schema, payload}`. */
export type Frame = readonly [opening: string, closing: string];

export function frameOf(schema: ConnectSchema, withSchema: boolean): Frame {
  return withSchema ? [`{"schema":${JSON.stringify(schema)},"payload":`, "}"] : ["", ""];
}

export function framed(schema: ConnectSchema, withSchema: boolean, payload: object): string {
  return frameOf(schema, withSchema).join(JSON.stringify(payload));
}
