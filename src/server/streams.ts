/** Sends a feed's pages as Server-Sent Events or NDJSON, each stream at its own reader's pace. */
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply, FastifyRequest } from "fastify";
import { Counter, Gauge, type Registry } from "prom-client";
import { type FeedPage, feedPageJson } from "../../feed/wire.js";
import { errorBody, NDJSON } from "../client/protocol.js";
import { asGraphfeedError, AtLimit } from "./failures.js";

export const EVENT_STREAM = "text/event-stream";

export interface StreamLimits {
  /** Streams and long polls at once. */
  readonly readers: number;
  /** Beyond this many bytes of pages that wait for their readers, those who have stalled are cut off. */
  readonly waitingBytes: number;
  readonly stallMs: number;
}

const LIMITS: StreamLimits = { readers: 10_000, waitingBytes: 64 << 20, stallMs: 2000 };
const SLICE_BYTES = 128 << 10;

interface Waiting {
  readonly page: Buffer;
  since: number;
}

const bodies = new WeakMap<FeedPage, Buffer>();

/** Readers that share a page share its bytes. */
export function pageBytes(page: FeedPage): Buffer {
  const bytes = bodies.get(page) ?? Buffer.from(feedPageJson(page));
  bodies.set(page, bytes);
  return bytes;
}

export class Streams {
  private readonly limits: StreamLimits;
  private readonly readers = new Set<AbortController>();
  private readonly waiting = new Map<ServerResponse, Waiting>();
  private readonly cutOff: Counter;
  private closing = false;
  private nextSweep = 0;

  constructor(metrics: Registry, limits: Partial<StreamLimits> = {}) {
    this.limits = { ...LIMITS, ...limits };
    const { readers } = this;
    const registers = [metrics];
    new Gauge({
      name: "graphfeed_http_waiting_readers",
      help: "Open streams and long polls",
      registers,
      collect() {
        this.set(readers.size);
      },
    });
    const help = "Stalled streams that were cut off to free memory";
    this.cutOff = new Counter({ name: "graphfeed_http_streams_cut_total", help, registers });
  }

  /** Counts a reader in. The signal comes when it leaves, or when the server stops. */
  admit(reply: FastifyReply): AbortSignal {
    if (this.readers.size >= this.limits.readers) {
      const message = `this server has its limit of ${this.limits.readers} streams and long polls (server.max_streams)`;
      throw new AtLimit(message);
    }
    const reader = new AbortController();
    if (this.closing || reply.raw.closed) return AbortSignal.abort();
    this.readers.add(reader);
    reply.raw.once("close", () => {
      this.readers.delete(reader);
      reader.abort();
    });
    return reader.signal;
  }

  close(): void {
    this.closing = true;
    for (const reader of this.readers) reader.abort();
  }

  /** Until the first page is made, a refusal is an ordinary answer. After it, it is the stream's last event. */
  async send(
    request: FastifyRequest,
    reply: FastifyReply,
    pages: AsyncGenerator<FeedPage, void>,
    signal: AbortSignal,
    ends: boolean,
  ): Promise<void> {
    let next = await pages.next();
    const { accept = "" } = request.headers;
    const lines = /ndjson|jsonl/i.test(accept) && !accept.includes(EVENT_STREAM);
    // The only answer that keeps an EventSource from connecting again.
    if (ends && request.headers["last-event-id"] !== undefined && next.value?.blocks.length === 0) {
      await reply.code(204).send();
      return;
    }
    const response = reply.hijack().raw;
    const type = lines ? NDJSON : `${EVENT_STREAM}; charset=utf-8`;
    response.writeHead(200, {
      "Content-Type": type,
      "Cache-Control": "no-store, no-transform",
      "X-Accel-Buffering": "no",
    });
    try {
      for (; next.done !== true; next = await pages.next()) {
        const { cursor } = next.value;
        const opening = lines ? "" : `${cursor === undefined ? "" : `id: ${cursor}\n`}data: `;
        await this.write(response, opening, pageBytes(next.value), lines ? "\n" : "\n\n", signal);
      }
      response.end();
    } catch (cause) {
      if (signal.aborted) return void response.destroy();
      const body = JSON.stringify(errorBody(asGraphfeedError(cause, request)));
      request.log.error({ err: cause }, "a stream failed");
      response.end(lines ? `${body}\n` : `event: error\ndata: ${body}\n\n`);
    } finally {
      await pages.return();
    }
  }

  /** In slices, which tells a slow reader from one that has stalled. */
  private async write(
    response: ServerResponse,
    opening: string,
    page: Buffer,
    closing: string,
    signal: AbortSignal,
  ): Promise<void> {
    const waiting = { page, since: 0 };
    try {
      if (opening !== "") response.write(opening);
      for (let start = 0; start < page.length; start += SLICE_BYTES) {
        response.write(page.subarray(start, start + SLICE_BYTES));
        if (start + SLICE_BYTES >= page.length) response.write(closing);
        if (!response.writableNeedDrain) continue;
        waiting.since = performance.now();
        this.waiting.set(response, waiting);
        this.sweep();
        await once(response, "drain", { signal });
      }
    } finally {
      this.waiting.delete(response);
    }
  }

  /** A reader that is cut off loses nothing: it resumes from its last cursor. */
  private sweep(): void {
    const { waitingBytes, stallMs } = this.limits;
    const now = performance.now();
    if (now < this.nextSweep) return;
    this.nextSweep = now + stallMs / 20;
    const pages = new Set([...this.waiting.values()].map(({ page }) => page));
    if ([...pages].reduce((sum, page) => sum + page.length, 0) <= waitingBytes) return;
    for (const [response, { since }] of this.waiting) {
      if (now - since < stallMs) continue;
      this.waiting.delete(response);
      response.destroy();
      this.cutOff.inc();
    }
  }
}
