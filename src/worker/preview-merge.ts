/** What a sink would get if a branch were merged into the one that it follows. */
import { stepsOf, type TypedBlock } from "../../feed/blocks.js";
import { count, type TypeCounts } from "../../feed/changes/counts.js";
import { compare } from "../../feed/changes/intervals.js";
import { opOf } from "../../feed/changes/net.js";
import { rangeChanges } from "../../feed/changes/range.js";
import { changeJsonOf } from "../../feed/encode/change-json.js";
import { badRequest } from "../../feed/errors.js";
import { readToken } from "../../feed/paging/token.js";
import { Filter } from "../../feed/view/filter.js";
import { ChangeView } from "../../feed/view/view.js";
import type { SinkPreview } from "../client/api.js";
import { checkedPlan } from "../graph/merge/merge.js";
import { PreviewSource } from "../graph/merge/preview-source.js";
import type { ConfiguredSink } from "./configured-sink.js";

const SAMPLE_CHANGES = 10;
const SAMPLE_CHARACTERS = 1 << 18;

export interface MergePreview extends Pick<TypedBlock, "schema"> {
  readonly targetCommitId: string;
  readonly sourceCommitId: string;
  readonly runs: AsyncIterable<TypedBlock["runs"][number]>;
}

export async function previewMerge(sink: ConfiguredSink, branch: string): Promise<MergePreview> {
  const { deployment, config, name } = sink;
  const graph =
    deployment.config.sources[config.source]?.store === undefined ? undefined : await deployment.source(config.source);
  if (graph?.writer === undefined)
    throw badRequest(
      `a merge can be previewed only for a sink whose source is a graph's store, and that of ${name} is not`,
    );
  const { store } = graph.writer;
  const plan = await checkedPlan(store, branch, sink.branch);

  // The sink's checkpoint knows which properties are still excluded under a new name.
  const { scope, positions } = await sink.subscribe(false);
  const stored = await sink
    .using((output) => output.peek())
    .catch(async () => (await deployment.board.report(name))?.checkpoint);
  const position = await positions.first(scope, `after:${plan.target.id}`, stored);
  const [filter, head] = [new Filter(scope), await graph.source.head(sink.branch)];
  const aliases = position.phase === "stream" ? readToken(position.cursor, "cursor", { head, filter }).aliases : [];

  const source = new PreviewSource(store, plan);
  const comparison = await compare(
    source,
    { from: plan.target, to: source.merged, aliases, references: [source.merged] },
    filter,
  );
  async function* runs(): MergePreview["runs"] {
    for await (const { interval, changes } of rangeChanges(source, comparison, filter)) {
      const view = new ChangeView(interval, filter);
      const run = { type: view.type, changes: view.show(changes) };
      yield sink.mask?.run(run) ?? run;
    }
  }
  const schema = comparison.schema.map(({ interval, steps }) => {
    const stepped = { type: new ChangeView(interval, filter).type, steps };
    return sink.mask?.steps(stepped) ?? stepped;
  });
  return { targetCommitId: plan.target.id, sourceCommitId: plan.source.id, schema, runs: runs() };
}

/** All of its changes counted, and the first few as JSON. */
export async function previewInBrief(sink: ConfiguredSink, branch: string): Promise<SinkPreview> {
  const preview = await previewMerge(sink, branch);
  const summary: TypeCounts[] = [];
  const sample: string[] = [];
  let characters = 0;
  for await (const { type, changes } of preview.runs) {
    for (const change of changes) {
      count(summary, type, opOf(change));
      if (sample.length === SAMPLE_CHANGES || characters >= SAMPLE_CHARACTERS) continue;
      const json = changeJsonOf(type).pack(change);
      sample.push(json);
      characters += json.length;
    }
  }
  return { summary, ...(preview.schema.length > 0 && { schema: stepsOf(preview) }), changes: sample };
}
