/** Bytes that pass between threads in memory that both can see, and that is used again for the next page. */

export type SharedBytes = Uint8Array<SharedArrayBuffer>;

/**
 * A copy in `memory`, or in new memory if that is too small. Bytes in a message would be copied twice and stay until a
 * garbage collection, and after one transfer V8 would check every use of any typed array for it.
 */
export function shared(bytes: Uint8Array, memory: SharedArrayBuffer | undefined): SharedBytes {
  const fits = memory !== undefined && memory.byteLength >= bytes.length;
  const copy = new Uint8Array(fits ? memory : new SharedArrayBuffer(Math.ceil(1.25 * bytes.length)), 0, bytes.length);
  copy.set(bytes);
  return copy;
}
