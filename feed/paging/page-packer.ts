import { compare, type Comparison, type Range } from "../changes/intervals.js";
import { type Op, opOf } from "../changes/net.js";
import { type Place, UnknownPlace } from "../changes/place.js";
import { rangeChanges } from "../changes/range.js";
import { ChangeJson } from "../encode/change-json.js";
import { type ImageTypes, imageTypes } from "../encode/image-types.js";
import { badRequest, cursorRejected, overLimit } from "../errors.js";
import { asGap } from "../gap.js";
import type { EntityType, Source } from "../source.js";
import type { Filter } from "../view/filter.js";
import type { Block } from "../wire.js";

const DEFAULT_LIMIT = 1000;
export const MAX_LIMIT = 8192;
const PAGE_BYTES = 4 << 20;
/** A large page lets other requests in after each part of this size. Awaiting rows that are in memory does not. */
const PART_BYTES = 512 << 10;

export interface PackedChange {
  readonly type: EntityType;
  readonly id: string;
  readonly op: Op;
  readonly json: string;
}

export interface Packed extends Pick<Comparison, "steps" | "aliases"> {
  readonly changes: readonly PackedChange[];
  /** For the types among `changes`, when the reader asked for them. */
  readonly types: readonly ImageTypes[] | undefined;
  /** The first change that did not fit. */
  readonly next: Place | undefined;
}

/** What a consumer sees of it. Steps come once, so that joining pages cannot apply them twice. */
export function pageBody({ steps, types, changes }: Packed, continues: boolean): Omit<Block, "cause"> {
  const schema = steps.length > 0 && !continues ? { schema: steps } : {};
  return { ...schema, ...(types && { types }), changes: changes.map(({ json }) => json) };
}

/** Fills one page from one range after another. */
export class PagePacker {
  private count = 0;
  private bytes = 0;
  private partEnd = PART_BYTES;

  constructor(
    private readonly source: Source,
    private readonly filter: Filter,
    private readonly limit = DEFAULT_LIMIT,
  ) {
    if (limit > MAX_LIMIT) {
      throw overLimit(`limit is at most ${MAX_LIMIT}, not ${limit}`, "commit_changes_page_changes", MAX_LIMIT, limit);
    }
    if (!Number.isInteger(limit) || limit < 1) throw badRequest(`limit must be a whole number from 1, not ${limit}`);
  }

  async pack(range: Range, start?: Place): Promise<Packed> {
    const { source, filter, count, bytes } = this;
    const began = performance.now();
    try {
      const comparison = await compare(source, range, filter);
      const { steps, aliases } = comparison;
      const packed: PackedChange[] = [];
      const types: ImageTypes[] | undefined = filter.listsTypes ? [] : undefined;
      let writer: ChangeJson | undefined;
      for await (const { interval, changes, placeOf } of rangeChanges(source, comparison, filter, start)) {
        const { type } = interval;
        if (writer?.interval !== interval) writer = new ChangeJson(interval, filter);
        for (const change of changes) {
          const json = this.count < this.limit ? writer.change(change) : undefined;
          if (json === undefined || !this.admit(writer.bytes))
            return { changes: packed, types, next: placeOf(change), steps, aliases };
          if (types !== undefined && types.at(-1)?.id !== type.id) types.push(imageTypes(interval, filter.style));
          packed.push({ type, id: change.id, op: opOf(change), json });
          if (this.bytes < this.partEnd) continue;
          this.partEnd = this.bytes + PART_BYTES;
          await new Promise(setImmediate);
        }
      }
      return { changes: packed, types, next: undefined, steps, aliases };
    } catch (error) {
      [this.count, this.bytes] = [count, bytes];
      if (error instanceof UnknownPlace) throw cursorRejected("it names a change that its commit does not hold");
      throw asGap(error, range.to.id);
    } finally {
      source.meter?.derived((performance.now() - began) / 1000);
    }
  }

  /** The first change always fits, however large, so that every page advances. */
  private admit(size: number): boolean {
    const bytes = this.bytes + size;
    if (bytes > PAGE_BYTES && this.count > 0) return false;
    this.bytes = bytes;
    this.count++;
    return true;
  }
}
