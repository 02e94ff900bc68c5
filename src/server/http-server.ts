/** What the API server and a worker's probes share: error bodies, the version header, logs, metrics and shutdown. */
import type { TypeBoxTypeProvider } from "@fastify/type-provider-typebox";
import Fastify, {
  type FastifyBaseLogger,
  type FastifyInstance,
  LogController,
  type RawReplyDefaultExpression,
  type RawRequestDefaultExpression,
  type RawServerDefault,
} from "fastify";
import { Histogram } from "prom-client";
import { badRequest, messageOf, quote } from "../../feed/errors.js";
import { API_HEADER, API_VERSION, MAX_BODY_BYTES } from "../client/protocol.js";
import { answerFailure, answerMalformedHttp, refuseUnknownRoute } from "./failures.js";
import type { Telemetry } from "./telemetry.js";
import { strictValidator } from "./validation.js";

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
const REQUEST_TIMEOUT_MS = 300_000;

export function baseApp({ log, metrics }: Telemetry): App {
  const loggerInstance: FastifyBaseLogger = log;
  const app = Fastify({
    loggerInstance,
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: answerFailure,
    clientErrorHandler: answerMalformedHttp,
  }).withTypeProvider<TypeBoxTypeProvider>();
  // Below Fastify, so that answers which skip its hooks carry the header too.
  app.server.prependListener("request", (_request, response) => response.setHeader(API_HEADER, API_VERSION));
  app.setValidatorCompiler(strictValidator);
  app.setSerializerCompiler(() => (body) => JSON.stringify(body));
  app.setErrorHandler(answerFailure);
  app.removeAllContentTypeParsers();
  app.addHook("onRequest", (request, reply, done) => {
    if (request.is404) refuseUnknownRoute(app, request, reply);
    done();
  });

  const latency = new Histogram({
    name: "graphfeed_http_request_duration_seconds",
    help: "Time to answer a request",
    labelNames: ["method", "route", "status"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
    registers: [metrics],
  });
  app.addHook("onResponse", (request, reply, done) => {
    const route = request.routeOptions.url;
    const { method } = request;
    const status = reply.statusCode;
    latency.observe(
      route === undefined ? { method: "other", route: "other", status } : { method, route, status },
      reply.elapsedTime / 1000,
    );
    // The query is left out: people put tokens there by mistake.
    const fields = { method, path: request.url.split("?")[0], status, ms: Math.round(reply.elapsedTime * 10) / 10 };
    request.log[route?.startsWith("/graphs") === false ? "debug" : "info"](fields, "request");
    done();
  });
  return app;
}

export async function listen(app: App, bind: string): Promise<Listening> {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d{1,5})$/.exec(bind) ?? [];
  const host = bracketed ?? plain;
  if (host === undefined || Number(port) > 65_535)
    throw badRequest(`an address to bind is host:port, such as 127.0.0.1:8080, not ${quote(bind)}`);
  await app.ready();
  const url = await app
    .listen({ host, port: Number(port), listenTextResolver: (address) => `listening on ${address}` })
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
