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
import { type BatchSize, bodyOf } from "./batch-size.js";
import { Endpoint, Unanswered } from "./endpoint.js";
import { NO_POSITION, positionsIn } from "./positions.js";
import { signedHeaders } from "./signature.js";

export interface WebhookOptions {
  readonly url: URL;
  readonly keys: readonly Buffer[];
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly timeoutMs?: number | undefined;
  /** The commit after which a checkpoint stands, if it stands between two. */
  readonly commitOf: (checkpoint: string) => string | undefined;
}

/** The positions before and after a batch. */
type Span = readonly [previous: string, own: string];

const TIMEOUT_MS = 20_000;

export class WebhookSink implements Sink {
  /** Every page is a delivery, so that little has to be made again to repeat a batch. */
  readonly splitBytes = 0;
  progressed = false;
  private readonly timeoutMs: number;
  private readonly endpoint: Endpoint;
  private record: CheckpointRecord = {};

  constructor(
    private readonly options: WebhookOptions,
    private readonly log: CheckpointLog,
    private readonly size: BatchSize,
  ) {
    this.timeoutMs = options.timeoutMs ?? TIMEOUT_MS;
    this.endpoint = new Endpoint(options.url, this.timeoutMs);
  }

  get resumedEvents(): number {
    const { end } = this.record.output ?? {};
    return typeof end === "number" ? end : 0;
  }

  async open(afresh = false): Promise<string | undefined> {
    this.record = await this.log.claim(afresh);
    return this.record.checkpoint;
  }

  async deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    const events = eventsAmong(messages);
    const position = this.startPosition(messages, checkpoint);
    const positions = positionsIn(messages, position);
    let [start, end] = this.unfinishedBatch(events) ?? [0, this.size.end(events, 0)];
    let before = digestOf(events.slice(0, start));
    while (start < events.length) {
      const batch = events.slice(start, end);
      const through = digestOf(batch, before.copy());
      const output = { position, start, end, digest: through.copy().digest("base64url") };
      await this.log.write({ checkpoint: this.record.checkpoint, output });
      if (await this.send(batch, [item(positions, start), item(positions, end)]))
        [start, before, this.progressed] = [end, through, true];
      end = this.size.end(events, start);
    }
    await this.log.write((this.record = { checkpoint, output: { position: positions.at(-1) } }));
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

  /** The position of the last event before a delivery. A checkpoint that moves without messages was reset. */
  private startPosition(messages: readonly Message[], checkpoint: string): string {
    const { commitOf } = this.options;
    const { checkpoint: stored = "", output } = this.record;
    const chosen = messages.length === 0 && checkpoint !== stored ? commitOf(checkpoint) : undefined;
    return chosen ?? (typeof output?.position === "string" ? output.position : commitOf(stored)) ?? NO_POSITION;
  }

  /** False when the batch has to be cut smaller. */
  private async send(batch: readonly Message[], span: Span): Promise<boolean> {
    const body = bodyOf(batch);
    const mayCut = batch.length > 1 && this.size.isSuspect;
    // A receiver that is silent to an empty batch too is not held up by the size, and a cut would only repeat events.
    if (mayCut) await this.post(bodyOf([]), [span[0], span[0]]).catch(unlessAnswered);
    const began = performance.now();
    const accepted = await this.post(body, span).catch((error: unknown) => {
      if (error instanceof Unanswered) this.size.unanswered();
      if (error instanceof Unanswered && mayCut) return false;
      throw error;
    });
    if (accepted) {
      this.size.accepted(body.length, performance.now() - began < this.timeoutMs / 4);
      return true;
    }
    if (batch.length > 1) {
      this.size.tooLarge(body.length);
      return false;
    }
    const refusal = "the webhook answered 413. Raise the receiver's limit";
    const limit = { bytes: body.length - 1, setting: "webhook_body_bytes", refusal };
    return this.send([referenceTo(item(batch, 0), body.length, limit)], span);
  }

  /** The positions are in headers, so that a batch's body and id depend on its events alone. */
  private post(body: Buffer, [previous, position]: Span): Promise<boolean> {
    const { keys, headers } = this.options;
    const id = `msg_${hash("sha256", body).slice(0, 40)}`;
    const own = {
      "content-type": "application/json",
      "graphfeed-previous-position": previous,
      "graphfeed-position": position,
      ...signedHeaders(keys, id, body),
    };
    return this.endpoint.post({ "user-agent": "graphfeed", ...headers, ...own }, body);
  }
}

/** Any answer will do, since a receiver need not accept an empty batch. */
function unlessAnswered(error: unknown): void {
  if (error instanceof Unanswered) throw error;
}

function digestOf(events: readonly Message[], digest = createHash("sha256")): ReturnType<typeof createHash> {
  for (const { json } of events) digest.update(`${json}\n`);
  return digest;
}
