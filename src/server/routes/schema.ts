import { Type } from "../../../connectors/typebox/typebox.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import { answers, branch, closed, Commit, GraphParams, NoQuery } from "../shapes.js";

const Request = Type.Object(
  { schema_source: Type.String(), allow_data_loss: Type.Optional(Type.Boolean()), branch },
  closed,
);
const plan = {
  supported: Type.Boolean(),
  steps: Type.Immutable(Type.Array(Type.Object({ kind: Type.String() }, { additionalProperties: true }))),
};
const Applied = Type.Object({
  ...plan,
  uri: Type.String(),
  applied: Type.Boolean(),
  step_count: Type.Integer(),
  graph_manifest_version: Type.Integer(),
  commit: Type.Union([Commit, Type.Null()]),
});

export function schemaRoutes(app: App, gate: Gate): void {
  app.get(
    "/schema",
    {
      onRequest: gate.admitting(),
      schema: {
        summary: "The schema's text",
        params: GraphParams,
        querystring: Type.Object({ branch }, closed),
        response: answers(Type.Object({ schema_source: Type.String() })),
      },
    },
    (request) => gate.graph(request).schema(request.query.branch),
  );

  const change = { params: GraphParams, querystring: NoQuery, body: Request };
  app.post(
    "/schema/plan",
    {
      onRequest: gate.admitting(),
      schema: { summary: "The steps to another schema", ...change, response: answers(Type.Object(plan)) },
    },
    (request) => gate.writer(request).planSchema(request.body),
  );
  app.post(
    "/schema/apply",
    {
      onRequest: gate.admitting("schema_apply"),
      schema: { summary: "Change a branch's schema, as one commit", ...change, response: answers(Applied) },
    },
    (request) => gate.writer(request).applySchema(request.body),
  );
}
