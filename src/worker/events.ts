/** The messages that sinks get. */
import { count, type TypeCounts } from "../../feed/changes/counts.js";
import type { PackedChange } from "../../feed/paging/page-packer.js";
import type { PolledBlock } from "../../feed/paging/poll.js";
import type { EntityMessage, MarkerMessage } from "../../feed/sink.js";
import type { Commit } from "../../feed/source.js";
import { causeOf, eventWriter } from "../../feed/wire.js";

export function addCounts(earlier: readonly TypeCounts[], changes: readonly PackedChange[]): TypeCounts[] {
  const counts = earlier.map((entry) => ({ ...entry }));
  for (const { type, op } of changes) count(counts, type, op);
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
