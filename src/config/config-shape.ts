import { CONNECTORS } from "../../connectors/all-connectors.js";
import type { Connector } from "../../connectors/connector.js";
import { closed, Count, Text } from "../../connectors/typebox/settings.js";
import { type Static, Type } from "../../connectors/typebox/typebox.js";
import { filterOptions, type FilterRequest } from "../../feed/view/filter.js";
import { splitId } from "../client/protocol.js";

/** The compiler sees none of these keys. `connectorsOf` is the way to them. */
const connectorShapes: object = Object.fromEntries(CONNECTORS.map(({ name, shape }) => [name, Type.Optional(shape)]));

const Sink = Type.Object(
  {
    source: Text,
    branch: Type.Optional(Text),
    start: Type.Optional(Text),
    require_checkpoint: Type.Optional(Type.Boolean()),
    on_gap: Type.Optional(Type.Enum(["fail", "coalesce", "snapshot"])),
    oversized: Type.Optional(Type.Enum(["fail", "reference", "dead_letter"])),
    max_event_bytes: Count(1),
    keep_copy: Type.Optional(Text),
    id: Type.Optional(Type.Array(Text, { minItems: 1 })),
    where: Type.Optional(Type.Unsafe<string | string[]>({ type: ["string", "array"], minLength: 1, items: Text })),
    include: Type.Optional(Type.Array(Text)),
    exclude: Type.Optional(Type.Array(Text)),
    mask: Type.Optional(Type.Array(Text, { minItems: 1 })),
    mask_secret: Type.Optional(Text),
    vectors: Type.Optional(Type.Enum(["full", "digest"])),
    int64: Type.Optional(Type.Enum(["number", "string"])),
    changed: Type.Optional(Type.Boolean()),
    schema_changes: Type.Optional(Type.Enum(["refuse", "emit"])),
    kind: Type.Optional(Type.Array(Type.Enum(["node", "edge"]))),
    type: Type.Optional(Type.Array(Text)),
    op: Type.Optional(Type.Array(Type.Enum(["insert", "update", "delete"]))),
    ...connectorShapes,
  },
  closed,
);

const Key = Type.Array(Text, { minItems: 1 });

/** One of `store`, `lancedb` and `server`, and what goes with it. A union would hide which key is wrong. */
const Source = Type.Object(
  {
    store: Type.Optional(Text),
    server: Type.Optional(Text),
    graph: Type.Optional(Text),
    token: Type.Optional(Text),
    policy: Type.Optional(Text),
    promote: Type.Optional(Type.Unsafe<boolean | string[]>({ type: ["boolean", "array"], items: Text })),
    lancedb: Type.Optional(Text),
    table: Type.Optional(Text),
    tables: Type.Optional(
      Type.Unsafe<string | string[]>({ type: ["string", "array"], minLength: 1, items: Text, minItems: 1 }),
    ),
    key: Type.Optional(Key),
    keys: Type.Optional(Type.Record(Type.String(), Key)),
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
export type SourceConfig = Static<typeof Source>;

/** The connectors that a sink names, each with its settings. A configuration that has been checked names exactly one. */
export function connectorsOf(sink: SinkConfig): { connector: Connector; settings: unknown }[] {
  const given = new Map<string, unknown>(Object.entries(sink));
  return CONNECTORS.map((connector) => ({ connector, settings: given.get(connector.name) })).filter(
    ({ settings }) => settings !== undefined,
  );
}

/** What a sink asks of its source, apart from its mask. */
export function filtersOfSink(sink: SinkConfig): FilterRequest {
  return filterOptions({ ...sink, where: typeof sink.where === "string" ? [sink.where] : sink.where });
}

/** Undefined if the configuration has no such source. A table of a whole database is a source like any other table. */
export function sourceOf({ sources }: Pick<Config, "sources">, id: string): SourceConfig | undefined {
  const [name, table] = splitId(id);
  const source = Object.hasOwn(sources, name) ? sources[name] : undefined;
  if (source === undefined || table === undefined) return source;
  const { tables = [], keys = {}, ...common } = source;
  if (![tables].flat().some((pattern) => matchesPattern(pattern, table))) return undefined;
  return { ...common, table, key: Object.hasOwn(keys, table) ? keys[table] : common.key };
}

/** `*` stands for any text. */
function matchesPattern(pattern: string, name: string): boolean {
  const parts = pattern
    .split("*")
    .map((part) => part.replace(/\W/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`));
  return new RegExp(`^${parts.join(".*")}$`, "s").test(name);
}
