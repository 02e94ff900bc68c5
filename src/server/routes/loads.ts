import { Type } from "../../../connectors/typebox/typebox.js";
import { MAX_LOAD_BYTES, NDJSON } from "../../client/protocol.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import { answers, closed, GraphParams, Loaded, loadOptions, NoQuery, succeededBy } from "../shapes.js";

export function loadRoutes(app: App, gate: Gate): void {
  const common = { onRequest: gate.admitting("change"), bodyLimit: MAX_LOAD_BYTES };

  for (const path of ["/load", "/ingest"]) {
    const deprecated = path === "/ingest";
    const schema = {
      summary: "Load JSONL that is wrapped in JSON, as one commit",
      deprecated,
      params: GraphParams,
      querystring: NoQuery,
      body: Type.Object({ data: Type.String(), ...loadOptions }, closed),
      response: answers(Loaded),
    };
    app.post(path, { ...common, schema }, async (request, reply) => {
      if (deprecated) reply.headers(succeededBy("load"));
      const graph = gate.graph(request);
      return { uri: graph.uri, ...(await gate.writer(request).loadLenient(request.body.data, request.body)) };
    });
  }

  app.register((scope: App, _options, done) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser(NDJSON, { parseAs: "buffer" }, (_request, body, parsed) => parsed(null, body));
    const schema = {
      summary: "Load JSONL, as one commit",
      params: GraphParams,
      querystring: Type.Object(loadOptions, closed),
      body: { content: { [NDJSON]: { schema: Type.String({ description: "One record a line" }) } } },
      response: answers(Loaded),
    };
    scope.post("/load/ndjson", { ...common, schema }, (request) =>
      gate.writer(request).load(Buffer.isBuffer(request.body) ? [request.body] : [], request.query),
    );
    done();
  });
}
