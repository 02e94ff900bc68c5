/**
 * Bounds the requests that hold a body. Each takes its room after its access check and before its body is read, and
 * keeps it until its answer is ready: a write goes on, with its body in memory, when its sender has left.
 */
import { finished, type Readable, Transform } from "node:stream";
import type { FastifyRequest } from "fastify";
import { Gauge, type Registry } from "prom-client";
import { badRequest } from "../../feed/errors.js";
import { AtLimit } from "./failures.js";
import type { Gate } from "./gate.js";
import type { App } from "./http-server.js";

export interface InFlightLimits {
  readonly writes: number;
  readonly bodyBytes: number;
}

const LIMITS: InFlightLimits = { writes: 2048, bodyBytes: 256 << 20 };
const SILENCE_MS = 30_000;
/** This much of each body is not counted, so that large writes cannot shut small ones out. */
const FREE_BYTES = 64 << 10;
/** These are sent as POST and change nothing. They have room of their own, so that writes cannot starve them. */
export const READS = /\/(query|read|export|changes\/baseline|schema\/plan)$/;

class Room {
  requests = 0;
  bytes = 0;

  constructor(
    readonly kind: "write" | "read",
    readonly limits: InFlightLimits,
  ) {}

  full(limit: string): AtLimit {
    return new AtLimit(
      `this server has reached its limit of ${limit} in flight; nothing was written, so try again`,
      "requests_in_flight",
    );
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
  growTo(size: number): AtLimit | undefined {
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

export function limitInFlight(app: App, gate: Gate, metrics: Registry, given: Partial<InFlightLimits> = {}): void {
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
    const onlyReads = READS.test(route.url);
    route.preParsing = (request, _reply, payload, done) => {
      const declared = Number(request.headers["content-length"] ?? 0);
      // That is refused unread, and trying again would not help.
      if (declared > request.routeOptions.bodyLimit) {
        done(null, payload);
        return;
      }
      // Some routes learn from the body what it needs. Whoever may only read must not keep writers out meanwhile.
      const place = new Place(onlyReads || !gate.mayWrite(request) ? reads : writes, declared);
      places.set(request, place);
      if (declared > 0) place.body = relayed(payload, refusingSilence());
      else if (request.headers["transfer-encoding"] !== undefined) place.body = relayed(payload, takingRoom(place));
      done(null, place.body ?? payload);
    };
  });
  // Every request gets here, since an upload that breaks off or falls silent is answered with an error.
  app.addHook("onSend", (request, _reply, payload, done) => {
    places.get(request)?.leave();
    done(null, payload);
  });
}

/** A body with a length has taken all its room already, so it must keep coming. */
function refusingSilence(): Transform {
  const silence = setTimeout(
    () => relay.destroy(badRequest(`nothing of the request's body came for ${SILENCE_MS / 1000} seconds`)),
    SILENCE_MS,
  ).unref();
  const relay = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      silence.refresh();
      done(null, chunk);
    },
  });
  return relay.once("close", () => clearTimeout(silence));
}

/** A body without a length takes its room as it comes. It may pause, since a slow program may be piping it. */
function takingRoom(place: Place): Transform {
  let size = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      done(place.growTo((size += chunk.length)), chunk);
    },
  });
}

function relayed(body: Readable, relay: Transform): Readable {
  // Whoever has refused the request no longer listens for errors, and must be able to drain the rest.
  relay.on("error", () => undefined);
  relay.once("close", () => body.unpipe(relay).resume());
  finished(body, (error) => {
    if (error) relay.destroy(badRequest("the request's body was cut off"));
  });
  return body.pipe(relay);
}
