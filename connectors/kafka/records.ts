/** Kafka's records, and the size that they take in a record batch. */

export interface KafkaRecord {
  readonly key: Buffer | null;
  readonly value: Buffer | null;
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

/** Splits records into batches that fit the limit. One that does not fit it alone gets a batch to itself. */
export function* batchesOf(all: readonly KafkaRecord[], limit: number): Generator<Batch, void> {
  const full = Math.min(limit, FULL_BATCH_BYTES);
  let records: KafkaRecord[] = [];
  let bytes = BATCH_HEADER_BYTES;
  for (const record of all) {
    if (records.length > 0 && bytes + recordBytes(record, records.length) > full) {
      yield { records, bytes };
      records = [];
      bytes = BATCH_HEADER_BYTES;
    }
    bytes += recordBytes(record, records.length);
    records.push(record);
  }
  if (records.length > 0) yield { records, bytes };
}

/** The attributes, a timestamp delta of zero and an empty list of headers take one byte each. */
export function bodyBytes(record: KafkaRecord, indexInBatch: number): number {
  return 3 + varintBytes(indexInBatch) + fieldBytes(record.key) + fieldBytes(record.value);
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
