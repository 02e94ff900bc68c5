/**
 * The webhook sink: signed batches of Events, one at a time, each until it is accepted.
 *
 * Where a batch begins and ends is recorded before it is sent. A retry, after a crash too, then sends the same body
 * under the same id although newer events are waiting, and passes over the batches that were accepted before it.
 */
import { createHash, hash } from "node:crypto";
import { item } from "../../feed/item.js";
import { eventsAmong, type Message, referenceTo, type Sink } from "../../feed/sink.js";
import type { CheckpointLog, CheckpointRecord } from "../objects/checkpoint-log.js";
import { Endpoint } from "./endpoint.js";
import { signedHeaders } from "./signature.js";

export interface WebhookOptions {
  readonly url: URL;
  readonly keys: readonly Buffer[];
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly timeoutMs?: number | undefined;
  readonly batchEvents?: number | undefined;
  readonly batchBytes?: number | undefined;
}

const TIMEOUT_MS = 20_000;
const BATCH_EVENTS = 1000;
const BATCH_BYTES = 1_000_000;
const EMPTY_BODY = '{"events":[]}';

export class WebhookSink implements Sink {
  /** With every page a delivery, the one that is made again from a checkpoint is never shorter than the first was. */
  readonly splitBytes = 0;
  progressed = false;
  private readonly endpoint: Endpoint;
  private record: CheckpointRecord = {};
  private batchBytes: number;

  constructor(
    private readonly options: WebhookOptions,
    private readonly log: CheckpointLog,
  ) {
    this.endpoint = new Endpoint(options.url, options.timeoutMs ?? TIMEOUT_MS);
    this.batchBytes = options.batchBytes ?? BATCH_BYTES;
  }

  async open(afresh = false): Promise<string | undefined> {
    this.record = await this.log.claim(afresh);
    return this.record.checkpoint;
  }

  async deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    const events = eventsAmong(messages);
    let [start, end] = this.unfinishedBatch(events) ?? [0, this.batchEnd(events, 0)];
    let before = digestOf(events.slice(0, start));
    while (start < events.length) {
      const batch = events.slice(start, end);
      const through = digestOf(batch, before.copy());
      const output = { start, end, digest: through.copy().digest("base64url") };
      await this.log.write({ checkpoint: this.record.checkpoint, output });
      if (await this.post(batch)) [start, before, this.progressed] = [end, through, true];
      end = this.batchEnd(events, start);
    }
    await this.log.write((this.record = { checkpoint }));
  }

  async peek(): Promise<string | undefined> {
    return (await this.log.peek()).checkpoint;
  }

  probe(): Promise<void> {
    return this.endpoint.probe();
  }

  close(): Promise<void> {
    this.endpoint.close();
    return Promise.resolve();
  }

  /** The batch that was being sent, if these are the events that it was cut from. */
  private unfinishedBatch(events: readonly Message[]): [number, number] | undefined {
    const { start, end, digest } = this.record.output ?? {};
    if (typeof start !== "number" || typeof end !== "number" || start < 0 || start >= end) return undefined;
    return digestOf(events.slice(0, end)).digest("base64url") === digest ? [start, end] : undefined;
  }

  /** A batch has at least one event, however large. */
  private batchEnd(events: readonly Message[], start: number): number {
    const last = Math.min(events.length, start + (this.options.batchEvents ?? BATCH_EVENTS));
    let bytes = EMPTY_BODY.length - 1;
    for (let end = start; end < last; end++) {
      bytes += Buffer.byteLength(item(events, end).json) + 1;
      if (bytes > this.batchBytes && end > start) return end;
    }
    return last;
  }

  /** False when the batch has to be cut smaller. */
  private async post(batch: readonly Message[]): Promise<boolean> {
    const { keys, headers } = this.options;
    const body = Buffer.from(`{"events":[${batch.map(({ json }) => json).join(",")}]}`);
    const id = `msg_${hash("sha256", body).slice(0, 40)}`;
    const own = { "content-type": "application/json", ...signedHeaders(keys, id, body) };
    if (await this.endpoint.post({ "user-agent": "graphfeed", ...headers, ...own }, body)) return true;
    if (batch.length > 1) {
      this.batchBytes = Math.min(this.batchBytes, body.length >> 1);
      return false;
    }
    const refusal = "the webhook answered 413. Raise the receiver's limit";
    const limit = { bytes: body.length - 1, setting: "webhook_body_bytes", refusal };
    return this.post([referenceTo(item(batch, 0), body.length, limit)]);
  }
}

function digestOf(events: readonly Message[], digest = createHash("sha256")): ReturnType<typeof createHash> {
  for (const { json } of events) digest.update(`${json}\n`);
  return digest;
}
