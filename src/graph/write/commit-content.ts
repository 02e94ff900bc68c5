import type { Outset } from "../store/cleanup-log.js";
import { emptyPin, type GraphCommit, type GraphPin, pinOf, placeOf } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { ChangeRecord, CommitRecord, Layout, PinRecord, SegmentRef } from "../store/records.js";
import { columnsLost } from "../store/segment-columns.js";
import { noChange } from "../store/segment-writer.js";
import { foldingOf } from "./folding.js";
import { pinRecords } from "./pin-records.js";
import type { Staging } from "./staging.js";

export interface MergedSide {
  readonly parent: GraphCommit;
  /** Its pins that become the new commit's as they are. */
  readonly adopted: readonly GraphPin[];
  /** The keys of the types whose rows end up equal to its own, without being adopted. */
  readonly mirrored?: readonly string[];
}

interface CommitContent extends Pick<CommitRecord, "pinsOver" | "pins" | "changes"> {
  readonly payload: Buffer;
  /** Those of the folds that it adopts. */
  readonly outsets: readonly Outset[];
}

/** What a commit with this id records for each type, when it follows `head`. */
export async function commitContent(
  store: GraphStore,
  id: string,
  head: GraphCommit,
  staging: Staging,
  merged: MergedSide | undefined,
): Promise<CommitContent> {
  const catalog = staging.schema ?? head.catalog;
  const adopted = new Map(merged?.adopted.map((pin) => [pin.type.key, pin]));
  const touched = new Set([...staging.staged.keys(), ...staging.rewritten.keys(), ...adopted.keys()]);
  const types =
    catalog.id === head.catalog.id
      ? [...touched].sort((a, b) => placeOf(catalog, a) - placeOf(catalog, b)).map((key) => catalog.type(key))
      : catalog.types;
  const [pins, changes, payload]: [PinRecord[], ChangeRecord[], Buffer[]] = [[], [], []];
  const outsets: Outset[] = [];
  let offset = 0;
  for (const type of types) {
    const { key } = type;
    const [own = { ...emptyPin(type), state: id, version: 1 }, theirs] = [pinOf(head, type), adopted.get(key)];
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
      const footing =
        rewritten === undefined && rows > 0 && theirs === undefined
          ? await foldingOf(store).footing(own, await staging.layoutOf(own), staging.outset)
          : undefined;
      outsets.push(...(footing?.outsets ?? []));
      const kept = rewritten ?? footing?.layout;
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
    const version = Math.max(own.version, (merged && pinOf(merged.parent, type))?.version ?? 0) + 1;
    const pin = theirs ?? (first === undefined ? own : { state: id, rows, version });
    pins.push([key, pin.state, pin.rows, pin.version]);
  }
  const listed = await pinRecords(store.commits, head, catalog, pins);
  return { ...listed, changes, payload: Buffer.concat(payload), outsets };
}
