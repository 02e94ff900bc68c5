import { LRUCache } from "lru-cache";
import type { Slice } from "./segment.js";

const CACHE_BYTES = 24 << 20;

type Slices = readonly Slice[];

/** Successive pages of a commit fall in one window, which is why paging costs one pass. */
export class WindowCache {
  private readonly reading = new Map<string, Promise<Slices>>();
  private readonly kept = new LRUCache<string, Slices>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (slices) => slices.reduce((sum, slice) => sum + slice.bytes, 1024),
  });

  /** Readers that ask at once share one read. */
  async get(key: string, read: () => Promise<Slices>): Promise<Slices> {
    const known = this.kept.get(key) ?? this.reading.get(key);
    if (known !== undefined) return known;
    const reading = read();
    this.reading.set(key, reading);
    try {
      this.kept.set(key, await reading);
      return await reading;
    } finally {
      this.reading.delete(key);
    }
  }
}
