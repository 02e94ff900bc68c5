/** The messages that sinks get. */
import { count, type TypeCounts } from "../changes/counts.js";
import type { PackedChange } from "../paging/page-packer.js";
import type { PolledBlock } from "../paging/poll.js";
import type { SnapshotPage } from "../paging/snapshot.js";
import type { EntityMessage, MarkerMessage, Message } from "../sink.js";
import type { Commit } from "../source.js";
import { causeOf, eventWriter, schemaEvent } from "../wire.js";

/** How changes become messages. `earlier` counts what has been sent of the same commit or snapshot. */
export interface MessageEncoder {
  readonly needsTypes?: boolean;
  readonly heartbeat?: { readonly everyMs: number; message(): MarkerMessage } | undefined;
  changes(block: PolledBlock, earlier: readonly TypeCounts[], endsCommit: boolean): Message[];
  rows(page: SnapshotPage, earlier: readonly TypeCounts[], snapshot: string): Message[];
}

/** Events. With `truncates`, one that is too large may go without its images. */
export function eventEncoder(truncates: boolean): MessageEncoder {
  const messages = (
    changes: readonly PackedChange[],
    event: ReturnType<typeof eventWriter>,
    ends: boolean,
  ): Message[] =>
    changes.map((change, index) => {
      const last = ends && index === changes.length - 1;
      return entityMessage(
        change,
        event(change.json, last),
        truncates ? () => event(withoutImages(change), last) : undefined,
      );
    });
  return {
    changes: ({ cause, changes, steps, continues }, _earlier, endsCommit) => {
      const events = messages(changes, eventWriter(cause), endsCommit);
      return steps.length === 0 || continues
        ? events
        : [{ about: "schema", json: schemaEvent(cause, steps) }, ...events];
    },
    rows: ({ commit, changes }, _earlier, snapshot) =>
      messages(changes, eventWriter(causeOf(commit), { snapshot }), false),
  };
}

export function addCounts(earlier: readonly TypeCounts[], changes: readonly PackedChange[]): TypeCounts[] {
  const counts = earlier.map((entry) => ({ ...entry }));
  for (const { type, op } of changes) count(counts, type, op);
  return counts;
}

export function commitMarker({ cause, steps }: PolledBlock, counts: readonly TypeCounts[]): MarkerMessage {
  const json = JSON.stringify({ cause, counts, ...(steps.length > 0 && { schema: steps }) });
  return { about: "commit", json, position: cause.graph_commit_id };
}

/** With counts, it is the snapshot's end. */
export function snapshotMarker(commit: Commit, snapshot: string, counts?: readonly TypeCounts[]): MarkerMessage {
  const op = counts === undefined ? "snapshot_begin" : "snapshot_end";
  const position = counts === undefined ? `snapshot-${snapshot}` : commit.id;
  return { about: "snapshot", json: JSON.stringify({ op, snapshot, cause: causeOf(commit), counts }), position };
}

export function entityMessage({ type, id, op }: PackedChange, json: string, reference?: () => string): EntityMessage {
  return { about: "entity", kind: type.kind, typeName: type.name, id, op, json, reference };
}

function withoutImages({ type, id, op }: PackedChange): string {
  return JSON.stringify({ kind: type.kind, type: { id: type.id, name: type.name }, id, op, truncated: true });
}
