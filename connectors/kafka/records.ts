/** Kafka's records, and the size that they take in a record batch. */

import { item } from "../../feed/item.js";

export interface KafkaRecord {
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers?: readonly Header[] | undefined;
}

export interface Header {
  readonly key: Buffer | null;
  readonly value: Buffer | null;
}

export const NO_HEADERS: readonly Header[] = [];

export function header(name: string, value: string): Header {
  return { key: Buffer.from(name), value: Buffer.from(value) };
}

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

export const BATCH_HEADER_BYTES = 61;

/** Larger batches are no faster, and would hold a connection up for longer. */
const FULL_BATCH_BYTES = 1024 * 1024;

/** What a topic's `max.message.bytes` is compared with when the record is sent alone. */
export function bytesAlone(record: KafkaRecord): number {
  return BATCH_HEADER_BYTES + recordBytes(record, 0);
}

export interface Batch {
  readonly records: readonly KafkaRecord[];
  /** Before compression, with the header. */
  readonly bytes: number;
}

/** As many records from `start` on as fit the limit. It has the first one even if that does not fit. */
export function firstBatch(all: readonly KafkaRecord[], start: number, limit: number): Batch {
  const full = Math.min(limit, FULL_BATCH_BYTES);
  let bytes = BATCH_HEADER_BYTES;
  let end = start;
  for (; end < all.length; end++) {
    const more = recordBytes(item(all, end), end - start);
    if (end > start && bytes + more > full) break;
    bytes += more;
  }
  return { records: all.slice(start, end), bytes };
}

/** The attributes, a timestamp delta of zero and the count of our few headers take one byte each. */
export function bodyBytes(record: KafkaRecord, indexInBatch: number): number {
  let bytes = 3 + varintBytes(indexInBatch) + fieldBytes(record.key) + fieldBytes(record.value);
  for (const { key, value } of record.headers ?? NO_HEADERS) bytes += fieldBytes(key) + fieldBytes(value);
  return bytes;
}

function recordBytes(record: KafkaRecord, indexInBatch: number): number {
  const body = bodyBytes(record, indexInBatch);
  return varintBytes(body) + body;
}

function fieldBytes(field: Buffer | null): number {
  return field === null ? 1 : varintBytes(field.length) + field.length;
}

function varintBytes(value: number): number {
  let bytes = 1;
  for (let zigzag = value * 2; zigzag >= 128; zigzag /= 128) bytes++;
  return bytes;
}
