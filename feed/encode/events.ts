/** The messages that sinks get: graphfeed's own events, and the markers around them. */
import { type ShownType, type SnapshotPage, stepsOf, type TypedBlock } from "../blocks.js";
import { count, type TypeCounts } from "../changes/counts.js";
import { type Op, opOf } from "../changes/net.js";
import type { RecordFormat } from "../replay/record-format.js";
import type { Content, EntityMessage, MarkerMessage, Message, Origin } from "../sink.js";
import type { Change } from "../source.js";
import { Literal } from "../values/json-bytes.js";
import { type Cause, eventEnding, schemaEvent } from "../wire.js";
import { changeJsonOf } from "./change-json.js";

/** Turns blocks into messages. `earlier` counts what has been sent of the same commit or snapshot. */
export interface MessageEncoder {
  readonly heartbeat?: { readonly everyMs: number; message(): MarkerMessage } | undefined;
  /** For a sink whose events can be read back. */
  readonly format?: RecordFormat | undefined;
  /** It must have returned before changes or rows of these types are encoded. */
  prepare?(types: readonly ShownType[]): Promise<void> | undefined;
  changes(block: TypedBlock, earlier: readonly TypeCounts[], endsCommit: boolean): Message[];
  rows(page: SnapshotPage, earlier: readonly TypeCounts[], snapshot: string): EntityMessage[];
}

/** With `truncates`, an event that is too large may go without its images. */
export function eventEncoder(truncates: boolean): MessageEncoder {
  const eventsOf = (block: TypedBlock, ends: boolean, more?: object): EntityMessage[] => {
    const { cause, runs } = block;
    const last = ends ? runs.at(-1)?.changes.at(-1) : undefined;
    const usual = new Literal(eventEnding(cause, false, more));
    const [messages, origin]: [EntityMessage[], Origin] = [[], originOf(block)];
    for (const { type, changes } of runs) {
      const writer = changeJsonOf(type);
      for (const change of changes) {
        const json = writer.pack(change, change === last ? new Literal(eventEnding(cause, true, more)) : usual);
        const reference = truncates
          ? withoutImages(type, change.id, opOf(change), cause, change === last, more)
          : undefined;
        messages.push(entityMessage(type, change, origin, { json }, reference));
      }
    }
    return messages;
  };
  return {
    changes: (block, _earlier, endsCommit) => {
      const events = eventsOf(block, endsCommit);
      if (block.schema.length === 0 || block.continues) return events;
      return [{ about: "schema", json: schemaEvent(block.cause, stepsOf(block)) }, ...events];
    },
    rows: ({ block }, _earlier, snapshot) => eventsOf(block, false, { snapshot }),
  };
}

export function addCounts(earlier: readonly TypeCounts[], { runs }: TypedBlock): TypeCounts[] {
  const counts = earlier.map((entry) => ({ ...entry }));
  for (const { type, changes } of runs) for (const change of changes) count(counts, type, opOf(change));
  return counts;
}

export function commitMarker(block: TypedBlock, counts: readonly TypeCounts[]): MarkerMessage {
  const { cause, schema } = block;
  const json = JSON.stringify({ cause, counts, ...(schema.length > 0 && { schema: stepsOf(block) }) });
  return { about: "commit", json, position: cause.graph_commit_id };
}

/** With counts, it is the snapshot's end. One of some types only has other ops, since it must not be taken to replace everything. */
export function snapshotMarker(
  cause: Cause,
  { snapshot, types }: { readonly snapshot: string; readonly types?: readonly string[] | undefined },
  counts?: readonly TypeCounts[],
): MarkerMessage {
  const op = `${types ? "type_" : ""}snapshot_${counts === undefined ? "begin" : "end"}`;
  const position = counts === undefined ? `snapshot-${snapshot}` : cause.graph_commit_id;
  return { about: "snapshot", json: JSON.stringify({ op, snapshot, types, cause, counts }), position };
}

/** It follows the events that have brought topics to the source's state at a commit. */
export function resyncMarker(cause: Cause, counts: readonly TypeCounts[]): MarkerMessage {
  return { about: "commit", json: JSON.stringify({ cause, counts, resync: true }) };
}

export function originOf({ cause, version }: Pick<TypedBlock, "cause" | "version">): Origin {
  return { commit: cause.graph_commit_id, version };
}

export function entityMessage(
  { kind, name }: ShownType,
  change: Change,
  origin: Origin,
  { json, value, key }: Content,
  reference: (() => string) | undefined,
): EntityMessage {
  return {
    about: "entity",
    kind,
    typeName: name,
    id: change.id,
    op: opOf(change),
    origin,
    json,
    value,
    key,
    reference,
  };
}

/** A function of its own, so that the closure cannot keep the change's columns alive. */
export function withoutImages(
  type: Pick<ShownType, "kind" | "id" | "name">,
  id: string,
  op: Op,
  ...ending: Parameters<typeof eventEnding>
): () => string {
  return () => {
    const change = { kind: type.kind, type: { id: type.id, name: type.name }, id, op, truncated: true };
    return JSON.stringify(change).slice(0, -1) + eventEnding(...ending);
  };
}
