/**
 * What a source provides.
 *
 * A source is a tree of immutable commits, joined by their first parents, and branches that each point at one. A
 * commit holds a pin for every entity type, and a pin names that type's rows at that commit.
 *
 * Rows and changes come in batches, in the UTF-8 byte order of their ids, each id once, starting at the first id that
 * is not below `floor`. Batches are bounded in bytes, and may be empty. Reading writes nothing to the source. Data that
 * is gone for good is reported by throwing `Unretained`; any other failure is an ordinary error, never a gap.
 */
import type { ArrowForm } from "./arrow/field.js";
import type { Column } from "./values/column.js";
import type { ValueType } from "./values/value-type.js";

export type EntityKind = "node" | "edge";

export interface Property {
  /** Stays through a rename. */
  readonly id: string;
  readonly name: string;
  readonly type: ValueType;
  readonly required?: boolean;
  /** For a source that has Arrow types of its own. */
  readonly form?: ArrowForm;
}

export interface EntityType {
  /** Opaque. Stays through a rename, and changes when the type is dropped and added again. */
  readonly id: string;
  readonly kind: EntityKind;
  readonly name: string;
  readonly properties: readonly Property[];
  /** How ids are made, where that can change. Rows cannot be paired across a change of it. */
  readonly key?: string;
  /** The properties that a typed output should use as its key, in place of the id. */
  readonly keyNames?: readonly string[];
  /** For each member of the id, the property that holds it, or `@src` or `@dst`. Absent where ids are not made of values. */
  readonly idParts?: readonly string[] | undefined;
  /** The names of the node types at an edge's two ends. */
  readonly endpointTypes?: readonly string[];
}

/**
 * One entity, as a position in columns: its type's properties in order, then for an edge its two endpoints. A row that
 * is being written may have more columns after those.
 */
export interface Row {
  readonly id: string;
  readonly columns: readonly Column[];
  readonly at: number;
}

/** An insert has no `before`, a delete no `after`. The two always differ. */
export interface Change {
  readonly id: string;
  readonly before: Row | undefined;
  readonly after: Row | undefined;
}

export type Batches<T> = AsyncIterable<readonly T[]>;

export interface Pin {
  readonly type: EntityType;
  /** Two pins of one type with the same state hold the same rows. */
  readonly state: string;
}

export interface Commit {
  readonly id: string;
  readonly parent: string | undefined;
  readonly mergedParent: string | undefined;
  /** The branch that it was made on. */
  readonly branch: string;
  readonly actor: string | undefined;
  /** Microseconds since 1970 UTC. */
  readonly time: number;
  /** Steps along first parents from the first commit. */
  readonly depth: number;
  /** Steps on the longest path from the first commit, if a merge makes that more than its depth. */
  readonly generation?: number | undefined;
  /** The number that users know it by, if that is not its depth plus one. */
  readonly version?: number;
  readonly pins: readonly Pin[];
  /** It is complete, but on no branch. `root` is the first of a stack of snapshots. */
  readonly draft?: { readonly kind: "unpublished" | "unattached"; readonly root: string | undefined };
  /** It stands for the nothing before a first commit that has rows. Users never see it. */
  readonly origin?: true;
  /** Retention has removed it. Only its place is known: it has no pins, and its id may be incomplete. */
  readonly gone?: true;
  /** Its rows and changes can no longer be read, but all else about it is known. */
  readonly reclaimed?: true;
}

export interface Head {
  /** The source's identity, which a source made again in the same place does not share. */
  readonly source: string;
  readonly branch: string;
  /** Tells this branch from earlier and later ones of the same name. */
  readonly life: string;
  /** How ids are made, where the reader chooses that. It throws for a choice that does not fit, which history does not need. */
  readonly key?: () => string;
  /** The key, as a user writes it, whose text from `key` passes the test. Undefined when none is found. */
  readonly findKey?: (matches: (key: string) => boolean) => string | undefined;
  /** The newest commit no longer has that key. Those before it can still be read. */
  readonly lacksKey?: boolean;
  readonly commit: Commit;
}

/** The positions of one property in a row of each side. A property that is new has no `from`, and was null. */
export interface Pair {
  readonly from: number | undefined;
  readonly to: number;
}

