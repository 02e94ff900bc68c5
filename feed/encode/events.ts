/** The messages that sinks get: graphfeed's own events, and the markers around them. */
import { type ShownType, type SnapshotPage, stepsOf, type TypedBlock } from "../blocks.js";
import { count, type TypeCounts } from "../changes/counts.js";
import { type Op, opOf } from "../changes/net.js";
import type { EntityMessage, MarkerMessage, Message } from "../sink.js";
import type { Change } from "../source.js";
import { Literal } from "../values/json-bytes.js";
import { type Cause, eventEnding, schemaEvent } from "../wire.js";
import { changeJsonOf } from "./change-json.js";

/** Turns blocks into messages. `earlier` counts what has been sent of the same commit or snapshot. */
export interface MessageEncoder {
  readonly heartbeat?: { readonly everyMs: number; message(): MarkerMessage } | undefined;
  changes(block: TypedBlock, earlier: readonly TypeCounts[], endsCommit: boolean): Message[];
  rows(page: SnapshotPage, earlier: readonly TypeCounts[], snapshot: string): Message[];
}

/** With `truncates`, an event that is too large may go without its images. */
export function eventEncoder(truncates: boolean): MessageEncoder {
  const addEvents = (messages: Message[], { cause, runs }: TypedBlock, ends: boolean, more?: object): Message[] => {
    const last = ends ? runs.at(-1)?.changes.at(-1) : undefined;
    const usual = new Literal(eventEnding(cause, false, more));
    for (const { type, changes } of runs) {
      const writer = changeJsonOf(type);
      for (const change of changes) {
        const json = writer.pack(change, change === last ? new Literal(eventEnding(cause, true, more)) : usual);
        const reference = truncates
          ? withoutImages(type, change.id, opOf(change), cause, change === last, more)
          : undefined;
        messages.push(entityMessage(type, change, json, reference));
      }
    }
    return messages;
  };
  return {
    changes: (block, _earlier, endsCommit) => {
      const hasSteps = block.schema.length > 0 && !block.continues;
      return addEvents(
        hasSteps ? [{ about: "schema", json: schemaEvent(block.cause, stepsOf(block)) }] : [],
        block,
        endsCommit,
      );
    },
    rows: ({ block }, _earlier, snapshot) => addEvents([], block, false, { snapshot }),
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

/** With counts, it is the snapshot's end. */
export function snapshotMarker(cause: Cause, snapshot: string, counts?: readonly TypeCounts[]): MarkerMessage {
  const op = counts === undefined ? "snapshot_begin" : "snapshot_end";
  const position = counts === undefined ? `snapshot-${snapshot}` : cause.graph_commit_id;
  return { about: "snapshot", json: JSON.stringify({ op, snapshot, cause, counts }), position };
}

export function entityMessage(
  { kind, name }: ShownType,
  change: Change,
  json: string,
  reference: (() => string) | undefined,
  key?: string,
): EntityMessage {
  return { about: "entity", kind, typeName: name, id: change.id, op: opOf(change), json, key, reference };
}

/** A function of its own, so that the closure cannot keep the change's columns alive. */
function withoutImages(type: ShownType, id: string, op: Op, ...ending: Parameters<typeof eventEnding>): () => string {
  return () => {
    const change = { kind: type.kind, type: { id: type.id, name: type.name }, id, op, truncated: true };
    return JSON.stringify(change).slice(0, -1) + eventEnding(...ending);
  };
}
