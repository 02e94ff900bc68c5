/**
 * Writes a transactional record batch in Kafka's message format 2. kafkajs's encoder is several times slower, and
 * cannot tell how large a compressed batch is before it sends it.
 */

import crc32C from "kafkajs/src/protocol/recordBatch/crc32C/index.js";
import type { Producer } from "./broker-connection.js";
import type { Codec } from "./compression.js";
import { type Batch, BATCH_HEADER_BYTES, bodyBytes, bytesAlone, type KafkaRecord, NO_HEADERS } from "./records.js";

const TRANSACTIONAL = 0x10;
const CHECKED_FROM = 21;

/** It is never larger than `batch.bytes`: records that do not shrink are sent as they are. */
export async function encodeBatch(
  batch: Batch,
  { producerId, producerEpoch }: Producer,
  sequence: number,
  codec: Codec | undefined,
): Promise<Buffer> {
  const plain = withRecords(batch);
  const packed = await codec?.compressAside(plain.subarray(BATCH_HEADER_BYTES));
  const shrank = packed !== undefined && BATCH_HEADER_BYTES + packed.length < plain.length;
  const bytes = shrank ? Buffer.concat([plain.subarray(0, BATCH_HEADER_BYTES), packed]) : plain;
  const now = BigInt(Date.now());
  bytes.writeBigInt64BE(0n, 0); // first offset
  bytes.writeInt32BE(bytes.length - 12, 8);
  bytes.writeInt32BE(-1, 12); // leader epoch
  bytes.writeInt8(2, 16); // format
  bytes.writeInt16BE(TRANSACTIONAL | (shrank && codec ? codec.number : 0), CHECKED_FROM);
  bytes.writeInt32BE(batch.records.length - 1, 23); // last offset delta
  bytes.writeBigInt64BE(now, 27); // first timestamp
  bytes.writeBigInt64BE(now, 35); // greatest timestamp
  bytes.writeBigInt64BE(BigInt(producerId), 43);
  bytes.writeInt16BE(producerEpoch, 51);
  bytes.writeInt32BE(sequence, 53);
  bytes.writeInt32BE(batch.records.length, 57);
  bytes.writeUInt32BE(crc32C(bytes.subarray(CHECKED_FROM)), 17);
  return bytes;
}

/** The size of a compressed batch that holds just this record. */
export function compressedBytesAlone(record: KafkaRecord, codec: Codec): number {
  const plain = withRecords({ records: [record], bytes: bytesAlone(record) });
  return BATCH_HEADER_BYTES + codec.compress(plain.subarray(BATCH_HEADER_BYTES)).length;
}

/** The header is left to be filled in. */
function withRecords({ records, bytes: size }: Batch): Buffer {
  const bytes = Buffer.allocUnsafe(size);
  let at = BATCH_HEADER_BYTES;
  const varint = (value: number): void => {
    let zigzag = value < 0 ? -2 * value - 1 : 2 * value;
    for (; zigzag >= 0x80; zigzag >>>= 7) bytes[at++] = (zigzag & 0x7f) | 0x80;
    bytes[at++] = zigzag;
  };
  const field = (value: Buffer | null): void => {
    varint(value?.length ?? -1);
    if (value === null) return;
    bytes.set(value, at);
    at += value.length;
  };
  for (const [index, record] of records.entries()) {
    varint(bodyBytes(record, index));
    varint(0); // attributes
    varint(0); // timestamp delta
    varint(index);
    field(record.key);
    field(record.value);
    const { headers = NO_HEADERS } = record;
    varint(headers.length);
    for (const { key, value } of headers) {
      field(key);
      field(value);
    }
  }
  return bytes;
}
