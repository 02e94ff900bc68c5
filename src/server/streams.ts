/** Sends a feed's pages as Server-Sent Events or NDJSON, each stream at its own reader's pace. */
import type { ServerResponse } from "node:http";
import type { FastifyReply, FastifyRequest } from "fastify";
import { Gauge, type Registry } from "prom-client";
import { type FeedPage, feedPageJson } from "../../feed/wire.js";
import { errorBody, NDJSON } from "../client/protocol.js";
import type { Kept } from "./answers/backlog.js";
import { type Sender, write } from "./answers/sender.js";
import { asGraphfeedError, AtLimit } from "./failures.js";

export const EVENT_STREAM = "text/event-stream";

/** Streams and long polls at once. */
const READERS = 10_000;

interface PageEvent {
  readonly cursor: string | undefined;
  readonly isEmpty: boolean;
  readonly body: Buffer | Kept;
}

const bodies = new WeakMap<FeedPage, Buffer>();

/** Readers that share a page share its bytes. */
export function pageBytes(page: FeedPage): Buffer {
  const bytes = bodies.get(page) ?? Buffer.from(feedPageJson(page));
  bodies.set(page, bytes);
  return bytes;
}

export class Streams {
  private readonly readers = new Set<AbortController>();
  private closing = false;

  constructor(
    private readonly sender: Sender,
    metrics: Registry,
    private readonly maxReaders = READERS,
  ) {
    const { readers } = this;
    new Gauge({
      name: "graphfeed_http_waiting_readers",
      help: "Open streams and long polls",
      registers: [metrics],
      collect() {
        this.set(readers.size);
      },
    });
  }

  /** Counts a reader in. The signal comes when it leaves, or when the server stops. */
  admit(reply: FastifyReply): AbortSignal {
    if (this.readers.size >= this.maxReaders) {
      const message = `this server has reached its limit of ${this.maxReaders} streams and long polls (server.max_streams)`;
      throw new AtLimit(message, "waiting_readers");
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
    pages: AsyncIterator<FeedPage, void>,
    signal: AbortSignal,
    ends: boolean,
  ): Promise<void> {
    let event = await this.nextEvent(pages);
    const { accept = "" } = request.headers;
    const lines = /ndjson|jsonl/i.test(accept) && !accept.includes(EVENT_STREAM);
    // The only answer that keeps an EventSource from connecting again.
    if (ends && request.headers["last-event-id"] !== undefined && event?.isEmpty === true) {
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
    let writing = false;
    // A slow reader must not hold up a server that is stopping.
    signal.addEventListener("abort", () => writing && response.destroy());
    try {
      while (event !== undefined) {
        writing = true;
        await writeEvent(response, event, lines);
        writing = false;
        // The page must not stay in memory while the next is awaited.
        event = undefined;
        event = await this.nextEvent(pages);
      }
      response.end();
    } catch (cause) {
      if (writing || signal.aborted) return void response.destroy();
      const body = JSON.stringify(errorBody(asGraphfeedError(cause, request)));
      request.log.error({ err: cause }, "a stream failed");
      response.end(lines ? `${body}\n` : `event: error\ndata: ${body}\n\n`);
    }
  }

  private async nextEvent(pages: AsyncIterator<FeedPage, void>): Promise<PageEvent | undefined> {
    const { value: page } = await pages.next();
    if (page === undefined) return undefined;
    return { cursor: page.cursor, isEmpty: page.blocks.length === 0, body: await this.sender.keep(pageBytes(page)) };
  }
}

function writeEvent(response: ServerResponse, { cursor, body }: PageEvent, asLine: boolean): Promise<void> {
  if (!asLine) response.write(`${cursor === undefined ? "" : `id: ${cursor}\n`}data: `);
  return write(response, body, asLine ? "\n" : "\n\n");
}
