/**
 * Who makes a fold that is due, and when. A command makes it in its write. A process that lives on makes it in the
 * background, while its writers go on adding segments. A later writer then adopts the fold: it puts the fold's dataset
 * in the place of the segments that were folded, and keeps those that came since.
 */
import { LRUCache } from "lru-cache";
import { item } from "../../../feed/item.js";
import { memo } from "../../../feed/memo.js";
import { type Fold, foldStart, isOverdue, makeFold } from "../maintain/fold.js";
import { itemOf } from "../maintain/needs.js";
import type { GraphType } from "../schema/catalog.js";
import { Outlived, type Outset } from "../store/cleanup-log.js";
import { type GraphCommit, type GraphPin, pinOf } from "../store/commit-log.js";
import { foldKey, type GraphStore } from "../store/graph-store.js";
import type { Layout, SegmentRef } from "../store/records.js";
import { segmentFields } from "../store/segment-columns.js";

/** Each holds a few chunks in memory. A fold that finds no room is started by a later write. */
const MAX_RUNNING = 4;
const MAX_REMEMBERED = 256;

interface BackgroundFold extends Fold {
  /** What takes the place of the folded segments, once the fold is recorded. */
  replacement?: Layout;
}

/** A fold, and where the segments that it folds lie in some layout. */
interface Match {
  readonly fold: BackgroundFold;
  readonly start: number;
  readonly end: number;
}

export interface Footing {
  readonly layout: Layout;
  /**
   * Those of the folds that the layout adopts, which the writer must confirm like its own. Only an earlier commit holds
   * such a fold, so cleanup may have condemned it before the write began, though not before the fold did.
   */
  readonly outsets: readonly Outset[];
}

export const foldingOf = memo((store: GraphStore) => new Folding(store));

class Folding {
  /** By the last segment that each folds. */
  private readonly folds = new LRUCache<string, BackgroundFold>({ max: MAX_REMEMBERED });
  private running = 0;
  /** A process that writes a few times and ends never adopts its folds, so each process's first write catches up. */
  private hasCommitted = false;

  constructor(private readonly store: GraphStore) {}

  /**
   * What a write should build on, given the pin's own layout. Every writer on a pin asks this, so no crash, race or
   * failure can let the number of segments grow past its bound.
   */
  async footing(pin: GraphPin, layout: Layout, outset: Outset): Promise<Footing> {
    const { store } = this;
    if (store.upkeep.isInBackground && this.hasCommitted) {
      await this.start(pin, layout, outset);
      let footing = await this.adopt(pin.type, layout);
      if (!isOverdue(footing.layout)) return footing;
      for (const { fold } of this.matches(pin.type, layout)) await store.upkeep.ended(foldKey(fold.pin));
      footing = await this.adopt(pin.type, layout);
      if (!isOverdue(footing.layout)) return footing;
    }
    const first = foldStart(layout, pin.rows);
    if (first === undefined) return { layout, outsets: [] };
    return {
      layout: (await makeFold(store, { pin, layout, first, outset })) ?? (await store.layout(pin)),
      outsets: [],
    };
  }

  /** Starts the folds that a commit has made due. If they end before the next write, every process finds them. */
  async committed(commit: GraphCommit, outset: Outset): Promise<void> {
    this.hasCommitted = true;
    // Of many drafts on one head, each would have the same rows folded.
    if (!this.store.upkeep.isInBackground || commit.record.kind !== "published") return;
    for (const { type: key, layout } of commit.record.changes) {
      const pin = pinOf(commit, { key });
      if (pin?.state === commit.id) await this.start(pin, layout, outset);
    }
  }

  /** Segments that come during a long fold are folded among themselves. */
  private async start(pin: GraphPin, layout: Layout, outset: Outset): Promise<void> {
    const first = foldStart(layout, pin.rows, this.matches(pin.type, layout)[0]?.end);
    if (first === undefined || this.running >= MAX_RUNNING) return;
    const fold: BackgroundFold = { pin, layout, first, outset };
    await this.store.upkeep.run(foldKey(pin), async (stop) => {
      this.folds.set(keyOf(fold), fold);
      this.running++;
      try {
        // The write that started it is answered first.
        await new Promise(setImmediate);
        fold.replacement = (await makeFold(this.store, fold, stop))?.slice(first);
      } catch (error) {
        if (!(await hasOutlived(outset))) throw error;
      } finally {
        this.running--;
        if (fold.replacement === undefined) this.folds.delete(keyOf(fold));
      }
    });
  }

  private async adopt(type: GraphType, own: Layout): Promise<Footing> {
    let layout = own;
    const outsets: Outset[] = [];
    for (const { fold, start, end } of this.matches(type, own)) {
      if (fold.replacement === undefined) continue;
      // The check that counts is the writer's last. This one spares it a refusal. A graph that was restored from a
      // backup meanwhile can have the segments without their fold.
      if ((await hasOutlived(fold.outset)) || !(await this.store.hasFold(fold.pin))) {
        this.folds.delete(keyOf(fold));
        continue;
      }
      layout = layout.toSpliced(start, end - start, ...fold.replacement);
      outsets.push(fold.outset);
    }
    return { layout, outsets };
  }

  /** The folds of parts of this layout, running or ended. They do not overlap, and the newest segments come first. */
  private matches(type: GraphType, layout: Layout): Match[] {
    const matches: Match[] = [];
    for (let end = layout.length; end > 0;) {
      const fold = this.folds.get(segmentKey(type, item(layout, end - 1)));
      const start = fold && startIn(layout, end, type, fold);
      if (fold !== undefined && start !== undefined) matches.push({ fold, start, end });
      end = start ?? end - 1;
    }
    return matches;
  }
}

/** Where the fold's segments start, if they are those before `end` and the fold can stand for them there. */
function startIn(layout: Layout, end: number, type: GraphType, fold: Fold): number | undefined {
  const folded = fold.layout.slice(fold.first);
  const start = end - folded.length;
  // A fold from the base has left out the deletes, so nothing may lie under it.
  if (start < 0 || (fold.first === 0 && start > 0)) return undefined;
  const columns = (of: GraphType): string => JSON.stringify(segmentFields(of, "rows"));
  if (fold.pin.type !== type && columns(fold.pin.type) !== columns(type)) return undefined;
  return folded.every((ref, at) => itemOf(ref) === itemOf(item(layout, start + at))) ? start : undefined;
}

function keyOf({ pin, layout }: Fold): string {
  return segmentKey(pin.type, item(layout, layout.length - 1));
}

function segmentKey(type: GraphType, ref: SegmentRef): string {
  return `${type.key} ${itemOf(ref)}`;
}

async function hasOutlived(outset: Outset): Promise<boolean> {
  try {
    await outset.confirm();
    return false;
  } catch (error) {
    if (error instanceof Outlived) return true;
    throw error;
  }
}
