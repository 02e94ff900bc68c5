import type { FastifyReply, FastifyRequest } from "fastify";
import { Type } from "../../../connectors/typebox/typebox.js";
import { NDJSON } from "../../client/protocol.js";
import type { Sender } from "../answers/sender.js";
import { arrowFormatOf, feedAnswer, maskingFormatOf } from "../arrow-answers.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import { IdlePolls } from "../idle-polls.js";
import {
  answersChanges,
  branch,
  changeOptions,
  closed,
  Failure,
  Feed,
  GraphParams,
  maskOptions,
  paging,
  set,
} from "../shapes.js";
import { EVENT_STREAM, pageBytes, type Streams } from "../streams.js";

const { Optional } = Type;

const feedOptions = {
  branch,
  start: Optional(Type.String({ description: "now (the default), beginning, after:<commit id> or at:<time>" })),
  cursor: Optional(Type.String()),
  until: Optional(Type.String({ description: "The feed ends with this commit, or at:<time>" })),
  on_gap: Optional(Type.Enum(["fail", "coalesce"])),
  wait: Optional(Type.Number({ description: "Seconds, at most 60, to wait for a block" })),
  cursors: Optional(Type.Boolean({ description: "Each block has the cursor that follows it" })),
  types: Optional(Type.Boolean({ description: "Each block states the types of its images" })),
  ...changeOptions,
  ...paging,
  set,
};

export function feedRoutes(app: App, gate: Gate, sender: Sender, streams: Streams): void {
  const idle = new IdlePolls();
  function repeatIdle(request: FastifyRequest, reply: FastifyReply, done: () => void): void {
    const known = idle.get(request.url);
    if (known === undefined || arrowFormatOf(request) !== undefined || !gate.graph(request).mayRead(known.branch)) {
      done();
      return;
    }
    void idle.markNow(known).then((mark) => {
      if (mark === known.mark) return void reply.type(JSON_TYPE).send(known.body);
      idle.forget(request.url);
      done();
    });
  }

  app.get(
    "/changes",
    {
      onRequest: [gate.admitting(), repeatIdle],
      schema: {
        summary: "One page of a branch's feed",
        params: GraphParams,
        querystring: Type.Object({ ...feedOptions, ...maskOptions }, closed),
        response: answersChanges(Feed),
      },
    },
    async (request, reply) => {
      const [graph, { query }] = [gate.graph(request), request];
      const [signal, inTurn] = query.wait === undefined ? [] : [streams.admit(reply), sender.turnsOf(request)];
      const format = maskingFormatOf(request, query);
      if (format !== undefined)
        return reply.type(format).send(await feedAnswer(format, graph.feed, query, signal, inTurn));
      if (query.wait !== undefined)
        return reply.type(JSON_TYPE).send(pageBytes(await graph.poll(query, signal, inTurn)));
      const { page, head } = await graph.pollNow(query);
      const body = pageBytes(page);
      if (page.blocks.length === 0 && query.cursor !== undefined && query.until === undefined)
        idle.set(request.url, graph.source, head, body);
      return reply.type(JSON_TYPE).send(body);
    },
  );

  const heartbeat = Optional(Type.Number({ description: "Seconds of silence before an empty page. Default: 15" }));
  const page = Type.String({ contentMediaType: "application/json", contentSchema: Type.Union([Feed, Failure]) });
  const event = Type.Object({
    data: page,
    id: Optional(Type.String()),
    event: Optional(Type.Enum(["message", "error"])),
  });
  const content = { [EVENT_STREAM]: { schema: event }, [NDJSON]: { schema: Type.String() } };
  app.get(
    "/changes/stream",
    {
      onRequest: gate.admitting(),
      exposeHeadRoute: false,
      schema: {
        summary: "The feed's pages as they come. Last-Event-ID wins over the position in the query",
        params: GraphParams,
        querystring: Type.Object({ ...feedOptions, heartbeat }, closed),
        headers: Type.Object({ "Last-Event-ID": Optional(Type.String({ description: "A cursor" })) }),
        response: {
          200: { description: "A page in each event or line", content },
          204: Type.Null({ description: "Last-Event-ID is at `until`, so nothing is left" }),
          default: Failure,
        },
      },
    },
    async (request, reply) => {
      const cursor = request.headers["last-event-id"] ?? "";
      const query =
        cursor === "" ? request.query : { ...request.query, start: undefined, page_token: undefined, cursor };
      const signal = streams.admit(reply);
      const pages = gate.graph(request).stream(query, signal, sender.turnsOf(request));
      await streams.send(request, reply, pages, signal, query.until !== undefined);
    },
  );
}
