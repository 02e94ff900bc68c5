/** Every way that a request can fail, answered with the one error body. */
import type { Socket } from "node:net";
import { STATUS_CODES } from "node:http";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { badRequest, GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import { API_HEADER, API_VERSION, bodyTooLarge, errorBody, NDJSON, statusOf } from "../client/protocol.js";

export const JSON_TYPE = "application/json; charset=utf-8";

export function answerFailure(cause: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const error = asGraphfeedError(cause, request);
  const status = statusOf(error.code);
  if (status >= 500 || error.code === "change_feed_gap") request.log.error({ err: cause }, "request failed");
  if (error.code === "unauthorized") reply.header("WWW-Authenticate", "Bearer");
  if (error.code === "service_unavailable") reply.header("Retry-After", "1");
  reply
    .code(status)
    .type(JSON_TYPE)
    .send(JSON.stringify(errorBody(error)));
}

export function refuseUnknownRoute(app: FastifyInstance, request: FastifyRequest, reply: FastifyReply): never {
  const url = request.url.split("?")[0] ?? "";
  const allowed = (["GET", "HEAD", "POST"] as const).filter((method) => Boolean(app.findRoute({ method, url })));
  if (allowed.length === 0)
    throw new GraphfeedError("not_found", `there is no route ${quote(url)}; /openapi.json lists them`);
  reply.header("Allow", allowed.join(", "));
  throw new GraphfeedError("method_not_allowed", `${quote(url)} takes ${allowed.join(", ")}, not ${request.method}`);
}

/** For bytes that never became a request. */
export function answerMalformedHttp(cause: Error & { code: string }, socket: Socket): void {
  if (!socket.writable || cause.code === "ECONNRESET") return void socket.destroy();
  const message =
    cause.code === "HPE_HEADER_OVERFLOW"
      ? "the request's URL and headers are too long"
      : "the request is not valid HTTP";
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

function asGraphfeedError(error: unknown, request: FastifyRequest): GraphfeedError {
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
  if (status < 500) return badRequest(messageOf(error));
  // The cause may name files, which no answer shows.
  return new GraphfeedError("internal", `the server failed; its log has the cause under request ${request.id}`);
}
