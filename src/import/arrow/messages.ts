/** The messages of an Arrow IPC file or stream, one in memory at a time. Input that stops early is refused. */
import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { FlatTable } from "../../../feed/arrow/flatbuffer.js";
import { countAt, FOOTER } from "../../../feed/arrow/reader.js";
import {
  CONTINUES,
  MAX_HEADER_BYTES,
  type Message,
  readHeader,
  SCHEMA,
  streamMessages,
} from "../../../feed/arrow/stream-messages.js";
import { decoding, expect } from "../../../feed/malformed.js";
import type { Allocate } from "../../../feed/values/arena.js";
import type { ByteStream } from "../../../feed/values/byte-stream.js";

const MAGIC = "ARROW1";

export interface Seekable {
  readonly size: number;
  /** Fewer bytes only at the end. */
  readonly read: (start: number, length: number, allocate?: Allocate) => Promise<Buffer>;
}

/** The schema comes first, and a dictionary before the batches that use it. */
export async function* messagesOf(bytes: ByteStream, seekable: Seekable | undefined): AsyncGenerator<Message> {
  if ((await bytes.peek(MAGIC.length)).toString("latin1") !== MAGIC) yield* streamMessages(bytes);
  else if (seekable !== undefined) yield* fileMessages(seekable);
  else {
    const spill = new TempSpill();
    try {
      for await (const chunk of bytes) await spill.put(chunk);
      yield* fileMessages({ size: spill.size, read: (start, length) => spill.read(start, length) });
    } finally {
      await spill.close();
    }
  }
}

/** By the footer: not every writer puts a valid stream between the file's two ends. */
async function* fileMessages({ size, read }: Seekable): AsyncGenerator<Message> {
  const part = async (start: number, length: number): Promise<Buffer> => {
    expect(start >= 0 && length >= 0 && start + length <= size, "a part is out of bounds");
    const bytes = await read(start, length);
    expect(bytes.length === length, "it changed while it was read");
    return bytes;
  };
  const headerAt = (start: number, length: number): Promise<Buffer> => {
    expect(length <= MAX_HEADER_BYTES, "a header is too large");
    return part(start, length);
  };
  const end = await part(Math.max(0, size - 10), Math.min(size, 10));
  expect(end.toString("latin1", 4) === MAGIC, "it has no footer");
  const footerStart = size - 10 - end.readInt32LE(0);
  const footerBytes = await headerAt(footerStart, end.readInt32LE(0));
  const { schema, blocks } = decoding("the footer", () => {
    const footer = FlatTable.root(footerBytes);
    return {
      schema: footer.table(FOOTER.schema),
      blocks: [...footer.structs(FOOTER.dictionaries, 24), ...footer.structs(FOOTER.batches, 24)],
    };
  });
  expect(schema !== undefined, "it has no schema");
  // After `cat a b`, the footer is the second file's and its offsets lead into the first.
  const used = blocks.reduce((most, at) => Math.max(most, countAt(at, 0) + at.readInt32LE(8) + countAt(at, 16)), 0);
  expect(blocks.length === 0 || footerStart - used <= 64, "its footer does not cover it, as in files that were joined");
  yield { kind: SCHEMA, header: schema, body: Buffer.alloc(0) };

  for (const block of blocks) {
    const [start, headerBytes] = [countAt(block, 0), block.readInt32LE(8)];
    const framed = await headerAt(start, headerBytes);
    expect(headerBytes > 8, "a message has no header");
    const { bodyBytes, ...message } = readHeader(framed.subarray(framed.readInt32LE(0) === CONTINUES ? 8 : 4));
    yield { ...message, body: await part(start + headerBytes, bodyBytes) };
  }
}
