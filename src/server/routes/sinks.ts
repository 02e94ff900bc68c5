import { Type } from "typebox";
import { SINK_STATES, type SinkError, type SinkStatus } from "../../client/api.js";
import { OUTPUTS } from "../../config/config-shape.js";
import type { ConfiguredSink } from "../../worker/configured-sink.js";
import { sinkStatus } from "../../worker/sink-status.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import { answers, GraphParams, NoQuery, NullableText } from "../shapes.js";

const Trouble = Type.Union([
  Type.Object({ code: Type.String(), message: Type.String(), at: Type.Integer() }),
  Type.Null(),
]);
const NullableNumber = Type.Union([Type.Number(), Type.Null()]);

const Sinks = Type.Object({
  sinks: Type.Array(
    Type.Object({
      name: Type.String(),
      source: Type.String(),
      branch: Type.String(),
      output: Type.Enum(OUTPUTS),
      state: Type.Enum(SINK_STATES),
      worker: NullableText,
      phase: NullableText,
      commit_id: NullableText,
      head_commit_id: NullableText,
      lag_commits: NullableNumber,
      lag_seconds: NullableNumber,
      last_error: Trouble,
      status_error: Trouble,
    }),
  ),
});

export function sinkRoutes(app: App, gate: Gate, sinks: readonly ConfiguredSink[]): void {
  // Requests that overlap share one look, so that they cannot pile connections onto an output that is slow.
  const looking = new Map<ConfiguredSink, Promise<SinkStatus>>();
  const look = (sink: ConfiguredSink): Promise<SinkStatus> => {
    const status = looking.get(sink) ?? sinkStatus(sink, true).finally(() => looking.delete(sink));
    looking.set(sink, status);
    return status;
  };
  app.get(
    "/sinks",
    {
      onRequest: gate.admitting(),
      schema: {
        summary: "The status of the sinks whose branch the caller may read",
        params: GraphParams,
        querystring: NoQuery,
        response: answers(Sinks),
      },
    },
    async (request) => {
      const graph = gate.graph(request);
      const shown = sinks.filter(
        ({ config, branch }) => config.source === request.params.graph_id && graph.mayRead(branch),
      );
      const statuses = await Promise.all(shown.map(look));
      return {
        sinks: statuses.map((one) => ({
          ...one,
          last_error: told(one.last_error),
          status_error: told(one.status_error),
        })),
      };
    },
  );
}

/** An unforeseen error may name the source's files, which no answer shows. */
function told(error: SinkError | null): SinkError | null {
  return error?.code === "internal" ? { ...error, message: "graphfeed sink status has the cause" } : error;
}
