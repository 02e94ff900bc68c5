/**
 * Shared buffers that are used again. One is freed only once every thread that has seen it has collected its garbage,
 * and V8 does not count them when it decides to do that. So new ones for each job would pile up.
 */

const KEPT_MS = 60_000;

const spare: SharedArrayBuffer[] = [];
let expiry: NodeJS.Timeout | undefined;

/** It may hold anything. */
export function borrowMemory(bytes: number): SharedArrayBuffer {
  const at = spare.findLastIndex(({ byteLength }) => byteLength === bytes);
  return (at < 0 ? undefined : spare.splice(at, 1)[0]) ?? new SharedArrayBuffer(bytes);
}

/** Only when no thread uses it any more. */
export function returnMemory(memory: SharedArrayBuffer): void {
  spare.push(memory);
  clearTimeout(expiry);
  expiry = setTimeout(dropSpareMemory, KEPT_MS).unref();
}

export function dropSpareMemory(): void {
  spare.length = 0;
}
