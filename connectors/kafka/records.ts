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

/** Splits records, each of which fits the limit alone, into batches that fit it. */
export function* batchesOf(records: readonly KafkaRecord[], limit: number): Generator<KafkaRecord[]> {
  const full = Math.min(limit, FULL_BATCH_BYTES);
  let batch: KafkaRecord[] = [];
  let bytes = BATCH_HEADER_BYTES;
  for (const record of records) {
    if (batch.length > 0 && bytes + recordBytes(record, batch.length) > full) {
      yield batch;
      batch = [];
      bytes = BATCH_HEADER_BYTES;
    }
    bytes += recordBytes(record, batch.length);
    batch.push(record);
  }
  if (batch.length > 0) yield batch;
}

function recordBytes(record: KafkaRecord, indexInBatch: number): number {
  // The attributes, a timestamp delta of zero and an empty list of headers take one byte each.
  const body = 3 + varintBytes(indexInBatch) + fieldBytes(record.key) + fieldBytes(record.value);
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
