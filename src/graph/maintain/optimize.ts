import { MAIN, qualifiedName } from "../../../feed/wire.js";
import type { GraphType } from "../schema/catalog.js";
import { MARKER, PACKED_FORMAT } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import { formatOf, NEW_MARKER } from "../store/marker.js";
import type { SegmentRef } from "../store/records.js";
import { segmentFields } from "../store/segment-columns.js";
import { publish } from "../write/publish.js";
import type { Staging } from "../write/staging.js";

export interface Optimized {
  readonly type_key: string;
  readonly fragments_removed: number;
  readonly fragments_added: number;
  readonly committed: boolean;
  readonly pending_indexes: readonly string[];
}

/** Gives a graph of format 1 the format that has packs, and packs what is due. Returns whether the format changed. */
export async function packHistory({ objects, cleanups, packer }: GraphStore): Promise<boolean> {
  const upgrades = (await formatOf(objects)) !== PACKED_FORMAT;
  if (upgrades) {
    // The marker is read only when a graph is opened, and it is what lets packing begin.
    await cleanups.announcePacks();
    await objects.overwrite(MARKER, NEW_MARKER, true);
  }
  await packer.packAll();
  return upgrades;
}

/** Folds each type into one segment of its own, in a commit that changes no entity. */
export async function optimize(store: GraphStore, actor: string | undefined, branch = MAIN): Promise<Optimized[]> {
  let datasets: Optimized[] = [];
  async function stage(staging: Staging): Promise<boolean> {
    datasets = [];
    for (const pin of staging.base.pins) {
      const layout = await store.layout(pin);
      const { length } = layout;
      const committed = length > 1 || (layout[0] !== undefined && (await gainsByRewriting(store, pin.type, layout[0])));
      if (committed) await staging.rewrite(pin.type);
      datasets.push({
        type_key: qualifiedName(pin.type),
        fragments_removed: committed ? length : 0,
        fragments_added: Number(committed),
        committed,
        pending_indexes: [],
      });
    }
    return datasets.some(({ committed }) => committed);
  }
  await store.inTurn(branch, () => publish(store, { branch, from: undefined, actor, stage }));
  return datasets;
}

/**
 * Whether the segment lacks the checksums of its parts, or keeping it also keeps a dropped property's values, or the
 * rows of another type in its commit's file.
 */
async function gainsByRewriting(store: GraphStore, type: GraphType, ref: SegmentRef): Promise<boolean> {
  if ("commit" in ref && (await store.commits.require(ref.commit)).payload.length > ref.bytes) return true;
  const own = new Set(segmentFields(type, "changes").map(({ name }) => name));
  const { hasChecksums, columns } = await store.segments.open(type, ref);
  return !hasChecksums || columns.some((column) => !own.has(column));
}
