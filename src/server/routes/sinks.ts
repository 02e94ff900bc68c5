import { setMaxListeners } from "node:events";
import { CONNECTORS } from "../../../connectors/all-connectors.js";
import { Type } from "../../../connectors/typebox/typebox.js";
import { SINK_STATES, type SinkError, type SinkStatus } from "../../client/api.js";
import { splitId } from "../../client/protocol.js";
import { ConfiguredSink } from "../../worker/configured-sink.js";
import { LagHistory } from "../../worker/lag-history.js";
import { sinkStatus } from "../../worker/sink-status.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import { answers, closed, Failure, GraphParams, NullableText } from "../shapes.js";

const Trouble = Type.Union([
  Type.Object({
    code: Type.String(),
    reason: Type.Optional(Type.String()),
    remedy: Failure.properties.remedy,
    message: Type.String(),
    at: Type.Integer(),
  }),
  Type.Null(),
]);
const NullableNumber = Type.Union([Type.Number(), Type.Null()]);

const Sinks = Type.Object({
  sinks: Type.Array(
    Type.Object({
      name: Type.String(),
      source: Type.String(),
      branch: Type.String(),
      output: Type.Enum(CONNECTORS.map(({ name }) => name)),
      state: Type.Enum(SINK_STATES),
      worker: NullableText,
      phase: NullableText,
      commit_id: NullableText,
      head_commit_id: NullableText,
      lag_commits: NullableNumber,
      lag_seconds: NullableNumber,
      last_error: Trouble,
      status_error: Trouble,
      last_verification: Type.Optional(
        Type.Object({
          ok: Type.Boolean(),
          repaired: Type.Boolean(),
          commit: Type.String(),
          at: Type.Integer(),
          rows: Type.Integer(),
          missing: Type.Integer(),
          extra: Type.Integer(),
          different: Type.Integer(),
        }),
      ),
      lag_history: Type.Optional(
        Type.Immutable(
          Type.Array(Type.Object({ at: Type.Integer(), lag_commits: Type.Number(), lag_seconds: Type.Number() })),
        ),
      ),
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
  const histories = new Map<string, LagHistory>();
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const record = (sink: ConfiguredSink): void => {
    const history = new LagHistory();
    histories.set(sink.name, history);
    void history.record(sink, closing.signal);
  };
  const known = sinks.filter((sink) => !sink.isOfDatabase);
  /** The sinks of a database's table are known from the first request about it. */
  const sinksOf = (id: string): ConfiguredSink[] => {
    const [source, table] = splitId(id);
    for (const { deployment, name, config } of table === undefined ? [] : sinks.filter((sink) => sink.isOfDatabase)) {
      if (config.source !== source || config.type?.includes(table ?? "") === false) continue;
      const member = new ConfiguredSink(deployment, name, table);
      if (histories.has(member.name)) continue;
      known.push(member);
      record(member);
    }
    return known.filter(({ config }) => config.source === id);
  };
  app.addHook("onListen", (done) => {
    known.forEach(record);
    done();
  });
  app.addHook("preClose", (done) => {
    closing.abort();
    done();
  });
  const lag_history = Type.Optional(Type.Boolean({ description: "Each sink gains the last hour of its lag" }));
  app.get(
    "/sinks",
    {
      onRequest: (request, _reply, done) => {
        gate.callerOfSinks(request);
        done();
      },
      schema: {
        summary: "The status of the sinks whose branch the caller may read",
        params: GraphParams,
        querystring: Type.Object({ lag_history }, closed),
        response: answers(Sinks),
      },
    },
    async (request) => {
      const caller = gate.callerOfSinks(request);
      const shown = sinksOf(request.params.graph_id).filter(({ branch }) => caller.allows("read", branch));
      const statuses = await Promise.all(shown.map(look));
      return {
        sinks: statuses.map((one) => ({
          ...one,
          last_error: told(one.last_error),
          status_error: told(one.status_error),
          ...(request.query.lag_history === true && { lag_history: histories.get(one.name)?.upTo(one) }),
        })),
      };
    },
  );
}

/** An unforeseen error may name the source's files, which no answer shows. */
function told(error: SinkError | null): SinkError | null {
  return error?.code === "internal" ? { ...error, message: "graphfeed sink status has the cause" } : error;
}
