/** The API's shapes, written once for validation, types and the OpenAPI document. */
import { type TSchema, Type } from "../../connectors/typebox/typebox.js";
import { ARROW_STREAM, ARROW_STREAMS, NDJSON } from "../client/protocol.js";

export const closed = { additionalProperties: false };

const { Optional } = Type;
const Text = Type.String();
export const NullableText = Type.Union([Text, Type.Null()]);
const Kind = Type.Enum(["node", "edge"]);
const Op = Type.Enum(["insert", "update", "delete"]);
const Microseconds = Type.Integer({ description: "Microseconds since 1970 UTC" });

export const GraphParams = Type.Object({ graph_id: Text });
export const CommitParams = Type.Object({ graph_id: Text, commit_id: Text });

/** For routes without parameters, where `?branch=draft` would otherwise be answered from main. */
export const NoQuery = Type.Object({}, closed);

export const branch = Optional(Type.String({ description: "Default: main" }));
/** Each is compared with every type or property. */
export const nameList = { maxItems: 4096 };
export const filters = {
  kind: Optional(Type.Array(Kind)),
  type: Optional(Type.Array(Text, nameList)),
  op: Optional(Type.Array(Op)),
};
export const id = Optional(Type.Array(Text, { ...nameList, description: "Only the rows with these ids" }));
export const viewOptions = {
  id,
  where: Optional(Type.Array(Text, { ...nameList, description: "<Type>: <condition>, at most one for each type" })),
  include: Optional(Type.Array(Text, { ...nameList, description: "<Type>.<property> or *.<property>" })),
  exclude: Optional(Type.Array(Text, { ...nameList, description: "<Type>.<property> or *.<property>" })),
  vectors: Optional(Type.Enum(["full", "digest"])),
  int64: Optional(Type.Enum(["number", "string"])),
};
/** They are refused unless the answer is a typed page. */
export const maskOptions = {
  mask_names: Optional(Type.Array(Text, { ...nameList, description: "Only for another graphfeed's sink" })),
  mask_fingerprint: Optional(Type.String({ description: "Only for another graphfeed's sink" })),
};
export const changeOptions = {
  ...filters,
  ...viewOptions,
  changed: Optional(Type.Boolean({ description: "Updates list the properties that differ" })),
  schema_changes: Optional(
    Type.Enum(["refuse", "emit"], { description: "Default: refuse for a graph, emit for a table" }),
  ),
};
export const paging = { limit: Optional(Type.Integer()), page_token: Optional(Text) };
export const set = Optional(Type.Array(Text, { description: "Accepted and ignored" }));
export const settings = Optional(Type.Unknown({ description: "Accepted and ignored" }));
export const diffOptions = {
  ...changeOptions,
  ...paging,
  set,
  summary: Optional(
    Type.Boolean({ description: "Counts by type in place of the changes, and with changed also by property" }),
  ),
};
export const loadOptions = {
  branch,
  from: Optional(Type.String({ description: "The branch to fork when `branch` does not exist" })),
  mode: Optional(Type.String({ description: "append, merge (the default), overwrite or upsert" })),
  max_deletes: Optional(
    Type.String({
      description: "The most rows of one type that an overwrite may delete: a count, or a share such as 10%",
    }),
  ),
};

export const Commit = Type.Object({
  graph_commit_id: Text,
  graph_branch: NullableText,
  graph_manifest_version: Type.Integer(),
  parent_commit_id: NullableText,
  merged_parent_commit_id: NullableText,
  actor_id: NullableText,
  created_at: Microseconds,
  kind: Type.Enum(["published", "unpublished", "unattached"]),
  root_commit_id: Optional(Text),
  published: Type.Boolean(),
  published_at: Optional(Type.Integer({ description: "For a proposal in a history: when it joined its branch" })),
  reclaimed: Optional(Type.Boolean({ description: "A cleanup has removed its rows" })),
});

export const Commits = Type.Object({
  commits: Type.Immutable(Type.Array(Commit)),
  head_commit_id: Text,
  unreadable_commits: Optional(
    Type.Integer({ description: "With type or id: the commits whose changes could not be read" }),
  ),
  next_page_token: Optional(Text),
});

const Cause = Type.Object({
  graph_commit_id: Text,
  parent_commit_id: Optional(Text),
  merged_parent_commit_id: Optional(Text),
  authored_branch: Text,
  actor_id: Optional(Text),
  authored_at: Microseconds,
  coalesced_from: Optional(Text),
  message: Optional(Text),
});

const Image = Type.Object({
  properties: Type.Object({}, { additionalProperties: true, description: "Integers keep every digit, also past 2^53" }),
  endpoints: Optional(Type.Object({ from: Text, to: Text })),
});

const Change = Type.Object({
  kind: Kind,
  type: Type.Object({ id: Text, name: Text }),
  id: Text,
  op: Op,
  changed: Optional(Type.Array(Text)),
  before: Optional(Image),
  after: Optional(Image),
});

