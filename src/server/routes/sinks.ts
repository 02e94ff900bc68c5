import { getSystemErrorMap } from "node:util";
import { CONNECTORS } from "../../../connectors/all-connectors.js";
import { Type } from "../../../connectors/typebox/typebox.js";
import { blockOpening } from "../../../feed/wire.js";
import { SINK_STATES, type SinkError, type SinkStatus } from "../../client/api.js";
import { demand } from "../../policy/caller.js";
import { type ConfiguredSink, noSuchSink } from "../../worker/configured-sink.js";
import { previewInBrief } from "../../worker/preview-merge.js";
import { sinkStatus } from "../../worker/sink-status.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import { ShownSinks } from "../shown-sinks.js";
import { answers, closed, Failure, GraphParams, NullableText, SinkPreview } from "../shapes.js";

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
      destination: Type.Optional(Type.String()),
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

export function sinkRoutes(app: App, gate: Gate, configured: () => readonly ConfiguredSink[]): void {
  // Requests that overlap share one look, so that they cannot pile connections onto an output that is slow.
  const looking = new Map<ConfiguredSink, Promise<SinkStatus>>();
  const look = (sink: ConfiguredSink): Promise<SinkStatus> => {
    const status = looking.get(sink) ?? sinkStatus(sink, true).finally(() => looking.delete(sink));
    looking.set(sink, status);
    return status;
  };
  const sinks = new ShownSinks(configured);
  app.addHook("onListen", (done) => {
    sinks.start();
    done();
  });
  app.addHook("preClose", (done) => {
    sinks.close();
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
      const shown = sinks.of(request.params.graph_id).filter(({ sink }) => caller.allows("read", sink.branch));
      const statuses = shown.map(async ({ sink, history }) => {
        const status = await look(sink);
        return {
          ...status,
          last_error: told(status.last_error),
          status_error: told(status.status_error),
          ...(request.query.lag_history === true && { lag_history: history.upTo(status) }),
        };
      });
      return { sinks: await Promise.all(statuses) };
    },
  );

  const merge = Type.String({ description: "The branch that would be merged into the sink's own" });
  app.get(
    "/sinks/preview",
    {
      onRequest: gate.admitting(),
      schema: {
        summary: "What a merge would send one sink: counts by type, and the first changes. It writes nothing",
        params: GraphParams,
        querystring: Type.Object({ sink: Type.String(), merge }, closed),
        response: answers(SinkPreview),
      },
    },
    async (request, reply) => {
      const [caller, { query }] = [gate.callerOfSinks(request), request];
      const shown = sinks.of(request.params.graph_id).filter(({ sink }) => caller.allows("read", sink.branch));
      const named = shown.find(({ sink }) => sink.name === query.sink);
      if (named === undefined)
        throw noSuchSink(
          query.sink,
          shown.map(({ sink }) => sink.name),
        );
      demand(caller, "read", query.merge);
      const { changes, ...counts } = await previewInBrief(named.sink, query.merge);
      // A masked value beside its plain one is a pair that the mask's secret was meant to keep from readers.
      const sample = named.sink.mask === undefined || caller.allows("export", named.sink.branch) ? changes : [];
      return reply.type(JSON_TYPE).send(`${blockOpening(counts)}${sample.join(",")}]}`);
    },
  );
}

/** An unforeseen error may name the source's files, which no answer shows. So only its reason is put into words. */
function told(error: SinkError | null): SinkError | null {
  if (error?.code !== "internal") return error;
  const { reason } = error;
  const meaning = [...getSystemErrorMap().values()].find(([name]) => name === reason)?.[1];
  let cause = reason?.replaceAll("_", " ") ?? "an unexpected error";
  if (meaning !== undefined) cause = `the operating system refused a call: ${meaning} (${cause})`;
  return { ...error, message: `${cause}. For the whole message, run: graphfeed sink status --config <file>` };
}
