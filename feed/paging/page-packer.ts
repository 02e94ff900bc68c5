import { EntityJson } from "../changes/entity-json.js";
import type { Filter } from "../changes/filter.js";
import { type Op, opOf } from "../changes/net.js";
import { type Place, placeOf, type Range, rangeChanges, UnknownPlace } from "../changes/range.js";
import { badRequest, overLimit } from "../errors.js";
import type { EntityType, Source } from "../source.js";
import { rejected } from "./token.js";

const DEFAULT_LIMIT = 1000;
export const MAX_LIMIT = 8192;
const PAGE_BYTES = 4 << 20;

export interface PackedChange {
  readonly type: EntityType;
  readonly id: string;
  readonly op: Op;
  readonly json: string;
}

export interface Packed {
  readonly changes: readonly PackedChange[];
  /** The first change that did not fit. */
  readonly next: Place | undefined;
}

/** Fills one page from one range after another. */
export class PagePacker {
  private count = 0;
  private bytes = 0;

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
    const packed: PackedChange[] = [];
    try {
      for await (const { type, changes } of rangeChanges(this.source, range, this.filter, start)) {
        const writer = EntityJson.of(type);
        for (const change of changes) {
          const json = this.count < this.limit ? writer.change(change) : undefined;
          if (json === undefined || !this.admit(json)) return { changes: packed, next: placeOf(type, change.id) };
          packed.push({ type, id: change.id, op: opOf(change), json });
        }
      }
    } catch (error) {
      throw error instanceof UnknownPlace ? rejected("it names a change that its commit does not hold") : error;
    }
    return { changes: packed, next: undefined };
  }

  /** The first change always fits, however large, so that every page advances. */
  private admit(json: string): boolean {
    const bytes = this.bytes + Buffer.byteLength(json);
    if (bytes > PAGE_BYTES && this.count > 0) return false;
    this.bytes = bytes;
    this.count++;
    return true;
  }
}
