import { randomFillSync } from "node:crypto";
import { monotonicFactory } from "ulid";

const pool = Buffer.alloc(4096);
let used = pool.length;

/** The library's own source asks the system for each byte, which is most of the cost of loading unkeyed edges. */
function pooledRandom(): number {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  return pool.readUInt8(used++) / 256;
}

/** A ULID that sorts after those that this process made earlier. */
export const newId: () => string = monotonicFactory(pooledRandom);
