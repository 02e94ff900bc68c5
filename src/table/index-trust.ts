/**
 * Whether the owner's indexes on the key can be believed. Lance takes a fragment out of an index when a writer says
 * that it changed the column in place, but old writers never said so, and a hand-made commit need not. The index then
 * misses the new keys. A compaction or an index update carries that on and leaves no trace of it, so only the history
 * can show that an index is sound: back to a version without one, no key changed under it.
 */
import { LRUCache } from "lru-cache";
import { liveRowsIn } from "../../connectors/lance/format/fragments.js";
import type { IndexEntry } from "../../connectors/lance/format/indexes.js";
import type { Manifest } from "../../connectors/lance/format/manifest.js";
import { isS3 } from "../../connectors/objects/s3-address.js";
import { Malformed } from "../../feed/malformed.js";
import { fieldStorage } from "./candidates.js";
import type { TableHistory } from "./table-history.js";
import { type TablePin, unreadable } from "./table-pin.js";
import { keyFieldIds } from "./table-type.js";

/** The proof is given up once it costs about as much as a scan of the key. */
const LEAST_STEPS = 32;
const ROWS_PER_STEP = { disk: 1 << 12, s3: 1 << 17 };

export class IndexTrust {
  /** A process that follows a table proves each version from the one before, also after a cleanup. */
  private readonly verdicts = new LRUCache<string, boolean>({ max: 256 });

  /** False also when the key has no index. */
  async believes(history: TableHistory, pin: TablePin): Promise<boolean> {
    const fieldIds = keyFieldIds(pin.type);
    try {
      if (pin.manifest.indexesOn(fieldIds).length === 0) return false;
      const sound = await this.prove(history, pin, fieldIds);
      this.verdicts.set(verdictName(pin.manifest, fieldIds), sound);
      return sound;
    } catch (error) {
      if (error instanceof Malformed) return false;
      throw unreadable(`the history of table ${pin.type.name}`, error);
    }
  }

  private async prove(history: TableHistory, pin: TablePin, fieldIds: readonly number[]): Promise<boolean> {
    const rowsPerStep = ROWS_PER_STEP[isS3(pin.handles.folder.root) ? "s3" : "disk"];
    const mostSteps = LEAST_STEPS + liveRowsIn(pin.manifest.fragments) / rowsPerStep;
    const verdictOn = (manifest: Manifest): boolean | undefined => this.verdicts.get(verdictName(manifest, fieldIds));
    // Each of these is sound if those that it adds are. Iterating a map visits what is added meanwhile.
    const needed = new Map([[pin.manifest.version, pin.manifest]]);
    for (const manifest of needed.values()) {
      const known = verdictOn(manifest);
      if (known === true) continue;
      if (known === false || needed.size > mostSteps) return false;
      for (const index of manifest.indexesOn(fieldIds)) {
        const basis = await basisOf(history, pin.branch, { manifest, index, fieldIds }, verdictOn);
        if (basis === undefined) return false;
        needed.set(basis.version, basis);
      }
    }
    return true;
  }
}

interface IndexAt {
  readonly manifest: Manifest;
  readonly index: IndexEntry;
  readonly fieldIds: readonly number[];
}

/** An earlier version whose indexes, if they are sound, make this one sound. */
async function basisOf(
  history: TableHistory,
  branch: string,
  at: IndexAt,
  verdictOn: (manifest: Manifest) => boolean | undefined,
): Promise<Manifest | undefined> {
  const { manifest, index, fieldIds } = at;
  if (index.fragments === undefined || index.builtFrom >= manifest.version) return undefined;
  const { manifest: parent } = await history.locateLive(branch, manifest.version - 1);
  const inherited = parent?.indexesOn(fieldIds).some(({ id }) => id === index.id) === true && keysStay(at, parent);
  if (inherited && verdictOn(parent) === true) return parent;

  const { manifest: source } = await history.locateLive(branch, index.builtFrom);
  if (source !== undefined && keysStay(at, source)) return source;
  if (inherited) return parent;

  const { handles } = await history.locateLive(branch, manifest.version);
  const compacts = (await handles.folder.operation(manifest))?.kind === "rewrite" && manifest.compactsFaithfully;
  return compacts && parent !== undefined && keysStay(at, parent, true) ? parent : undefined;
}

/** Whether every fragment that the index covers has its keys in the same files as earlier. */
function keysStay({ manifest, index, fieldIds }: IndexAt, earlier: Manifest, mayBeNew = false): boolean {
  if (manifest.opaque || earlier.opaque) return false;
  const before = new Map(earlier.fragments.map((fragment) => [fragment.id, fragment]));
  return manifest.fragments.every((now) => {
    const was = before.get(now.id);
    if (was === now || index.fragments?.has(now.id) === false) return true;
    return was === undefined
      ? mayBeNew
      : fieldStorage(earlier, was, fieldIds) === fieldStorage(manifest, now, fieldIds);
  });
}

function verdictName({ version, fingerprint }: Manifest, fieldIds: readonly number[]): string {
  return `${version} ${fingerprint} ${fieldIds.join()}`;
}
