/**
 * A manifest's fragments. Each version lists all of them anew, and a table may have thousands. So one that is unchanged
 * is the same object as in the version before, and is passed over without a look inside.
 */
import { LRUCache } from "lru-cache";
import { item } from "../../../feed/item.js";
import { viewOf } from "../../../feed/values/column.js";
import { type Fragment, liveRows, readFragment } from "./fragments.js";
import { Message, type Repeated } from "./message.js";

export interface FragmentList {
  readonly fragments: readonly Fragment[];
  readonly liveRows: number;
  /** One of them is opaque, or their ids do not rise. */
  readonly opaque: boolean;
}

const decoded = new LRUCache<string, Fragment>({
  maxSize: 32 << 20,
  sizeCalculation: (_, encoding) => 512 + 4 * encoding.length,
});

/** Reads the lists of one table, each by comparing its bytes with those of the one that was read before. */
export class FragmentReader {
  /** Never an opaque one. */
  private latest: { readonly list: FragmentList; readonly view: DataView; readonly starts: readonly number[] } = {
    list: { fragments: [], liveRows: 0, opaque: false },
    view: new DataView(new ArrayBuffer(0)),
    starts: [],
  };

  read(encoded: Buffer, { field, starts, ends }: Repeated): FragmentList {
    const { latest } = this;
    const [view, known] = [viewOf(encoded), latest.list.fragments];
    const fragments: Fragment[] = [];
    let [rows, opaque, next] = [latest.list.liveRows, false, 0];
    while (fragments.length < starts.length) {
      const start = item(starts, fragments.length);
      const sameUntil = next < known.length ? firstDifference(view, start, latest.view, item(latest.starts, next)) : 0;
      while ((ends[fragments.length] ?? Infinity) <= sameUntil) fragments.push(item(known, next++));
      const end = ends[fragments.length];
      if (end === undefined) break;

      const fragment = sharedFragment(encoded.toString("latin1", starts[fragments.length], end), field);
      opaque ||= fragment.opaque || fragment.id <= (fragments.at(-1)?.id ?? -1);
      fragments.push(fragment);
      rows += liveRows(fragment);
      while ((known[next]?.id ?? Infinity) <= fragment.id) rows -= liveRows(item(known, next++));
    }
    while (next < known.length) rows -= liveRows(item(known, next++));
    const list = { fragments, liveRows: rows, opaque };
    if (!opaque) this.latest = { list, view, starts };
    return list;
  }
}

/** The two lists without the objects that both have. If the ids of either do not rise, some of those may be left in both. */
export function unsharedFragments(a: readonly Fragment[], b: readonly Fragment[]): [Fragment[], Fragment[]] {
  const [onlyA, onlyB]: [Fragment[], Fragment[]] = [[], []];
  for (let inA = 0, inB = 0; inA < a.length || inB < b.length;) {
    if (a[inA] === b[inB]) {
      inA++;
      inB++;
    } else if ((a[inA]?.id ?? Infinity) <= (b[inB]?.id ?? Infinity)) onlyA.push(item(a, inA++));
    else onlyB.push(item(b, inB++));
  }
  return [onlyA, onlyB];
}

/** A position in `a`, up to three bytes early. */
function firstDifference(a: DataView, aStart: number, b: DataView, bStart: number): number {
  const last = Math.min(a.byteLength - aStart, b.byteLength - bStart) - 4;
  let same = 0;
  while (same <= last && a.getInt32(aStart + same, true) === b.getInt32(bStart + same, true)) same += 4;
  return aStart + same;
}

function sharedFragment(encoding: string, field: number): Fragment {
  let fragment = decoded.get(encoding);
  if (fragment === undefined)
    decoded.set(encoding, (fragment = readFragment(new Message(Buffer.from(encoding, "latin1")).message(field))));
  return fragment;
}