/** One type at two commits. A side is missing where the type does not exist. */
export interface Interval {
  /** As the newer side has it, or the older one if it was dropped. */
  readonly type: EntityType;
  readonly from: Pin | undefined;
  readonly to: Pin | undefined;
  /** The columns that decide whether a row changed. */
  readonly pairs: readonly Pair[];
  /** The properties of either side that nobody will look at. A source may put any column in their place. */
  readonly hidden: ReadonlySet<Property>;
  /** Only these entities are wanted, and they are in the order of a block. A source may give others too. */
  readonly ids?: readonly string[] | undefined;
}

/** For each property of a later pin, the one of an earlier pin that has the same identity. */
export type PropertyMatch = ReadonlyMap<Property, Property>;

export interface Kinship {
  readonly match: PropertyMatch;
  /** The properties of either pin whose fate is not on record. Any of them may be any other. */
  readonly guessed?: ReadonlySet<Property> | undefined;
  /** A property without a match may be one that was dropped before the earlier pin. */
  readonly revives?: boolean;
}

/** A difference between two schemas that is no schema step, such as a constraint, an enum's member or an annotation. */
export interface RuleChange {
  readonly change: "added" | "removed";
  readonly type_kind: EntityKind | "interface";
  readonly type_name: string;
  readonly property_name?: string;
  /** For a person to read, such as `@unique(email)`. */
  readonly rule: string;
}

/** Told what a source's changes cost. */
export interface Meter {
  derived(seconds: number): void;
  /** Two states had to be compared in full. */
  fellBack(): void;
}

export interface Source {
  meter?: Meter;

  /** A commit's id always stands for the same data, so a head that was read a while ago can still be read up to. */
  readonly hasFixedCommits?: boolean;

  /** The newest commit of a branch, never from a cache. Throws `not_found` for an unknown branch. */
  head(branch: string): Promise<Head>;

  /** The id is a user's text. `branch` settles a short name that several branches have. */
  commit(id: string, branch?: string): Promise<Commit | undefined>;

  /** The commit at a depth, from 0 to its own, on a commit's first-parent chain. It does not walk the chain. */
  ancestor(commit: Commit, depth: number): Promise<Commit>;

  /** `hidden` and `ids` are as in an interval. */
  rows(pin: Pin, floor: string, hidden?: ReadonlySet<Property>, ids?: readonly string[]): Batches<Row>;

  /**
   * The net change to one type between two commits, at a cost that follows the change. It may include changes that
   * touch none of the interval's pairs. Undefined when the source has no better way than comparing the pins' rows.
   */
  changes(from: Commit, to: Commit, interval: Interval, floor: string): Promise<Batches<Change> | undefined>;

  /**
   * For a source with merges: the commit to compare `to` with, given a diff's older end or all of a review's merge bases.
   * Where the bases disagree, it is as `target` has it. Its types and properties have the ids that they have in `to`.
   */
  olderEnd?(bases: readonly Commit[], to: Commit, target: Commit): Promise<Commit>;

  /** For a source whose schemas say more than names and types. It reads no rows. */
  ruleChanges?(from: Commit, to: Commit): Promise<RuleChange[]>;

  /** For a source whose commits can join their branch later than they were made: that time, in microseconds. */
  publishedAt?(commit: Commit): Promise<number>;

  /**
   * For a source whose times never go back: depths on `tip`'s chain that probably lie on both sides of a time, in
   * microseconds. A search tries them first, so a wrong guess costs only a read.
   */
  depthsNear?(tip: Commit, time: number): Promise<readonly number[]>;

  /** For a source whose writers can describe a commit. */
  messageOf?(commit: Commit): Promise<string | undefined>;

  /** For a source whose property ids alone do not tell identity. */
  match?(from: Pin, to: Pin): Promise<Kinship>;

  /** For a source with commits that are `gone`: the depths on a commit's chain that are not, in rising order. */
  retained?(tip: Commit): Promise<readonly number[]>;

  /** For a source that keeps one reader's copy: keeps a commit readable until a later one is released, and answers it as kept. */
  hold?(commit: Commit): Promise<Commit>;

  /** The reader has stored a cursor at this depth, and needs nothing before it. */
  release?(depth: number): Promise<void>;

  /** Calls `wake` when the branch may have moved, until the answer is called. It may miss a commit. */
  watch?(branch: string, wake: () => void): () => void;
}

export class Unretained extends Error {
  override readonly name = "Unretained";

  /** `state` is that of the pin whose data is gone, where that is known. */
  constructor(
    message: string,
    options?: ErrorOptions,
    readonly state?: string,
  ) {
    super(message, options);
  }
}
