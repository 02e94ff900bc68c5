/** The messages of an Arrow IPC stream, one in memory at a time. A stream that stops early is refused. */
import { overLimit } from "../errors.js";
import { decoding, expect } from "../malformed.js";
import type { ByteStream } from "../values/byte-stream.js";
import { FlatTable } from "./flatbuffer.js";
import { MESSAGE } from "./reader.js";

export const MAX_BATCH_BYTES = 1 << 30;
export const [SCHEMA, DICTIONARY, RECORDS] = [1, 2, 3];

export const MAX_HEADER_BYTES = 64 << 20;
export const CONTINUES = -1;

export interface Message {
  readonly kind: number;
  readonly header: FlatTable;
  readonly body: Buffer;
}

export async function* streamMessages(bytes: ByteStream): AsyncGenerator<Message> {
  const take = async (count: number): Promise<Buffer> => {
    const taken = await bytes.take(count);
    expect(taken.length === count, "it stops before the mark that ends a stream");
    return taken;
  };
  // Before Arrow 0.15, a message began with its size alone.
  const marked = (await bytes.peek(4)).readInt32LE(0) === CONTINUES;
  for (;;) {
    const starts = !marked || (await take(4)).readInt32LE(0) === CONTINUES;
    const size = (await take(4)).readUInt32LE(0);
    expect(starts && size <= MAX_HEADER_BYTES, "a message does not start where it should");
    if (size === 0) break;
    const { bodyBytes, ...message } = readHeader(await take(size));
    yield { ...message, body: await take(bodyBytes) };
  }
  expect((await bytes.peek(1)).length === 0, "more follows the end of the stream");
}

export function readHeader(bytes: Buffer): { kind: number; header: FlatTable; bodyBytes: number } {
  const { kind, header, bodyBytes } = decoding("a message", () => {
    const message = FlatTable.root(bytes);
    return {
      kind: message.int(MESSAGE.kind, 1),
      header: message.table(MESSAGE.header),
      bodyBytes: message.int(MESSAGE.bodyBytes, 8),
    };
  });
  expect(header !== undefined && bodyBytes >= 0, "a message has no header");
  if (bodyBytes > MAX_BATCH_BYTES)
    throw overLimit(
      `an Arrow batch is at most ${MAX_BATCH_BYTES >> 30} GiB; write smaller ones, as with pyarrow's max_chunksize`,
      "arrow_batch_bytes",
      MAX_BATCH_BYTES,
      bodyBytes,
    );
  return { kind, header, bodyBytes };
}
