/** Every way that a request can fail, answered with the one error body. */
import type { Socket } from "node:net";
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { typedIfTransient } from "../../connectors/objects/transient.js";
import { badRequest, GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import { API_HEADER, API_VERSION, bodyTooLarge, errorBody, NDJSON, statusOf } from "../client/protocol.js";

/** A refusal at one of the server's limits, which is no failure of its own. */
export class AtLimit extends GraphfeedError {
  constructor(message: string, reason: string, options?: ErrorOptions) {
    super("service_unavailable", message, { reason, remedy: { action: "retry" } }, options);
  }
}

export const JSON_TYPE = "application/json; charset=utf-8";

/** Of silence. A sender that keeps on is ended by the time limit of every request. */
const LINGER_MS = 5000;

const MALFORMED: Readonly<Record<string, string>> = {
  HPE_HEADER_OVERFLOW: "the request's URL and headers are too long",
  ERR_HTTP_REQUEST_TIMEOUT: "the request took too long to arrive",
};

export function answerFailure(cause: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const error = asGraphfeedError(cause, request);
  const status = statusOf(error.code);
  if (error instanceof AtLimit) request.log.warn({ err: error.cause }, error.message);
  else if (status >= 500 || error.code === "change_feed_gap") request.log.error({ err: cause }, "request failed");
  if (error.code === "unauthorized") reply.header("WWW-Authenticate", "Bearer");
  if (error.code === "service_unavailable") reply.header("Retry-After", "1");
  const body = Buffer.from(JSON.stringify(errorBody(error)));
  reply.code(status).type(JSON_TYPE);
  if (!isStillSending(request.raw)) reply.send(body);
  else reply.header("Content-Length", body.length).send(Readable.from(lingering(body, request.raw)));
}

function isStillSending({ complete, headers }: IncomingMessage): boolean {
  return !complete && (Number(headers["content-length"]) > 0 || headers["transfer-encoding"] !== undefined);
}

/** Closing on a client that is still sending resets the connection, and it sees a broken pipe in place of the answer. */
async function* lingering(answer: Buffer, request: IncomingMessage): AsyncGenerator<Buffer> {
  yield answer;
  const silent = new AbortController();
  const silence = setTimeout(() => silent.abort(), LINGER_MS).unref();
  request.on("data", () => silence.refresh());
  await finished(request.resume(), { signal: silent.signal }).catch(() => undefined);
  clearTimeout(silence);
}

export function refuseUnknownRoute(app: FastifyInstance, request: FastifyRequest, reply: FastifyReply): never {
  const url = request.url.split("?")[0] ?? "";
  const allowed = (["GET", "HEAD", "POST", "DELETE"] as const).filter((method) =>
    Boolean(app.findRoute({ method, url })),
  );
  if (allowed.length === 0)
    throw new GraphfeedError("not_found", `there is no route ${quote(url)}; /openapi.json lists them`);
  reply.header("Allow", allowed.join(", "));
  throw new GraphfeedError("method_not_allowed", `${quote(url)} takes ${allowed.join(", ")}, not ${request.method}`);
}

/** For bytes that never became a request. `last` is the answer to the socket's latest request. */
export function answerMalformedHttp(cause: Error & { code: string }, socket: Socket, last?: ServerResponse): void {
  if (!socket.writable || cause.code === "ECONNRESET") return void socket.destroy();
  // They follow a whole request, as when a Content-Length is too small. A refusal would pass for its answer, and it may write.
  if (last?.req.complete === true && !last.headersSent) {
    last.shouldKeepAlive = false;
    return;
  }
  const message = MALFORMED[cause.code] ?? "the request is not valid HTTP";
  const body = JSON.stringify(errorBody(badRequest(message)));
  const headers = [
    `${API_HEADER}: ${API_VERSION}`,
    `Content-Type: ${JSON_TYPE}`,
    `Content-Length: ${body.length}`,
    "Connection: close",
  ];
  socket.end(`HTTP/1.1 400 ${STATUS_CODES[400] ?? ""}\r\n${headers.join("\r\n")}\r\n\r\n${body}`, () =>
    socket.destroy(),
  );
}

export function asGraphfeedError(thrown: unknown, request: FastifyRequest): GraphfeedError {
  const error = typedIfTransient(thrown);
  if (error instanceof GraphfeedError) return error;
  const status = error instanceof Error && "statusCode" in error ? Number(error.statusCode) : 500;
  if (status === 413) {
    const { bodyLimit } = request.routeOptions;
    return bodyTooLarge(bodyLimit, Number(request.headers["content-length"] ?? bodyLimit + 1));
  }
  if (status === 415) {
    const wanted = request.routeOptions.url?.endsWith("/ndjson") === true ? NDJSON : "application/json";
    return new GraphfeedError("unsupported_media_type", `send the body with Content-Type: ${wanted}`);
  }
  // The router's message repeats the whole URL, query included.
  if (request.routeOptions.url === undefined && status < 500)
    return badRequest("the URL's path is too long, or has a % that starts no valid escape");
  if (status < 500) return badRequest(messageOf(error));
  // The cause may name files, which no answer shows.
  return new GraphfeedError("internal", `the server failed; its log has the cause under request ${request.id}`);
}
