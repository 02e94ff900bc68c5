/**
 * Bounds the requests that hold a body. Each takes its room after its access check and before its body is read, and
 * keeps it until its answer is ready: a write goes on, with its body in memory, when its sender has left.
 */
import { finished, type Readable, Transform } from "node:stream";
import type { FastifyRequest } from "fastify";
import { Gauge, type Registry } from "prom-client";
import { badRequest } from "../../feed/errors.js";
import { Busy } from "./failures.js";
import type { App } from "./http-server.js";

export interface InFlightLimits {
  readonly writes: number;
  readonly bodyBytes: number;
  /** An upload that sends nothing for this long is refused. */
  readonly silenceMs: number;
}

const LIMITS: InFlightLimits = { writes: 2048, bodyBytes: 256 << 20, silenceMs: 30_000 };
/** This much of each body is not counted, so that large writes cannot shut small ones out. */
const FREE_BYTES = 64 << 10;
/** These are sent as POST and change nothing. They have room of their own, so that writes cannot starve them. */
const READS = /\/(query|read|export|changes\/baseline|schema\/plan)$/;

class Room {
  requests = 0;
  bytes = 0;

  constructor(
    readonly kind: "write" | "read",
    readonly limits: InFlightLimits,
  ) {}

  full(limit: string): Busy {
    return new Busy(`this server has its limit of ${limit} in flight; nothing was written, so try again`);
  }
}

class Place {
  body: Readable | undefined;
  private left = false;
  private bytes = 0;

  constructor(
    private readonly room: Room,
    declared: number,
  ) {
    if (room.requests >= room.limits.writes) throw room.full(`${room.limits.writes} ${room.kind}s`);
    const refusal = this.growTo(declared);
    if (refusal !== undefined) throw refusal;
    room.requests++;
  }

  /** Answers the refusal, if there is no room for a body of this size. */
  growTo(size: number): Busy | undefined {
    const { room } = this;
    const more = size - FREE_BYTES - this.bytes;
    if (more <= 0 || this.left) return undefined;
    if (room.bytes + more > room.limits.bodyBytes)
      return room.full(`${room.limits.bodyBytes >> 20} MiB of ${room.kind}s`);
    room.bytes += more;
    this.bytes += more;
    return undefined;
  }

  leave(): void {
    if (this.left) return;
    this.left = true;
    this.body?.destroy();
    this.room.requests--;
    this.room.bytes -= this.bytes;
  }
}

export function limitInFlight(app: App, metrics: Registry, given: Partial<InFlightLimits> = {}): void {
  const limits = { ...LIMITS, ...given };
  const [writes, reads] = [new Room("write", limits), new Room("read", limits)];
  const places = new WeakMap<FastifyRequest, Place>();
  new Gauge({
    name: "graphfeed_http_writes_in_flight",
    help: "Writes that are being received, wait for their turn or are being made",
    registers: [metrics],
    collect() {
      this.set(writes.requests);
    },
  });

  app.addHook("onRoute", (route) => {
    if (route.method !== "POST" && route.method !== "DELETE") return;
    const room = READS.test(route.url) ? reads : writes;
    route.preParsing = (request, _reply, payload, done) => {
      const declared = Number(request.headers["content-length"] ?? 0);
      // That is refused unread, and trying again would not help.
      if (declared > request.routeOptions.bodyLimit) {
        done(null, payload);
        return;
      }
      const place = new Place(room, declared);
      places.set(request, place);
      const hasBody = declared > 0 || request.headers["transfer-encoding"] !== undefined;
      if (hasBody) place.body = watched(payload, place, limits.silenceMs);
      done(null, place.body ?? payload);
    };
    // Every request gets here, since an upload that breaks off or falls silent is answered with an error.
    route.onSend = (request, _reply, payload, done) => {
      places.get(request)?.leave();
      done(null, payload);
    };
  });
}

/** A body that comes in chunks, with no length, takes its room as it comes. */
function watched(body: Readable, place: Place, silenceMs: number): Readable {
  let size = 0;
  const passed = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      silence.refresh();
      done(place.growTo((size += chunk.length)), chunk);
    },
  });
  const silence = setTimeout(
    () => passed.destroy(badRequest(`nothing of the request's body came for ${silenceMs / 1000} seconds`)),
    silenceMs,
  ).unref();
  // Whoever has refused the request no longer listens for errors, and must be able to drain the rest.
  passed.on("error", () => undefined);
  passed.once("close", () => {
    clearTimeout(silence);
    body.unpipe(passed).resume();
  });
  finished(body, (error) => {
    clearTimeout(silence);
    if (error) passed.destroy(badRequest("the request's body was cut off"));
  });
  return body.pipe(passed);
}
