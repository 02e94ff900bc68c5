import { GraphfeedError, hasCode, messageOf } from "../../feed/errors.js";
import { startPosition } from "../../feed/paging/position.js";
import { Filter } from "../../feed/view/filter.js";
import type { Hold } from "../graph/maintain/retention.js";
import { readCheckpoint } from "./checkpoint.js";
import type { ConfiguredSink } from "./configured-sink.js";

/** What a sink has not delivered. A checkpoint that cannot be read is an error, since a guess could cost the sink its place. */
export async function holdOf(sink: ConfiguredSink): Promise<Hold[]> {
  const { name, branch, config } = sink;
  const found = await sink.head().catch((error: unknown) => {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  });
  if (found === undefined) return [];
  const { source } = await sink.deployment.source(config.source);
  try {
    const stored = await sink.using((connected) => connected.peek());
    const { start = "snapshot" } = config;
    // A checkpoint that is lost, or on a volume that this machine lacks, looks like a sink that has not run.
    if (stored === undefined && (start === "snapshot" || start === "now"))
      throw new GraphfeedError("conflict", "it has no checkpoint. Run it once, or run cleanup where its state is");
    const commit =
      stored === undefined
        ? (await startPosition(source, await source.head(branch), new Filter({}), start)).commit.id
        : (await (await sink.head()).lagOf(readCheckpoint(stored)))?.commitId;
    return commit === undefined ? [] : [{ holder: `sink ${name}`, commit, branch }];
  } catch (error) {
    const code = error instanceof GraphfeedError ? error.code : "internal";
    throw new GraphfeedError(
      code,
      `nothing was removed, because the position of sink ${name} is not known: ${messageOf(error)}`,
    );
  }
}
