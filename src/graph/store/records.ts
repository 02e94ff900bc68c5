/** The headers of stored objects. docs/development/storage.md says where each lives. */

/** Which columns a segment has besides the id: after images; those and an op; or also before images. */
export type SegmentShape = "rows" | "delta" | "changes";

/** Rides in the payload of a commit's object. */
export interface InlineRef {
  readonly commit: string;
  readonly bytes: number;
}

export interface DatasetRef {
  readonly dataset: string;
  readonly rows: number;
  readonly bytes: number;
}

export type SegmentRef = InlineRef | DatasetRef;

/**
 * Where a commit's change to a type is stored. A write that lost a race keeps its dataset, and stores again only the
 * ids that the winners changed. For each id the last segment that has it decides, and two equal images mean no change.
 */
export type ChangeRef = SegmentRef & {
  readonly amended?: { readonly commit: string; readonly segments: readonly SegmentRef[] };
};

/** Where a type's state is stored: its segments, oldest first. For each id the newest segment that has it decides. */
export type Layout = readonly SegmentRef[];

/**
 * A type's key; its state, which is the id of the commit that made it and that holds its layout; its row count; and
 * a number above that of every state before it. It is this small because most records have one for every type.
 */
export type PinRecord = readonly [type: string, state: string, rows: number, version: number];

/** A commit's net change to one type against its first parent, and the layout of the state that results, unless a merge adopts another's. */
export interface ChangeRecord {
  readonly type: string;
  readonly segment: ChangeRef;
  /** At most one of the change's segments is inline. */
  readonly inline?: { readonly shape: SegmentShape; readonly offset: number };
  readonly layout: Layout;
  /** A merge made a state with the same rows as its source's, which it could not adopt. An earlier release may ignore this. */
  readonly mirrors?: true;
}

export type DraftKind = "unpublished" | "unattached";

export interface Verdict {
  readonly verdict: "publish" | "drop";
}

export interface CommitRecord {
  readonly id: string;
  /** What it was written as. Whether it is published is decided by its slot alone. */
  readonly kind: "published" | DraftKind;
  /** The first snapshot of an unattached one's stack. They all have its `slot`, which none ever claims. */
  readonly root?: string;
  readonly parent?: string;
  readonly mergedParent?: string;
  readonly branch: string;
  /** The slot that created the branch, and the slot that this commit claims. */
  readonly life: number;
  readonly slot: number;
  readonly depth: number;
  /** Absent while it equals the depth. */
  readonly generation?: number;
  readonly actor?: string;
  readonly time: number;
  readonly schema: string;
  /** An earlier commit with the same schema. If it is given, `pins` has only those that differ from that commit's. */
  readonly pinsOver?: string;
  readonly pins: readonly PinRecord[];
  readonly changes: readonly ChangeRecord[];
  /** Set by cleanup, before it deletes anything that the commit needs. */
  readonly reclaimed?: true;
}

/** One step in the history of a branch name. `commit` is the head after it, or the last head for "deleted". */
export interface Slot {
  readonly graph: string;
  readonly branch: string;
  readonly number: number;
  readonly event: "created" | "commit" | "deleted";
  readonly life: number;
  readonly commit: string;
  /** For a proposal: when it was published, in microseconds. An older release copies it into the next slot, where it means nothing. */
  readonly time?: number | undefined;
}

/** A run of a dataset's rows that is read as one. `floor` is above every id before it, and not above its first. */
export interface Window {
  readonly floor: string;
  readonly offset: number;
  readonly rows: number;
  readonly bytes: number;
}

export interface DatasetRecord {
  readonly version: number;
  readonly columns: readonly string[];
  readonly indexed: boolean;
  /** The id has no index. A reader that cannot search its column reads whole windows. */
  readonly seekable?: true;
  readonly windows: readonly Window[];
  /** The key of the fold's record that it was written for. */
  readonly fold?: string;
  /** Lance's files, each with the checksum of all of it. An older graph may lack those, or the list. */
  readonly files?: readonly (readonly [name: string, bytes: number, crc32?: number])[];
}

export interface FoldRecord {
  readonly layout: Layout;
}

export interface PrecedenceRecord {
  readonly waitMs: number;
}

export interface CleanupRecord {
  /** The graph had format 1, and now has packs. It gives the record format 2, which stops an older release that is running. */
  readonly packs?: true | undefined;
  /** For a writer that saw record n: the first entry above n has the shortest grace period, in ms, of any pass since. */
  readonly graces: readonly (readonly [number: number, graceMs: number])[];
  /** The condemned commits, by slot. `since` is in ms since 1970, and 0 once their deletion has begun. */
  readonly commits: readonly (readonly [
    branch: string,
    ranges: readonly (readonly [first: number, last: number, since: number])[],
  ])[];
}

export interface CondemnedRecord {
  readonly items: readonly (readonly [item: string, since: number])[];
}