const Step = Type.Object({ kind: Text, type_kind: Kind }, { additionalProperties: true });
const Fields = Type.Array(
  Type.Object({
    name: Text,
    type: Type.Object({ kind: Text }, { additionalProperties: true }),
    required: Optional(Type.Boolean()),
  }),
);
const ImageTypes = Type.Object({
  kind: Kind,
  id: Text,
  name: Text,
  key: Optional(Type.Array(Text)),
  before: Fields,
  after: Fields,
});
const RuleChange = Type.Object({
  change: Type.Enum(["added", "removed"]),
  type_kind: Type.Enum(["node", "edge", "interface"]),
  type_name: Text,
  property_name: Optional(Text),
  rule: Text,
});
const DroppedValues = Type.Object({ type_kind: Kind, type_name: Text, property_name: Text, values: Type.Integer() });
export const schemaDifferences = {
  schema: Optional(Type.Immutable(Type.Array(Step))),
  schema_rules: Optional(Type.Immutable(Type.Array(RuleChange))),
  dropped_values: Optional(Type.Immutable(Type.Array(DroppedValues))),
};
const body = { schema: schemaDifferences.schema, changes: Type.Array(Change) };
const block = { cause: Cause, ...body };

/** Documented as its shape, and sent as the JSON text that the feed wrote. */
export function written(shape: TSchema): Type.TUnsafe<string> {
  return Type.Unsafe<string>(shape);
}

export const CommitChanges = written(
  Type.Object({ ...block, schema_rules: schemaDifferences.schema_rules, next_page_token: Optional(Text) }),
);

export const Counts = Type.Immutable(
  Type.Array(
    Type.Object({
      kind: Kind,
      type: Text,
      inserted: Type.Integer(),
      updated: Type.Integer(),
      deleted: Type.Integer(),
      properties: Optional(Type.Record(Text, Type.Integer())),
    }),
  ),
);

export const Diff = written(
  Type.Object({
    from_commit_id: Text,
    to_commit_id: Text,
    base_commit_id: Optional(Text),
    ...schemaDifferences,
    changes: Optional(body.changes),
    summary: Optional(Counts),
    next_page_token: Optional(Text),
  }),
);

export const SinkPreview = written(Type.Object({ summary: Counts, ...body }));

export const Feed = written(
  Type.Object({
    blocks: Type.Array(Type.Object({ ...block, cursor: Optional(Text), types: Optional(Type.Array(ImageTypes)) })),
    next_page_token: Optional(Text),
    cursor: Optional(Text),
    caught_up: Optional(Type.Boolean()),
  }),
);

const LoadedTypes = Type.Immutable(Type.Array(Type.Object({ name: Text, entities_loaded: Type.Integer() })));

export const Loaded = Type.Object({
  uri: Optional(Text),
  branch: Text,
  base_branch: NullableText,
  branch_created: Type.Boolean(),
  mode: Text,
  nodes: LoadedTypes,
  edges: LoadedTypes,
  total_entities: Type.Integer(),
  actor_id: NullableText,
  commit: Type.Union([Commit, Type.Null()]),
  embedding_generation: NullableText,
});

const Dataset = Type.Object({
  entity_kind: Kind,
  type_name: Text,
  dataset_path: Text,
  published_dataset_version: Type.Integer(),
  native_dataset_branch: NullableText,
  entity_count: Type.Integer(),
  promotion: Optional(Type.Enum(["promoted", "pending", "blocked"])),
  blocked_reason: Optional(Text),
});

export const Snapshot = Type.Object({
  graph_branch: Text,
  graph_manifest_version: Type.Integer(),
  internal_schema_version: Type.Integer(),
  datasets: Type.Immutable(Type.Array(Dataset)),
});

export const Failure = Type.Object(
  {
    error: Text,
    code: Text,
    disposition: Type.Object({ effects: Text, action: Text }),
    reason: Optional(Text),
    remedy: Optional(Type.Object({ action: Text, option: Optional(Text), value: Optional(Text) })),
  },
  { additionalProperties: true, description: "A failure. Some codes add an object of details" },
);

/** The headers of a deprecated route. */
export function succeededBy(route: string): Record<string, string> {
  return { Deprecation: "true", Link: `<${route}>; rel="successor-version"` };
}

export function answers<T extends TSchema>(success: T): { 200: T; default: typeof Failure } {
  return { 200: success, default: Failure };
}

const arrowContent = { [ARROW_STREAM]: { schema: Type.String({ contentMediaType: ARROW_STREAM }) } };

/** For a route that gives one type's changes in Arrow if the request accepts that. */
export function answersChanges(json: TSchema): Record<string, unknown> {
  const content = { "application/json": { schema: json }, ...arrowContent, [ARROW_STREAMS]: { schema: Text } };
  return {
    200: { description: "JSON, one type's changes in Arrow, or an Arrow stream for each type", content },
    default: Failure,
  };
}

export function answersRecords(description: string): Record<string, unknown> {
  return { 200: { description, content: { [NDJSON]: { schema: Text }, ...arrowContent } }, default: Failure };
}
