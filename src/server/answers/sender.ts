/**
 * Every answer's way out, within bounded memory. It is made in a turn, waits in the backlog, and leaves in slices at
 * its reader's pace. No function here holds an answer's text or bytes while it waits for a reader.
 */
import type { ServerResponse } from "node:http";
import { setImmediate as otherWork } from "node:timers/promises";
import type { FastifyReply, FastifyRequest, onSendHookHandler } from "fastify";
import type { Registry } from "prom-client";
import type { Lines } from "../../../feed/paging/baseline.js";
import type { InTurn } from "../../push/shared-pages.js";
import type { App } from "../http-server.js";
import { READS } from "../in-flight.js";
import { Backlog, type BacklogLimits, type Kept, SMALL_BYTES } from "./backlog.js";
import { Turns } from "./turns.js";

/** A piece of an export goes straight to its connection, unless a large record makes it larger than this. */
const PIECE_BYTES = 256 << 10;
/** What an export's place in its source is taken to hold, and how much it sends in one turn. */
const READING_BYTES = 4 << 20;
/** These wait for commits or for other systems, which must not be done in a turn. */
const WAITS = /\/(changes\/stream|sinks)$/;

/** Text or bytes of any length. */
type Pieces = AsyncIterable<string | Buffer> & Pick<Lines, "rest">;

/** Its reader has left, or was cut off. */
class ReaderLeft extends Error {}

export class Sender {
  private readonly turns = new Turns();
  private readonly backlog: Backlog;
  private readonly endOfTurn = new WeakMap<FastifyRequest, () => void>();
  private readonly pieces = new WeakMap<FastifyRequest, Pieces>();

  /** It covers the routes that are added to the app afterwards. */
  constructor(app: App, metrics: Registry, limits?: Partial<BacklogLimits>) {
    this.backlog = new Backlog(metrics, limits);
    app.server.on("connection", () => this.turns.noteConnection());
    app.addHook("onRoute", (route) => {
      // It takes a large answer out of Fastify's hands, so it must be the last hook.
      route.onSend = [route.onSend ?? [], this.onSend].flat();
      const { method, url } = route;
      const mayBeLarge = method === "GET" || method === "HEAD" || READS.test(url) || url.endsWith("/merge");
      if (url.startsWith("/graphs/:") && mayBeLarge && !WAITS.test(url))
        route.preHandler = (request, reply, done) => void this.beforeHandler(request, reply, done);
    });
  }

  /** For a request that waits for commits: it makes each of its pages in a turn. */
  turnsOf(request: FastifyRequest): InTurn {
    const lane = laneOf(request);
    return async (make) => {
      const end = await this.takeTurn(lane);
      return make().finally(end);
    };
  }

  /** The pieces are made as the reader takes them. */
  sendPieces(reply: FastifyReply, pieces: Pieces): FastifyReply {
    this.pieces.set(reply.request, pieces);
    return reply.send();
  }

  /** Makes bytes ready for `write`. It is refused when there is no room for them. */
  keep(bytes: Buffer): Buffer | Promise<Kept> {
    return bytes.length <= SMALL_BYTES ? bytes : this.backlog.keep(bytes, false);
  }

  private async takeTurn(lane: string): Promise<() => void> {
    const end = await this.turns.take(lane);
    await this.backlog.settled();
    return end;
  }

  private async beforeHandler(request: FastifyRequest, reply: FastifyReply, done: () => void): Promise<void> {
    const { query } = request;
    const isLongPoll = typeof query === "object" && query !== null && "wait" in query;
    if (!isLongPoll) this.endOfTurn.set(request, await this.takeTurn(laneOf(request)));
    if (reply.raw.closed && onlyReads(request)) void reply.send();
    else done();
  }

