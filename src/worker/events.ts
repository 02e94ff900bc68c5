/** The messages that sinks get. */
import type { PackedChange } from "../../feed/paging/page-packer.js";
import type { PolledBlock } from "../../feed/paging/poll.js";
import type { EntityMessage, MarkerMessage } from "../../feed/sink.js";
import type { Commit, EntityKind } from "../../feed/source.js";
import { causeOf, eventWriter } from "../../feed/wire.js";

export interface TypeCounts {
  readonly kind: EntityKind;
  readonly type: string;
  inserted: number;
  updated: number;
  deleted: number;
}

const COUNTERS = { insert: "inserted", update: "updated", delete: "deleted" } as const;

/** Changes come type by type, so only the last entry can be continued. */
export function addCounts(earlier: readonly TypeCounts[], changes: readonly PackedChange[]): TypeCounts[] {
  const counts = earlier.map((entry) => ({ ...entry }));
  for (const { type, op } of changes) {
    let entry = counts.at(-1);
    if (entry?.kind !== type.kind || entry.type !== type.name) {
      entry = { kind: type.kind, type: type.name, inserted: 0, updated: 0, deleted: 0 };
      counts.push(entry);
    }
    entry[COUNTERS[op]]++;
  }
  return counts;
}

export function changeMessages({ cause, changes }: PolledBlock, endsCommit: boolean): EntityMessage[] {
  const event = eventWriter(cause);
  return changes.map((change, index) =>
    entityMessage(change, event(change.json, endsCommit && index === changes.length - 1)),
  );
}

export function snapshotMessages(commit: Commit, rows: readonly PackedChange[], snapshot: string): EntityMessage[] {
  const event = eventWriter(causeOf(commit), { snapshot });
  return rows.map((row) => entityMessage(row, event(row.json, false)));
}

export function commitMarker({ cause, steps }: PolledBlock, counts: readonly TypeCounts[]): MarkerMessage {
  return { about: "commit", json: JSON.stringify({ cause, counts, ...(steps.length > 0 && { schema: steps }) }) };
}

/** With counts, it is the snapshot's end. */
export function snapshotMarker(commit: Commit, snapshot: string, counts?: readonly TypeCounts[]): MarkerMessage {
  const op = counts === undefined ? "snapshot_begin" : "snapshot_end";
  return { about: "snapshot", json: JSON.stringify({ op, snapshot, cause: causeOf(commit), counts }) };
}

function entityMessage({ type, id, op }: PackedChange, json: string): EntityMessage {
  return { about: "entity", kind: type.kind, typeName: type.name, id, op, json };
}
