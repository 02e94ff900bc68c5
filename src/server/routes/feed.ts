import { Type } from "typebox";
import { NDJSON } from "../../client/protocol.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import { answers, branch, changeOptions, closed, Failure, Feed, GraphParams, paging, set } from "../shapes.js";
import { EVENT_STREAM, pageBytes, type Streams } from "../streams.js";

const { Optional } = Type;

const feedOptions = {
  branch,
  start: Optional(Type.String({ description: "now (the default), beginning or after:<commit id>" })),
  cursor: Optional(Type.String()),
  until: Optional(Type.String({ description: "The feed ends with this commit" })),
  on_gap: Optional(Type.Enum(["fail", "coalesce"])),
  wait: Optional(Type.Number({ description: "Seconds, at most 60, to wait for a block" })),
  cursors: Optional(Type.Boolean({ description: "Each block has the cursor that follows it" })),
  types: Optional(Type.Boolean({ description: "Each block states the types of its images" })),
  ...changeOptions,
  ...paging,
  set,
};

export function feedRoutes(app: App, gate: Gate, streams: Streams): void {
  app.get(
    "/changes",
    {
      onRequest: gate.admitting(),
      schema: {
        summary: "One page of a branch's feed",
        params: GraphParams,
        querystring: Type.Object(feedOptions, closed),
        response: answers(Type.Unsafe<Buffer>(Feed)),
      },
    },
    async (request, reply) => {
      const signal = request.query.wait === undefined ? undefined : streams.admit(reply);
      return reply.type(JSON_TYPE).send(pageBytes(await gate.graph(request).poll(request.query, signal)));
    },
  );

  const heartbeat = Optional(Type.Number({ description: "Seconds of silence before an empty page. Default: 15" }));
  const text = { schema: Type.String() };
  app.get(
    "/changes/stream",
    {
      onRequest: gate.admitting(),
      exposeHeadRoute: false,
      schema: {
        summary: "The feed's pages as they come. Last-Event-ID wins over the position in the query",
        params: GraphParams,
        querystring: Type.Object({ ...feedOptions, heartbeat }, closed),
        response: {
          200: { description: "A page in each event or line", content: { [EVENT_STREAM]: text, [NDJSON]: text } },
          default: Failure,
        },
      },
    },
    async (request, reply) => {
      const cursor = String(request.headers["last-event-id"] ?? "");
      const query =
        cursor === "" ? request.query : { ...request.query, start: undefined, page_token: undefined, cursor };
      const signal = streams.admit(reply);
      await streams.send(request, reply, gate.graph(request).stream(query, signal), signal, query.until !== undefined);
    },
  );
}
