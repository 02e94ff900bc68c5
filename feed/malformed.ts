/** Bytes that are not what their format says. Lance's and Arrow's files have no checksums, so their readers check every bound. */
export class Malformed extends Error {
  override readonly name = "Malformed";
}

export function expect(holds: boolean, what: string): asserts holds {
  if (!holds) throw new Malformed(what);
}

/** Runs a decoder, for which a read out of bounds or any other failure means the same. */
export function decoding<T>(what: string, decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    throw error instanceof Malformed ? error : new Malformed(`${what} cannot be decoded`, { cause: error });
  }
}
