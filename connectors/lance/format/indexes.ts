/** `lance.table.IndexSection`: what a version says about its indexes. */
import { expect } from "../../../feed/malformed.js";
import { readRoaring } from "./deletions.js";
import type { Message } from "./message.js";

export const INDEX_SECTION = { indexes: 1 };
export const INDEX = { id: 1, fields: 2, name: 3, builtFrom: 4, fragments: 5, createdAt: 8, base: 9 };
/** Lance's own index, which moves the other indexes' rows while they are read. */
const DEFERRED_REMAP = "__lance_frag_reuse";
const MOST_FRAGMENTS = 1 << 22;

export interface IndexEntry {
  /** Changes whenever the index's files do. */
  readonly id: string;
  /** The version whose rows were indexed. A compaction moves the rows in the index, and leaves this as it was. */
  readonly builtFrom: number;
  /**
   * The fragments that Lance does not scan, because it asks the index. Undefined when the entry may not tell them all,
   * or is from a Lance so old that it does not date its indexes.
   */
  readonly fragments: ReadonlySet<number> | undefined;
}

export function readIndexes(section: Message, fieldIds: readonly number[]): IndexEntry[] {
  const entries = section.messages(INDEX_SECTION.indexes);
  const remapped = entries.some((entry) => entry.text(INDEX.name) === DEFERRED_REMAP);
  return entries
    .filter((entry) => entry.integers(INDEX.fields).some((id) => fieldIds.includes(id)))
    .map((entry) => ({
      id: entry.bytes(INDEX.id).toString("hex"),
      builtFrom: entry.number(INDEX.builtFrom),
      fragments: !remapped && entry.has(INDEX.createdAt) && entry.has(INDEX.fragments) ? fragmentsOf(entry) : undefined,
    }));
}

function fragmentsOf(entry: Message): Set<number> {
  const ids = new Set<number>();
  readRoaring(entry.bytes(INDEX.fragments), (id) =>
    expect(ids.add(id).size <= MOST_FRAGMENTS, "an index names too many fragments"),
  );
  return ids;
}
