import { Type } from "typebox";
import { NDJSON } from "../../client/protocol.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import {
  answers,
  answersLines,
  branch,
  closed,
  Commit,
  CommitParams,
  Commits,
  GraphParams,
  imageOptions,
  NoQuery,
  paging,
  Snapshot,
} from "../shapes.js";
import { byteStream } from "./changes.js";

/** What a graph holds: its history, schema, counts and records. */
export function contentRoutes(app: App, gate: Gate): void {
  const onRequest = gate.requiring("read");

  const listing = Type.Optional(Type.Enum(["history"]));
  app.get(
    "/commits",
    {
      onRequest,
      schema: {
        summary: "A branch's history, newest first",
        params: GraphParams,
        querystring: Type.Object({ branch, listing, ...paging }, closed),
        response: answers(Commits),
      },
    },
    (request) => gate.graph(request).commits(request.query),
  );

  app.get(
    "/commits/:commit_id",
    {
      onRequest,
      schema: { summary: "One commit", params: CommitParams, querystring: NoQuery, response: answers(Commit) },
    },
    (request) => gate.graph(request).commit(request.params.commit_id),
  );

  app.get(
    "/snapshot",
    {
      onRequest,
      schema: {
        summary: "The types at a branch's head, with their counts",
        params: GraphParams,
        querystring: Type.Object({ branch }, closed),
        response: answers(Snapshot),
      },
    },
    (request) => gate.graph(request).snapshot(request.query.branch),
  );

  const Schema = Type.Object({ schema_source: Type.String() });
  app.get(
    "/schema",
    {
      onRequest,
      schema: { summary: "The schema's text", params: GraphParams, querystring: NoQuery, response: answers(Schema) },
    },
    (request) => gate.graph(request).schema(),
  );

  app.post(
    "/export",
    {
      onRequest: gate.requiring("export"),
      schema: {
        summary: "Every record at a branch's head",
        params: GraphParams,
        querystring: NoQuery,
        body: Type.Object({ branch, type_names: Type.Optional(Type.Array(Type.String())), ...imageOptions }, closed),
        response: answersLines("JSONL records, edges first"),
      },
    },
    async (request, reply) => reply.type(NDJSON).send(byteStream(await gate.graph(request).export(request.body))),
  );
}
