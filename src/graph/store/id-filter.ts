const MOST_IDS = 1 << 18;
/** One in this many of the ids that were never added passes too. */
const BITS_PER_ID = 32;

/** Tells which ids a segment cannot hold. Most of those that a write looks up are in none of the folds above the base. */
export class IdFilter {
  private hashes: number[] | undefined = [];

  add(id: string): void {
    if ((this.hashes?.push(hashOf(id)) ?? 0) > MOST_IDS) this.hashes = undefined;
  }

  /** None when there were too many. */
  finish(): { readonly bytes: number; readonly mayHold: (id: string) => boolean } | undefined {
    const { hashes } = this;
    if (hashes === undefined) return undefined;
    const bits = new Uint8Array(1 + (hashes.length * BITS_PER_ID) / 8);
    for (const hash of hashes) {
      const at = (hash >>> 3) % bits.length;
      bits[at] = (bits[at] ?? 0) | (1 << (hash & 7));
    }
    return { bytes: bits.length, mayHold: holding(bits) };
  }
}

/** A function of its own, so that the closure cannot keep the hashes alive. */
function holding(bits: Uint8Array): (id: string) => boolean {
  return (id) => {
    const hash = hashOf(id);
    return ((bits[(hash >>> 3) % bits.length] ?? 0) & (1 << (hash & 7))) !== 0;
  };
}

/** FNV-1a. */
function hashOf(id: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < id.length; at++) hash = Math.imul(hash ^ id.charCodeAt(at), 0x01000193);
  return hash;
}
