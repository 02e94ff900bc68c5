import { Type } from "../../../connectors/typebox/typebox.js";
import type { Lines } from "../../../feed/paging/baseline.js";
import { blockJson } from "../../../feed/wire.js";
import type { Baseline } from "../../client/api.js";
import { NDJSON } from "../../client/protocol.js";
import type { Sender } from "../answers/sender.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import {
  answers,
  answersLines,
  branch,
  changeOptions,
  closed,
  CommitChanges,
  CommitParams,
  Diff,
  diffOptions,
  filters,
  GraphParams,
  imageOptions,
  paging,
  set,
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
        response: answers(CommitChanges),
      },
    },
    async (request, reply) => {
      const page = await gate.graph(request).commitChanges(request.params.commit_id, request.query);
      return reply.type(JSON_TYPE).send(blockJson(page));
    },
  );

  const side = Type.String({ description: "A branch or a commit" });
  app.get(
    "/diff",
    {
      onRequest: gate.admitting(),
      schema: {
        summary: "One page of the net change between two points",
        params: GraphParams,
        querystring: Type.Object({ from: side, to: side, ...diffOptions }, closed),
        response: answers(Diff),
      },
    },
    async (request, reply) => reply.type(JSON_TYPE).send(blockJson(await gate.graph(request).diff(request.query))),
  );

  app.post(
    "/changes/baseline",
    {
      onRequest: gate.admitting("export"),
      schema: {
        summary: "The head's records, and the cursor that continues from them",
        params: GraphParams,
        querystring: Type.Object({ ...imageOptions, set }, closed),
        body: Type.Object(
          {
            branch,
            cursor: Type.Optional(Type.String({ description: "The cursor that this baseline replaces" })),
            ...filters,
            ...imageOptions,
          },
          closed,
        ),
        response: answersLines('Export records, then {"baseline":{snapshot_commit_id, resume_cursor}}'),
      },
    },
    async (request, reply) => {
      const { query, body } = request;
      // Neither place may cancel what the other hides.
      const exclude = [...(query.exclude ?? []), ...(body.exclude ?? [])];
      const baseline = await gate.graph(request).baseline({ ...query, ...body, exclude });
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
