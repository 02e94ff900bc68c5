/**
 * Decodes the answer to a Fetch request (version 11) for one partition.
 *
 * kafkajs's decoder keeps only the records. A batch that compaction has emptied then looks like no answer at all,
 * and a reader could not tell a gap, which it must step over, from a throttled answer, which it must not.
 */

import { BATCH_HEADER_BYTES, type Header, type KafkaRecord } from "./records.js";

export const FETCH_VERSION = 11;

export interface Fetched {
  readonly errorCode: number;
  readonly aborted: readonly { readonly producerId: bigint; readonly firstOffset: bigint }[];
  readonly batches: readonly StoredBatch[];
}

export interface StoredBatch {
  readonly firstOffset: bigint;
  readonly lastOffset: bigint;
  readonly producerId: bigint;
  readonly producerEpoch: number;
  readonly transactional: boolean;
  /** It marks the end of a transaction, and holds no data. */
  readonly control: boolean;
  /** The sequence number of its first record, among its producer's in this partition. */
  readonly sequence: number;
  /** 0 if it is not compressed. */
  readonly codec: number;
  readonly recordCount: number;
  readonly body: Buffer;
}

const COMPRESSION_BITS = 0x07;
const TRANSACTIONAL_BIT = 0x10;
const CONTROL_BIT = 0x20;
/** A batch's first offset and length, which the length does not count. */
const LENGTH_END = 12;
const ABORT = 0;

export function decodeFetch(payload: Buffer): Fetched {
  const reader = new Reader(payload);
  reader.take(4); // throttle time
  const requestError = reader.take(2).readInt16BE();
  reader.take(4); // session
  if (requestError !== 0 || reader.int32() === 0) return { errorCode: requestError, aborted: [], batches: [] };
  reader.take(reader.take(2).readInt16BE()); // topic
  reader.take(8); // count of partitions, partition
  const errorCode = reader.take(2).readInt16BE();
  reader.take(24); // high watermark, last stable offset, log start offset
  const aborted = Array.from({ length: Math.max(reader.int32(), 0) }, () => ({
    producerId: reader.take(8).readBigInt64BE(),
    firstOffset: reader.take(8).readBigInt64BE(),
  }));
  reader.take(4); // preferred replica
  return { errorCode, aborted, batches: decodeBatches(reader.take(Math.max(reader.int32(), 0))) };
}

function decodeBatches(bytes: Buffer): StoredBatch[] {
  const batches: StoredBatch[] = [];
  let rest = bytes;
  while (rest.length >= BATCH_HEADER_BYTES) {
    const end = LENGTH_END + rest.readInt32BE(8);
    // The broker cuts its answer at a byte count, which may fall inside the last batch.
    if (end > rest.length) break;
    if (rest.readInt8(16) !== 2) throw new RangeError("a record batch is not in Kafka's message format 2");
    const firstOffset = rest.readBigInt64BE(0);
    const attributes = rest.readInt16BE(21);
    batches.push({
      firstOffset,
      lastOffset: firstOffset + BigInt(rest.readInt32BE(23)),
      producerId: rest.readBigInt64BE(43),
      producerEpoch: rest.readInt16BE(51),
      transactional: (attributes & TRANSACTIONAL_BIT) !== 0,
      control: (attributes & CONTROL_BIT) !== 0,
      sequence: rest.readInt32BE(53),
      codec: attributes & COMPRESSION_BITS,
      recordCount: rest.readInt32BE(57),
      body: rest.subarray(BATCH_HEADER_BYTES, end),
    });
    rest = rest.subarray(end);
  }
  return batches;
}

/** `body` is the batch's own, once that is not compressed. */
export function recordsOf(batch: StoredBatch, body = batch.body): (KafkaRecord & { readonly offsetDelta: number })[] {
  const reader = new Reader(body);
  const pair = (): Header => ({ key: reader.field(), value: reader.field() });
  return Array.from({ length: batch.recordCount }, () => {
    reader.varint(); // length
    reader.take(1); // attributes
    reader.varint(); // timestamp delta
    const [offsetDelta, key, value, headers] = [reader.varint(), reader.field(), reader.field(), reader.varint()];
    return { offsetDelta, key, value, headers: headers === 0 ? undefined : Array.from({ length: headers }, pair) };
  });
}

export function isAbortMarker(batch: StoredBatch): boolean {
  return batch.control && recordsOf(batch)[0]?.key?.readInt16BE(2) === ABORT;
}

class Reader {
  private position = 0;

  constructor(private readonly bytes: Buffer) {}

  take(length: number): Buffer {
    if (length < 0 || this.position + length > this.bytes.length) throw new RangeError("a fetch answer is cut short");
    return this.bytes.subarray(this.position, (this.position += length));
  }

  int32(): number {
    return this.take(4).readInt32BE();
  }

  varint(): number {
    let zigzag = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes.readUInt8(this.position++);
      zigzag += (byte & 0x7f) * scale;
      if (byte < 0x80) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    }
  }

  field(): Buffer | null {
    const length = this.varint();
    return length < 0 ? null : this.take(length);
  }
}
