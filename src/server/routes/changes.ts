import { Type } from "../../../connectors/typebox/typebox.js";
import { badRequest } from "../../../feed/errors.js";
import type { Lines } from "../../../feed/paging/baseline.js";
import { blockJson } from "../../../feed/wire.js";
import type { Baseline } from "../../client/api.js";
import { ARROW_STREAM, NDJSON, TYPED_PAGE } from "../../client/protocol.js";
import type { Sender } from "../answers/sender.js";
import { arrowFormatOf, blockAnswer, maskingFormatOf, rowStream, snapshotAnswer } from "../arrow-answers.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import {
  answersChanges,
  answersRecords,
  branch,
  changeOptions,
  closed,
  CommitChanges,
  CommitParams,
  Diff,
  diffOptions,
  filters,
  GraphParams,
  maskOptions,
  paging,
  set,
  viewOptions,
} from "../shapes.js";

export function changeRoutes(app: App, gate: Gate, sender: Sender): void {
  app.get(
    "/commits/:commit_id/changes",
    {
      onRequest: gate.admitting(),
      schema: {
        summary: "One page of a commit's changes against its first parent",
        params: CommitParams,
        querystring: Type.Object({ ...changeOptions, ...paging, set }, closed),
        response: answersChanges(CommitChanges),
      },
    },
    async (request, reply) => {
      const [graph, { params, query }, format] = [gate.graph(request), request, arrowFormatOf(request)];
      if (format === undefined)
        return reply.type(JSON_TYPE).send(blockJson(await graph.commitChanges(params.commit_id, query)));
      const answer = await blockAnswer(format, graph.feed, query, (feed, asked) =>
        feed.commitChanges(params.commit_id, asked),
      );
      return reply.type(format).send(answer);
    },
  );

  const side = Type.String({ description: "A branch, a commit or at:<time>" });
  app.get(
    "/diff",
    {
      onRequest: gate.admitting(),
      schema: {
        summary: "One page of the net change between two points",
        params: GraphParams,
        querystring: Type.Object({ from: side, to: side, ...diffOptions }, closed),
        response: answersChanges(Diff),
      },
    },
    async (request, reply) => {
      const [graph, { query }, format] = [gate.graph(request), request, arrowFormatOf(request)];
      if (format === undefined || query.summary === true)
        return reply.type(JSON_TYPE).send(blockJson(await graph.diff(query)));
      return reply.type(format).send(await blockAnswer(format, graph.feed, query, (feed, asked) => feed.diff(asked)));
    },
  );

  app.post(
    "/changes/baseline",
    {
      onRequest: gate.admitting("export"),
      schema: {
        summary: "The head's records, and the cursor that continues from them",
        params: GraphParams,
        querystring: Type.Object({ ...viewOptions, set }, closed),
        body: Type.Object(
          {
            branch,
            cursor: Type.Optional(Type.String({ description: "The cursor that this baseline replaces" })),
            ...filters,
            ...viewOptions,
            ...maskOptions,
            ...paging,
          },
          closed,
        ),
        response: answersRecords('Export records, then {"baseline":{snapshot_commit_id, resume_cursor}}'),
      },
    },
    async (request, reply) => {
      const { query, body } = request;
      // Neither place may cancel what the other asks for.
      const lists = (["id", "where", "include", "exclude"] as const).map(
        (key) => [key, [...(query[key] ?? []), ...(body[key] ?? [])]] as const,
      );
      const [graph, asked] = [gate.graph(request), { ...query, ...body, ...Object.fromEntries(lists) }];
      const format = maskingFormatOf(request, body);
      if (format === TYPED_PAGE) return reply.type(format).send(await snapshotAnswer(graph.feed, asked));
      if ((body.limit ?? body.page_token) !== undefined)
        throw badRequest("a baseline has no pages, so it takes no limit and no page_token");
      if (format === ARROW_STREAM) {
        const rows = await rowStream(graph.feed, asked, true);
        return sender.sendPieces(reply.type(format), rows);
      }
      const baseline = await graph.baseline(asked);
      return sender.sendPieces(
        reply.type(NDJSON),
        Object.assign(withHandshake(baseline), { rest: baseline.records.rest }),
      );
    },
  );
}

async function* withHandshake(baseline: Baseline): Lines {
  yield* baseline.records;
  yield `${JSON.stringify({ baseline: baseline.handshake() })}\n`;
}
