import swagger from "@fastify/swagger";
import { Type } from "../../connectors/typebox/typebox.js";
import { MAIN } from "../../feed/wire.js";
import { API_VERSION, splitId } from "../client/protocol.js";
import type { Telemetry } from "../process/telemetry.js";
import type { ConfiguredSink } from "../worker/configured-sink.js";
import type { Access } from "./access.js";
import type { BacklogLimits } from "./answers/backlog.js";
import { Sender } from "./answers/sender.js";
import { Gate, type Graphs } from "./gate.js";
import { type App, baseApp, listen, type Listening } from "./http-server.js";
import { type InFlightLimits, limitInFlight } from "./in-flight.js";
import { branchRoutes } from "./routes/branches.js";
import { changeRoutes } from "./routes/changes.js";
import { consoleRoutes } from "./routes/console.js";
import { contentRoutes } from "./routes/contents.js";
import { feedRoutes } from "./routes/feed.js";
import { loadRoutes } from "./routes/loads.js";
import { operationRoutes } from "./routes/operations.js";
import { queryRoutes } from "./routes/queries.js";
import { schemaRoutes } from "./routes/schema.js";
import { sinkRoutes } from "./routes/sinks.js";
import { answers } from "./shapes.js";
import { Streams } from "./streams.js";
import { parseBody } from "./validation.js";

export interface ServerOptions {
  readonly graphs: Graphs;
  /** The ids of the sources that are behind other servers. Only the status of their sinks is served. */
  readonly remotes?: readonly string[];
  readonly access: Access;
  readonly telemetry: Telemetry;
  readonly bind: string;
  /** The present ones, which a reload changes. */
  readonly sinks?: () => readonly ConfiguredSink[];
  readonly limits?: Partial<BacklogLimits & InFlightLimits & { readonly readers: number; readonly stallMs: number }>;
}

export async function startServer(options: ServerOptions): Promise<Listening> {
  const { graphs, access, telemetry, bind, sinks = () => [], limits } = options;
  const app = baseApp(telemetry, limits?.stallMs);
  const sender = new Sender(app, telemetry.metrics, limits);
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "graphfeed", version: API_VERSION },
      components: { securitySchemes: { bearer: { type: "http", scheme: "bearer" } } },
      security: [{ bearer: [] }],
    },
  });
  app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_request: unknown, body: Buffer) =>
    Promise.resolve(body).then(parseBody),
  );

  operationRoutes(app, telemetry.metrics, async () => {
    for (const [id, graph] of graphs) {
      // One table of a database must not take the others out of service.
      if (splitId(id)[1] !== undefined) continue;
      try {
        await graph.source.head(MAIN);
      } catch (error) {
        telemetry.log.error({ err: error, graph: id }, "a graph cannot be read");
        return `the graph ${id} cannot be read`;
      }
    }
    return undefined;
  });
  app.get("/openapi.json", { schema: { summary: "This document", security: [] } }, () => app.swagger());
  consoleRoutes(app);

  const gate = new Gate(access, graphs, options.remotes);
  const streams = new Streams(sender, telemetry.metrics, limits?.readers);
  app.addHook("preClose", (done) => {
    streams.close();
    done();
  });
  graphListRoutes(app, gate, graphs, options.remotes ?? []);
  await app.register(
    (scope: App, _options, done) => {
      limitInFlight(scope, gate, telemetry.metrics, limits);
      for (const routes of [branchRoutes, changeRoutes, contentRoutes, loadRoutes, queryRoutes, schemaRoutes])
        routes(scope, gate, sender);
      feedRoutes(scope, gate, sender, streams);
      sinkRoutes(scope, gate, sinks);
      done();
    },
    { prefix: "/graphs/:graph_id" },
  );
  return listen(app, bind);
}

function graphListRoutes(app: App, gate: Gate, graphs: Graphs, remotes: readonly string[]): void {
  const Discovery = Type.Object({
    graphs: Type.Array(Type.Object({ graph_id: Type.String(), display_name: Type.String() })),
    remote_sources: Type.Optional(Type.Array(Type.String(), { description: "Of these, only /sinks is served" })),
  });
  app.get("/graphs/discovery", { schema: { summary: "The graphs' ids", response: answers(Discovery) } }, (request) => {
    gate.identify(request);
    return {
      graphs: [...graphs.keys()].sort().map((id) => ({ graph_id: id, display_name: id })),
      ...(remotes.length > 0 && { remote_sources: remotes.toSorted() }),
    };
  });
  const Listing = Type.Object({
    graphs: Type.Array(Type.Object({ graph_id: Type.String(), uri: Type.String() }, { additionalProperties: true })),
  });
  app.get(
    "/graphs",
    { schema: { summary: "The graphs and their places; needs graph_list", response: answers(Listing) } },
    (request) => {
      gate.demandOfServer(request, "graph_list");
      const listed = [...graphs].sort(([a], [b]) => (a < b ? -1 : 1));
      const status = { state: "ready", read_available: true, action: "none" };
      return {
        graphs: listed.map(([graph_id, graph]) => ({
          graph_id,
          uri: graph.uri,
          ...status,
          write_available: graph.writer !== undefined,
        })),
      };
    },
  );
}
