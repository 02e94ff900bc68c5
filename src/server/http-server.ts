/** What the API server and a worker's probes share: error bodies, the version header, logs, metrics and shutdown. */
import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { TypeBoxTypeProvider } from "@fastify/type-provider-typebox";
import { Histogram, type Registry } from "prom-client";
import { badRequest, messageOf, quote } from "../../feed/errors.js";
import { API_HEADER, API_VERSION, MAX_BODY_BYTES } from "../client/protocol.js";
import type { Telemetry } from "../process/telemetry.js";
import { answerInOrder } from "./answers/pipelining.js";
import { cutStalledReaders } from "./answers/stalls.js";
import { answerFailure, answerMalformedHttp, refuseUnknownRoute } from "./failures.js";
import { strictValidator } from "./validation.js";
import Fastify, {
  type FastifyBaseLogger,
  type FastifyInstance,
  LogController,
  type RawReplyDefaultExpression,
  type RawRequestDefaultExpression,
  type RawServerDefault,
} from "fastify";

export type App = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  TypeBoxTypeProvider
>;

export interface Listening {
  /** As `host:port`. */
  readonly address: string;
  /** Stops taking connections, and waits a while for the requests in flight. */
  close(): Promise<void>;
}

const DRAIN_MS = 25_000;
/** After a restart every stream connects at once. */
const BACKLOG = 4096;
const REQUEST_TIMEOUT_MS = 300_000;

export function baseApp({ log, metrics }: Telemetry, stallMs?: number): App {
  const loggerInstance: FastifyBaseLogger = log;
  const unanswered = new WeakMap<Socket, ServerResponse>();
  const app = Fastify({
    loggerInstance,
    // Requests are logged by `observe`.
    logController: new LogController({ disableRequestLogging: true }),
    // Node would refuse a missing Host itself, without the version header or an error body.
    http: { requireHostHeader: false },
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: answerFailure,
    clientErrorHandler: (cause, socket) => answerMalformedHttp(cause, socket, unanswered.get(socket)),
  }).withTypeProvider<TypeBoxTypeProvider>();
  // Below Fastify, so that answers which skip its hooks carry the header too.
  app.server.prependListener("request", ({ socket }, response) => {
    response.setHeader(API_HEADER, API_VERSION);
    unanswered.set(socket, response);
    // An idle connection must not keep its last request in memory.
    response.once("close", () => unanswered.get(socket) === response && unanswered.delete(socket));
  });
  // An unknown Expect may be ignored, which spares the bare 417 that Node would send.
  app.server.on("checkExpectation", (request, response) => app.server.emit("request", request, response));
  app.setValidatorCompiler(strictValidator);
  app.setSerializerCompiler(() => (body) => JSON.stringify(body));
  app.setErrorHandler(answerFailure);
  app.removeAllContentTypeParsers();
  cutStalledReaders(app.server, metrics, stallMs);
  answerInOrder(app);
  observe(app, metrics);
  app.addHook("onRequest", (request, reply, done) => {
    if (request.raw.httpVersion === "1.1" && request.headers.host === undefined)
      throw badRequest("the request has no Host header");
    if (request.is404) refuseUnknownRoute(app, request, reply);
    done();
  });
  return app;
}

/** One log line and one measurement for each request. Fastify's `onResponse` misses those that are cut off. */
function observe(app: App, metrics: Registry): void {
  const latency = new Histogram({
    name: "graphfeed_http_request_duration_seconds",
    help: "Time to answer a request",
    labelNames: ["method", "route", "status"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
    registers: [metrics],
  });
  app.addHook("onRequest", (request, reply, done) => {
    const began = performance.now();
    reply.raw.once("close", () => {
      const ms = performance.now() - began;
      const route = request.routeOptions.url;
      const { method } = request;
      const status = reply.raw.writableEnded || reply.statusCode >= 400 ? reply.statusCode : "cut_off";
      // Time spent waiting for a commit is no latency, so it gets a series of its own.
      const waits = route?.endsWith("/changes") === true && /[?&]wait=/.test(request.url) ? "?wait" : "";
      latency.observe(
        route === undefined ? { method: "other", route: "other", status } : { method, route: route + waits, status },
        ms / 1000,
      );
      // The query is left out: people put tokens there by mistake.
      const fields = { method, path: request.url.split("?")[0], status, ms: Math.round(ms * 10) / 10 };
      request.log[route?.startsWith("/graphs") === false ? "debug" : "info"](fields, "request");
    });
    done();
  });
}

export async function listen(app: App, bind: string): Promise<Listening> {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d{1,5})$/.exec(bind) ?? [];
  const host = bracketed ?? plain;
  if (host === undefined || Number(port) > 65_535)
    throw badRequest(`an address to bind is host:port, such as 127.0.0.1:8080, not ${quote(bind)}`);
  await app.ready();
  const url = await app
    .listen({ host, port: Number(port), backlog: BACKLOG, listenTextResolver: (address) => `listening on ${address}` })
    .catch((error: unknown) => {
      throw badRequest(`cannot listen on ${bind} (${messageOf(error)}); choose another address with --bind`);
    });

  return {
    address: bind.replace(/\d+$/, url.slice(url.lastIndexOf(":") + 1)),
    close: async () => {
      // A connection that finishes its request stays open for the next one, and would hold the server up.
      const sweep = setInterval(() => app.server.closeIdleConnections(), 50);
      const deadline = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS);
      await app.close();
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}