  private readonly onSend: onSendHookHandler = (request, reply, payload, done) => {
    const endTurn = this.endOfTurn.get(request);
    const pieces = this.pieces.get(request);
    if (pieces !== undefined && request.method !== "HEAD") {
      void this.deliver(reply, (response) => this.pump(response, pieces, laneOf(request), endTurn));
      return;
    }
    const bytes = typeof payload === "string" && payload.length > SMALL_BYTES / 3 ? Buffer.from(payload) : payload;
    endTurn?.();
    if (!Buffer.isBuffer(bytes) || bytes.length <= SMALL_BYTES || request.method === "HEAD") {
      done(null, bytes);
      return;
    }
    // A refusal says that nothing was written, so it must not replace the answer to a write that was made.
    const vital = !onlyReads(request) && reply.statusCode !== 409;
    this.backlog.keep(bytes, vital).then((kept) => this.sendKept(reply, kept), done);
  };

  private sendKept(reply: FastifyReply, kept: Kept): void {
    void this.deliver(reply.header("Content-Length", kept.length), (response) => write(response, kept));
  }

  /** Once an answer has begun, a failure can only cut it off. */
  private async deliver(reply: FastifyReply, send: (response: ServerResponse) => Promise<void>): Promise<void> {
    const response = reply.hijack().raw;
    for (const [name, value] of Object.entries(reply.getHeaders()))
      if (value !== undefined && !response.hasHeader(name)) response.setHeader(name, value);
    try {
      await send(response);
      response.end();
    } catch (error) {
      if (!(error instanceof ReaderLeft)) reply.log.error({ err: error }, "a stream failed and was cut off");
      response.destroy();
    }
  }

  /** It has a turn while its reader keeps up. Between turns it keeps its place in the source only if there is room. */
  private async pump(response: ServerResponse, lines: Pieces, lane: string, firstTurn?: () => void): Promise<void> {
    const pieces = lines[Symbol.asyncIterator]();
    let endTurn = firstTurn;
    try {
      for (let sent = 0; ;) {
        const piece = await this.startPiece(response, pieces);
        if (piece === undefined) return;
        const keptUp = await Promise.race([piece.sending.then(() => true), otherWork(false)]);
        if (keptUp && (sent += piece.bytes) < READING_BYTES) {
          await otherWork();
          continue;
        }
        const giveBack = this.backlog.reserve(READING_BYTES + piece.bytes);
        try {
          if (giveBack === undefined) await lines.rest?.();
          endTurn?.();
          await piece.sending;
          endTurn = await this.takeTurn(lane);
          sent = 0;
        } finally {
          giveBack?.();
        }
      }
    } finally {
      endTurn?.();
      await pieces.return?.();
    }
  }

  private async startPiece(
    response: ServerResponse,
    pieces: AsyncIterator<string | Buffer>,
  ): Promise<{ bytes: number; sending: Promise<void> } | undefined> {
    const next = await pieces.next();
    if (next.done === true) return undefined;
    const bytes = typeof next.value === "string" ? Buffer.from(next.value) : next.value;
    const body = bytes.length <= PIECE_BYTES ? bytes : await this.backlog.keep(bytes, false);
    return { bytes: bytes.length, sending: write(response, body) };
  }
}

/** Ends when the connection can take more, and releases what was kept. The `ending` leaves in one packet with the last slice. */
export async function write(response: ServerResponse, body: Buffer | Kept, ending = ""): Promise<void> {
  if (Buffer.isBuffer(body)) {
    if (response.write(body)) response.write(ending);
    else await flush(response, ending);
    return;
  }
  try {
    for (let sent = 0; sent < body.length;) {
      const slice = await body.slice(sent);
      sent += slice.length;
      response.write(slice);
      await flush(response, sent === body.length ? ending : "");
    }
  } finally {
    body.release();
  }
}

/** Writes the text, and ends when the system has taken it and all before it. */
function flush(response: ServerResponse, text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    // Node does not call back for a write to a connection that is closed.
    const left = (): void => reject(new ReaderLeft());
    if (response.closed) left();
    response.once("close", left).write(text, (error) => {
      response.off("close", left);
      if (error) left();
      else resolve();
    });
  });
}

function onlyReads({ method, routeOptions }: FastifyRequest): boolean {
  return method === "GET" || method === "HEAD" || READS.test(routeOptions.url ?? "");
}

/** One route of one graph. */
function laneOf({ params, routeOptions }: FastifyRequest): string {
  const graph = typeof params === "object" && params !== null && "graph_id" in params ? params.graph_id : "";
  return `${String(graph)} ${routeOptions.url ?? ""}`;
}
