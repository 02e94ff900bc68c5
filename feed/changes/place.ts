/**
 * How a page token names one change. An id may be longer than a token, so the token holds its start and its digest.
 * Where many ids share that start, it also holds a few hops: the rest of the id is copied from the ids before it.
 */
import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { memo } from "../memo.js";
import type { Batches, Change, EntityKind, EntityType, Source } from "../source.js";
import { prefixOf, sharedUnits } from "./order.js";

/** The place of one change in a range. */
export interface Place {
  readonly kind: EntityKind;
  readonly type: string;
  readonly prefix: string;
  readonly digest: string;
  /** They only save time. Without some or all of them, the change is found by reading on from an earlier one. */
  readonly hops?: readonly Hop[] | undefined;
}

/** A point past the prefix at which the id differs from some of the ids before it. */
export interface Hop {
  /** The UTF-16 units that it has in common with them. */
  readonly shared: number;
  /** Of those units. */
  readonly digest: string;
  /** The id's next few units. */
  readonly tail: string;
  /** About how many changes it saves reading. */
  readonly skipped: number;
}

/** Thrown for a place that the range does not hold. */
export class UnknownPlace extends Error {}

/** JSON may spend six bytes on a unit, and a token must stay under 4096 in base64. */
const PREFIX_UNITS = 320;
const TAIL_UNITS = 16;
/** Each costs a seek. */
export const MAX_HOPS = 8;
const REMEMBERED_UNITS = 2 << 20;

/** By digest, the ids of the latest places with hops. Whoever gave out a token usually gets it back, and need not hop. */
const rememberedIds = memo<Source, LRUCache<string, string>>(
  () => new LRUCache({ maxSize: REMEMBERED_UNITS, sizeCalculation: (id) => id.length }),
);

export function placeOf(type: EntityType, id: string): Place {
  return { kind: type.kind, type: type.id, prefix: prefixOf(id, PREFIX_UNITS), digest: digestOf(id) };
}

/** Follows one type's changes in their order, to give the place of any of them. The same change always gets the same place. */
export class PlaceFinder {
  private forks: { readonly shared: number; skipped: number }[] = [];
  private lastId: string | undefined;

  constructor(
    private readonly source: Source,
    private readonly type: EntityType,
  ) {}

  /** The changes from the one at `place` on. `read` gives them from the first whose id is not below a floor. */
  async *resume(place: Place, read: (floor: string) => Promise<Batches<Change>>): Batches<Change> {
    const { hops = [] } = place;
    const remembered = hops.length === 0 ? undefined : rememberedIds(this.source).get(place.digest);
    const floor = remembered ?? (await followHops(place.prefix, hops, read));
    this.forks = hops.map(({ shared, skipped }) => ({ shared, skipped }));
    let found = false;
    for await (const changes of await read(floor)) {
      const at: number = found ? 0 : indexAmong(changes, floor, (id) => digestOf(id) === place.digest);
      found = at >= 0;
      // Hops sum up the changes before their place. A token that has none gains them here.
      if (hops.length === 0 && at !== 0) this.pass(found ? changes.slice(0, at) : changes);
      if (found) yield at === 0 ? changes : changes.slice(at);
    }
    if (!found) throw new UnknownPlace();
  }

  /** Call it for every change, in their order, also for those that the reader does not see. */
  pass(changes: readonly Change[]): void {
    for (const { id } of changes) {
      if (this.lastId !== undefined && (id.length >= PREFIX_UNITS - 1 || this.forks.length > 0))
        this.fork(sharedUnits(this.lastId, id));
      this.lastId = id;
    }
  }

  /** Of the change that was passed last. */
  place(): Place {
    const id = this.lastId ?? "";
    const place = placeOf(this.type, id);
    if (this.forks.length === 0) return place;
    rememberedIds(this.source).set(place.digest, id);
    const hops = this.forks.map(({ shared, skipped }) => ({
      shared,
      digest: shortDigestOf(id.slice(0, shared)),
      tail: prefixOf(id.slice(shared), TAIL_UNITS),
      skipped,
    }));
    return { ...place, hops };
  }

  /** A prefix or a tail is one unit short where it would end inside a character, so its last unit is not relied on. */
  private fork(shared: number): void {
    const { forks } = this;
    let skipped = 1;
    while ((forks.at(-1)?.shared ?? 0) > shared) skipped += forks.pop()?.skipped ?? 0;
    const last = forks.at(-1);
    if (last !== undefined && shared < last.shared + TAIL_UNITS - 1) {
      last.skipped += skipped;
    } else if (shared >= PREFIX_UNITS - 1) {
      if (forks.length === MAX_HOPS) {
        const counts = forks.map((fork) => fork.skipped);
        forks.splice(counts.indexOf(Math.min(...counts)), 1);
      }
      forks.push({ shared, skipped });
    }
  }
}

/** Returns a longer start of the id that the hops lead to. */
async function followHops(
  prefix: string,
  hops: readonly Hop[],
  read: (floor: string) => Promise<Batches<Change>>,
): Promise<string> {
  let floor = prefix;
  for (const { shared, digest, tail } of hops) {
    let neighbor: Change | undefined;
    for await (const changes of await read(floor)) {
      neighbor = changes[indexAmong(changes, floor, (id) => shortDigestOf(id.slice(0, shared)) === digest)];
      if (neighbor !== undefined) break;
    }
    if (neighbor === undefined) throw new UnknownPlace();
    floor = neighbor.id.slice(0, shared) + tail;
  }
  return floor;
}

/** The change that is sought starts with `prefix`, so the search has failed at the first that does not. */
function indexAmong(changes: readonly Change[], prefix: string, isSought: (id: string) => boolean): number {
  return changes.findIndex(({ id }) => {
    if (!id.startsWith(prefix)) throw new UnknownPlace();
    return isSought(id);
  });
}

function digestOf(id: string): string {
  return hash("sha256", id, "base64url").slice(0, 22);
}

function shortDigestOf(text: string): string {
  return digestOf(text).slice(0, 11);
}
