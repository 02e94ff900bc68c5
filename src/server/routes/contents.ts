import { Type } from "../../../connectors/typebox/typebox.js";
import type { CommitsPage } from "../../../feed/wire.js";
import type { SourceApi } from "../../api/source-api.js";
import type { CommitsRequest } from "../../client/api.js";
import { ARROW_STREAM, NDJSON } from "../../client/protocol.js";
import type { Sender } from "../answers/sender.js";
import { arrowFormatOf, rowStream } from "../arrow-answers.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import {
  answers,
  answersRecords,
  branch,
  closed,
  Commit,
  CommitParams,
  Commits,
  Failure,
  filters,
  GraphParams,
  id,
  nameList,
  NoQuery,
  paging,
  Snapshot,
  viewOptions,
} from "../shapes.js";

/** Of the pieces in which a whole history is sent. */
const PIECE_COMMITS = 500;

/** What a graph holds: its history, schema, counts and records. */
export function contentRoutes(app: App, gate: Gate, sender: Sender): void {
  const onRequest = gate.admitting();

  const listing = Type.Optional(Type.Enum(["history", "unpublished", "unattached"]));
  const until = Type.Optional(Type.String({ description: "The newest commit to list: its id, or at:<time>" }));
  app.get(
    "/commits",
    {
      onRequest,
      schema: {
        summary: "A branch's history, newest first",
        params: GraphParams,
        querystring: Type.Object({ branch, listing, until, type: filters.type, id, ...paging }, closed),
        response: answers(Commits),
      },
    },
    async (request, reply) => {
      const [graph, { query }] = [gate.graph(request), request];
      if (query.limit !== undefined || query.page_token !== undefined) return graph.commits(query);
      const first = await graph.commits({ ...query, limit: PIECE_COMMITS });
      if (first.next_page_token === undefined) return first;
      return sender.sendPieces(reply.type(JSON_TYPE), wholeHistory(graph, query, first));
    },
  );

  app.get(
    "/commits/:commit_id",
    {
      onRequest,
      schema: { summary: "One commit", params: CommitParams, querystring: NoQuery, response: answers(Commit) },
    },
    (request) => gate.graph(request).commit(request.params.commit_id),
  );

  const draft = { params: CommitParams, querystring: NoQuery };
  app.post(
    "/commits/:commit_id/publish",
    {
      onRequest: gate.admitting("commit_publish"),
      schema: { summary: "Publish a proposal", ...draft, response: answers(Commit) },
    },
    (request) => gate.writer(request).publishCommit(request.params.commit_id),
  );

  app.delete(
    "/commits/:commit_id",
    {
      onRequest: gate.admitting("commit_drop"),
      schema: {
        summary: "Drop a proposal or an unattached snapshot",
        ...draft,
        response: { 204: Type.Null(), default: Failure },
      },
    },
    async (request, reply) => {
      await gate.writer(request).dropCommit(request.params.commit_id);
      return reply.code(204).send(null);
    },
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

  app.post(
    "/export",
    {
      onRequest: gate.admitting("export"),
      schema: {
        summary: "Every record at a branch's head",
        params: GraphParams,
        querystring: NoQuery,
        body: Type.Object(
          { branch, type_names: Type.Optional(Type.Array(Type.String(), nameList)), ...viewOptions },
          closed,
        ),
        response: answersRecords("JSONL records, edges first"),
      },
    },
    async (request, reply) => {
      const [graph, { type_names: type, ...view }] = [gate.graph(request), request.body];
      const isArrow = arrowFormatOf(request) === ARROW_STREAM;
      const pieces = await (isArrow ? rowStream(graph.feed, { ...view, type }, false) : graph.export(request.body));
      return sender.sendPieces(reply.type(isArrow ? ARROW_STREAM : NDJSON), pieces);
    },
  );
}

/** The JSON of one page that holds every commit, without ever having them all in memory. */
async function* wholeHistory(graph: SourceApi, request: CommitsRequest, page: CommitsPage): AsyncGenerator<string> {
  const members = (): string => JSON.stringify(page.commits).slice(1, -1);
  yield `{"commits":[${members()}`;
  let unreadable_commits = page.unreadable_commits;
  while (page.next_page_token !== undefined) {
    page = await graph.commits({ ...request, limit: PIECE_COMMITS, page_token: page.next_page_token });
    if (page.unreadable_commits !== undefined) unreadable_commits = (unreadable_commits ?? 0) + page.unreadable_commits;
    if (page.commits.length > 0) yield `,${members()}`;
  }
  yield `],${JSON.stringify({ head_commit_id: page.head_commit_id, unreadable_commits }).slice(1)}`;
}
