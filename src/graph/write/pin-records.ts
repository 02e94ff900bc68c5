/**
 * How a record holds its commit's pins. With many types it lists only those that differ from an earlier commit's, whose
 * record may do the same. Each list on that chain is several times as long as the one before, so the chain is short.
 */
import { item } from "../../../feed/item.js";
import type { Catalog } from "../schema/catalog.js";
import { type CommitLog, type GraphCommit, placeOf } from "../store/commit-log.js";
import type { CommitRecord, PinRecord } from "../store/records.js";

/** Up to here a whole list is about 10 KB, and a release that reads only format 1 can go on reading the graph. */
const FEW_TYPES = 256;
/** A list takes in the one under it unless that is this many times as long. With 4096 types, a chain has at most six. */
const GROWTH = 4;
const SHORT_LIST = 8;

/** For a child of `parent`. `changed` has its pins that differ from the parent's, and each of a type that is new. */
export async function pinRecords(
  commits: CommitLog,
  parent: GraphCommit,
  catalog: Catalog,
  changed: readonly PinRecord[],
): Promise<Pick<CommitRecord, "pinsOver" | "pins">> {
  const listed = new Map(changed.map((pin) => [pin[0], pin]));
  if (catalog.id === parent.catalog.id && catalog.types.length > FEW_TYPES) {
    for (let under = parent; ; under = await commits.require(under.record.pinsOver)) {
      const { id, kind, pins } = under.record;
      // Cleanup removes a snapshot's record, and no other that a commit can follow.
      if (kind !== "unattached" && pins.length >= Math.max(SHORT_LIST, GROWTH * listed.size))
        return { pinsOver: id, pins: [...listed.values()] };
      if (under.record.pinsOver === undefined) break;
      for (const pin of pins) if (!listed.has(pin[0])) listed.set(pin[0], pin);
    }
  }
  const inherited = (key: string): PinRecord => {
    const { state, rows, version } = item(parent.pins, placeOf(parent.catalog, key));
    return [key, state, rows, version];
  };
  return { pins: catalog.types.map(({ key }) => listed.get(key) ?? inherited(key)) };
}
