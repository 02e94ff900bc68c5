import { shapeText, type ShownChange, type ShownType, type TypedBlock } from "../blocks.js";
import { compare, type Comparison, type Range } from "../changes/intervals.js";
import { type Place, UnknownPlace } from "../changes/place.js";
import { rangeChanges } from "../changes/range.js";
import { badRequest, cursorRejected, overLimit } from "../errors.js";
import { asGap } from "../gap.js";
import type { Change, Source } from "../source.js";
import type { Filter } from "../view/filter.js";
import { ChangeView } from "../view/view.js";

const DEFAULT_LIMIT = 1000;
export const MAX_LIMIT = 8192;
const PAGE_BYTES = 4 << 20;
/** A large page lets other requests in after each part of this size. Awaiting rows that are in memory does not. */
const PART_BYTES = 512 << 10;

/** Changes pass the view in parts of this many, so that little is converted in vain when the page fills up. */
const PART_CHANGES = 256;

/** Puts one type's changes into the form that a page holds them in. */
export interface ChangePacker<C> {
  pack(change: ShownChange): C;
  /** The size of the change that was packed last. */
  readonly bytes: number;
  /** Given what it has packed from one batch, it returns what the page keeps. */
  keep?(packed: C[]): C[];
}

export interface PageFormat<C> {
  packerOf(type: ShownType): ChangePacker<C>;
  /** A page has changes of one shape only, and any schema steps come before all of them. */
  readonly oneShape?: boolean;
}

export interface Packed<C> extends Pick<TypedBlock<C>, "schema" | "runs">, Pick<Comparison, "aliases" | "intervals"> {
  /** The first change that did not fit. */
  readonly next: Place | undefined;
}

export function requireLimit(limit = DEFAULT_LIMIT): void {
  if (limit > MAX_LIMIT)
    throw overLimit(`limit is at most ${MAX_LIMIT}, not ${limit}`, "commit_changes_page_changes", MAX_LIMIT, limit);
  if (!Number.isInteger(limit) || limit < 1) throw badRequest(`limit must be a whole number from 1, not ${limit}`);
}

/** Fills one page from one range after another. */
export class PagePacker<C> {
  private count = 0;
  private bytes = 0;
  private partEnd = PART_BYTES;
  private shape: string | undefined;

  constructor(
    private readonly source: Source,
    private readonly filter: Filter,
    private readonly format: PageFormat<C>,
    private readonly limit = DEFAULT_LIMIT,
  ) {
    requireLimit(limit);
  }

  async pack(range: Range, start?: Place): Promise<Packed<C>> {
    const { source, filter, count, bytes } = this;
    const began = performance.now();
    try {
      const comparison = await compare(source, range, filter);
      const { aliases, intervals } = comparison;
      const schema = comparison.schema.map(({ interval, steps }) => ({
        type: new ChangeView(interval, filter).type,
        steps,
      }));
      const runs: { type: ShownType; changes: C[] }[] = [];
      let view: ChangeView | undefined;
      for await (const { interval, changes, placeOf } of rangeChanges(source, comparison, filter, start)) {
        if (view?.interval !== interval) view = new ChangeView(interval, filter);
        const taken = await this.take(view, changes);
        const run = runs.at(-1);
        if (run?.type === view.type) for (const change of taken) run.changes.push(change);
        else if (taken.length > 0) runs.push({ type: view.type, changes: taken });
        const left = changes[taken.length];
        if (left !== undefined) return { runs, next: placeOf(left), schema, aliases, intervals };
      }
      // Steps without rows also settle the shape, or they would seem to be about the rows of a later commit.
      if (this.format.oneShape === true && schema[0] !== undefined) this.shape ??= shapeText(schema[0].type);
      return { runs, next: undefined, schema, aliases, intervals };
    } catch (error) {
      [this.count, this.bytes] = [count, bytes];
      if (error instanceof UnknownPlace) throw cursorRejected("it names a change that its commit does not hold");
      throw asGap(error, range.to.id);
    } finally {
      source.meter?.derived((performance.now() - began) / 1000);
    }
  }

  /** As many of the changes as the page has room for. */
  private async take(view: ChangeView, changes: readonly Change[]): Promise<C[]> {
    if (this.format.oneShape === true && (this.shape ??= shapeText(view.type)) !== shapeText(view.type)) return [];
    const packer = this.format.packerOf(view.type);
    const taken: C[] = [];
    for (let full = false; !full && taken.length < changes.length && this.count < this.limit;) {
      const end = taken.length + Math.min(PART_CHANGES, this.limit - this.count);
      for (const change of view.show(changes.slice(taken.length, end))) {
        const packed = packer.pack(change);
        if ((full = !this.admit(packer.bytes))) break;
        taken.push(packed);
        if (this.bytes < this.partEnd) continue;
        this.partEnd = this.bytes + PART_BYTES;
        await new Promise(setImmediate);
      }
    }
    return packer.keep?.(taken) ?? taken;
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
