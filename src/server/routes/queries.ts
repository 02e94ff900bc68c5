import type { FastifyRequest } from "fastify";
import { type Static, Type } from "../../../connectors/typebox/typebox.js";
import { badRequest, messageOf } from "../../../feed/errors.js";
import { JsonReader } from "../../../feed/values/json-reader.js";
import type { MutateRequest } from "../../client/api.js";
import { COMMIT_HEADER, readJsonText } from "../../client/protocol.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import {
  answers,
  branch,
  closed,
  Commit,
  GraphParams,
  NoQuery,
  NullableText,
  settings,
  succeededBy,
  written,
} from "../shapes.js";
import { parseBody } from "../validation.js";

const { Optional } = Type;
const Text = Type.String();
const Open = Type.Object({}, { additionalProperties: true });

const Body = Type.Object(
  {
    query: Optional(Type.String({ description: "Required, unless query_source is given" })),
    name: Optional(Text),
    query_source: Optional(Type.String({ description: "An earlier name for query" })),
    query_name: Optional(Type.String({ description: "An earlier name for name" })),
    params: Optional(Open),
    branch,
    snapshot: Optional(Text),
    settings,
  },
  closed,
);

const Precondition = Type.Object({ [COMMIT_HEADER]: Type.String({ description: "The commit that must be the head" }) });

const Written = Type.Object({
  branch: Text,
  query_name: Text,
  affected_nodes: Type.Integer(),
  affected_edges: Type.Integer(),
  actor_id: NullableText,
  commit: Type.Union([Commit, Type.Null()]),
  outcome: Optional(Open),
});

const Read = written(
  Type.Object({
    query_name: Text,
    target: Type.Object({ branch: Type.Null(), snapshot: Type.Null() }),
    row_count: Type.Integer(),
    columns: Type.Array(Text),
    rows: Type.Array(Open),
    page: Optional(Open),
  }),
);

export function queryRoutes(outer: App, gate: Gate): void {
  outer.register((app: App, _options, done) => {
    // The parameters are kept as text too, because parsing rounds their 64-bit integers.
    const bodies = new WeakMap<object, Buffer>();
    app.removeContentTypeParser("application/json");
    app.addContentTypeParser("application/json", { parseAs: "buffer" }, (request: FastifyRequest, body: Buffer) => {
      bodies.set(request, body);
      return Promise.resolve(body).then(parseBody);
    });
    const requestOf = (
      request: { body: Static<typeof Body>; headers: FastifyRequest["headers"] },
      conditional: boolean,
    ): MutateRequest => {
      const {
        query_source,
        query_name,
        query = query_source,
        name = query_name,
        params,
        branch,
        snapshot,
      } = request.body;
      if (query === undefined) throw badRequest("in the body, query is required");
      if (snapshot !== undefined) throw badRequest("snapshot is for read queries, which graphfeed does not run");
      const if_commit = request.headers[COMMIT_HEADER.toLowerCase()]?.toString();
      if (conditional !== (if_commit !== undefined))
        throw badRequest(`${COMMIT_HEADER} is required on /mutate/if-graph-commit, and is not allowed on other routes`);
      if (if_commit !== undefined && !/^\w+$/.test(if_commit))
        throw badRequest(`${COMMIT_HEADER} must be one commit id, without quotes`);
      return { query, name, branch, if_commit, params: params && paramsText(bodies.get(request)) };
    };
    const common = { params: GraphParams, querystring: NoQuery, body: Body };

    for (const path of ["/query", "/read"]) {
      const schema = {
        summary: "Run a GQ statement that reads",
        deprecated: path === "/read",
        ...common,
        response: answers(Read),
      };
      app.post(path, { onRequest: gate.admitting(), schema }, async (request, reply) => {
        if (schema.deprecated) reply.headers(succeededBy("query"));
        return reply.type(JSON_TYPE).send(readJsonText(await gate.graph(request).query(requestOf(request, false))));
      });
    }
    for (const path of ["/mutate", "/mutate/if-graph-commit", "/change"]) {
      const schema = {
        summary: "Run a GQ mutation, or a statement that writes",
        deprecated: path === "/change",
        ...(path.endsWith("commit") && { headers: Precondition }),
        ...common,
        response: answers(Written),
      };
      app.post(path, { onRequest: gate.admitting(), schema }, (request, reply) => {
        if (schema.deprecated) reply.headers(succeededBy("mutate"));
        return gate.writer(request).mutate(requestOf(request, path.endsWith("commit")));
      });
    }
    done();
  });
}

function paramsText(body: Buffer | undefined): string | undefined {
  const reader = new JsonReader(body?.toString().replace(/^\uFEFF/, "") ?? "{}");
  let text: string | undefined;
  try {
    reader.members((key) => {
      const raw = reader.raw();
      if (key === "params") text = raw;
    });
  } catch (error) {
    throw badRequest(`the body is not valid JSON: ${messageOf(error)}`);
  }
  return text;
}
