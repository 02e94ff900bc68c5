import { foldedLayout } from "../maintain/fold.js";
import { emptyPin, type GraphCommit, type GraphPin } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { ChangeRecord, Layout, PinRecord, SegmentRef } from "../store/records.js";
import { columnsLost } from "../store/segment-columns.js";
import { noChange } from "../store/segment-writer.js";
import type { Staging } from "./staging.js";

export interface MergedSide {
  readonly parent: GraphCommit;
  /** Its pins that become the new commit's as they are. */
  readonly adopted: readonly GraphPin[];
  /** The keys of the types whose rows end up equal to its own, without being adopted. */
  readonly mirrored?: readonly string[];
}

/** What a commit with this id records for each type, when it follows `head`. */
export async function commitContent(
  store: GraphStore,
  id: string,
  head: GraphCommit,
  staging: Staging,
  merged: MergedSide | undefined,
): Promise<{ pins: PinRecord[]; changes: ChangeRecord[]; payload: Buffer }> {
  const byKey = (all: readonly GraphPin[] = []): Map<string, GraphPin> =>
    new Map(all.map((pin) => [pin.type.key, pin]));
  const [owns, others, adopted] = [byKey(head.pins), byKey(merged?.parent.pins), byKey(merged?.adopted)];
  const [pins, changes, payload]: [PinRecord[], ChangeRecord[], Buffer[]] = [[], [], []];
  let offset = 0;
  for (const type of (staging.schema ?? head.catalog).types) {
    const { key } = type;
    const [own = { ...emptyPin(type), state: id, version: 1 }, theirs] = [owns.get(key), adopted.get(key)];
    const [staged, rewritten] = [staging.staged.get(key), staging.rewritten.get(key)];
    // A fold keeps the columns of whoever makes it, so rows with other columns must be another state.
    const reshaped = columnsLost(own.type, type).length + columnsLost(type, own.type).length > 0;
    const unchanged = rewritten !== undefined || (reshaped && theirs === undefined) ? [noChange(type)] : [];
    const segments = staged?.segments ?? unchanged;
    const rows = own.rows + (staged?.added ?? 0);
    const refs = segments.map((one): SegmentRef =>
      "dataset" in one ? one : { commit: id, bytes: one.encoded.length },
    );
    const [first, ...amendments] = refs;
    if (first !== undefined) {
      const kept =
        rewritten ?? (rows > 0 && theirs === undefined ? await foldedLayout(store, own, staging.outset) : undefined);
      const layout: Layout = kept === undefined ? [] : [...kept, ...(staged ? refs : [])];
      const inline = segments.find((one) => "shape" in one);
      changes.push({
        type: key,
        segment: amendments.length === 0 ? first : { ...first, amended: { commit: id, segments: amendments } },
        ...(inline && { inline: { shape: inline.shape, offset } }),
        layout,
        ...(merged?.mirrored?.includes(key) === true && { mirrors: true }),
      });
      if (inline !== undefined) payload.push(inline.encoded);
      offset += inline?.encoded.length ?? 0;
    }
    // Above both sides, so that it never falls when either branch later adopts this state.
    const version = Math.max(own.version, others.get(key)?.version ?? 0) + 1;
    const pin = theirs ?? (first === undefined ? own : { state: id, rows, version });
    pins.push([key, pin.state, pin.rows, pin.version]);
  }
  return { pins, changes, payload: Buffer.concat(payload) };
}
