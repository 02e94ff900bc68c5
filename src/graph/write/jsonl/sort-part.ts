/** Reads and sorts one part of a load's JSONL without regard to the others, so that any thread can do it at any time. */
import type { Parcel } from "../../../../connectors/threads/messages.js";
import { IN_MEMORY, SortSpace } from "../../../../feed/changes/sorter.js";
import { GraphfeedError } from "../../../../feed/errors.js";
import { Arena } from "../../../../feed/values/arena.js";
import { Pace } from "../../pace.js";
import { Catalog, type StoredSchema } from "../../schema/catalog.js";
import { Intake } from "../intake.js";
import type { SortedRun } from "../intents.js";
import { checksOf } from "../pattern-checks.js";
import type { ReadOptions } from "../record-reader.js";
import { LineReader } from "./line-reader.js";

/** With more types than this, the memory that each has filled is not kept for the next part. */
const KEPT_TYPES = 4;

/** Text in memory that all threads share. The sorted runs overwrite it. */
export interface Part {
  readonly memory: SharedArrayBuffer;
  /** Where each of its pieces ends. */
  readonly ends: readonly number[];
  /** One shared byte, for `claim`. */
  readonly claimed: Uint8Array;
}

export interface SortedPart {
  readonly lines: number;
  readonly runs: readonly SortedRun[];
}

/** What a thread must know of a load. */
export interface LoadSetting {
  /** It differs from that of every other load in the process. */
  readonly number: number;
  readonly catalogId: string;
  readonly schema: StoredSchema;
  readonly options: ReadOptions;
}

export function piecesOf({ memory, ends }: Part): Buffer[] {
  const text = Buffer.from(memory);
  return ends.map((end, index) => text.subarray(ends[index - 1] ?? 0, end));
}

/** True for the first caller only: a sorter that is about to overwrite the text, or a load that has given up on it. */
export function claim({ claimed }: Part): boolean {
  return Atomics.exchange(claimed, 0, 1) === 0;
}

export class PartSorter {
  /** It has learned the shapes of earlier lines, and holds no records. */
  private kept: LineReader | undefined;
  private readonly arena = new Arena();

  constructor(
    private readonly catalog: Catalog,
    private readonly options: ReadOptions,
  ) {}

  /** Undefined, with the text untouched, if it must be read in its turn: for a fault, a new id or a `@check`. */
  async sort(part: Part): Promise<SortedPart | undefined> {
    const [reader, pace] = [this.kept ?? this.newReader(), new Pace()];
    const { intents } = reader.intake;
    this.kept = undefined;
    for (const piece of piecesOf(part)) {
      try {
        reader.read(piece);
      } catch (error) {
        if (error instanceof GraphfeedError) return undefined;
        throw error;
      }
      if ([...intents.keys()].some((key) => checksOf(this.catalog.type(key)).size > 0)) return undefined;
      if (pace.due) await pace.rest();
    }
    if (!claim(part)) return undefined;
    const output = new Arena(Buffer.from(part.memory));
    this.arena.reset();
    const runs = Array.from(intents.values(), (ofType) => ofType.takeRun(this.arena.allocate, output.allocate));
    const lines = reader.line - 1;
    reader.line = 1;
    if (intents.size <= KEPT_TYPES) this.kept = reader;
    return { lines, runs };
  }

  private newReader(): LineReader {
    const options = { ...this.options, outOfTurn: true };
    return new LineReader(new Intake(this.catalog, new SortSpace(IN_MEMORY), options, () => undefined));
  }
}

let latest: { readonly load: number; readonly sorter: PartSorter } | undefined;

/** The task for a thread. */
export async function sortPart({
  load,
  part,
}: {
  load: LoadSetting;
  part: Part;
}): Promise<Parcel<SortedPart | undefined>> {
  if (latest?.load !== load.number)
    latest = { load: load.number, sorter: new PartSorter(new Catalog(load.catalogId, load.schema), load.options) };
  return { value: await latest.sorter.sort(part) };
}
