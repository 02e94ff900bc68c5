/** Holds a stored checkpoint against a sink's configuration, for the commands that do not run the sink. */
import { badRequest, GraphfeedError } from "../../feed/errors.js";
import { namedCommit } from "../../feed/paging/position.js";
import { MAIN } from "../../feed/wire.js";
import type { Checkpoint } from "./checkpoint.js";
import { requireResumable, type Subscription } from "./deliveries.js";
import { lagOf } from "./lag.js";

/** Refuses a checkpoint that a worker would reject, and names the commands that get the sink going again. */
export async function requireFittingCheckpoint(
  sink: string,
  subscription: Subscription,
  checkpoint: Checkpoint,
): Promise<void> {
  try {
    await requireResumable(subscription, checkpoint);
  } catch (error) {
    if (!(error instanceof GraphfeedError) || !error.rejectsCursor) throw error;
    const commit = await lastWholeCommit(subscription, checkpoint);
    const reset =
      commit === undefined
        ? ""
        : `. To go on from its last commit without one: graphfeed sink reset ${sink} --start after:${commit} --config <file>`;
    const message = `${error.message}. For this sink, a new baseline is: graphfeed sink snapshot ${sink} --config <file>${reset}`;
    throw badRequest(message, { reason: "checkpoint_rejected" });
  }
}

/** Undefined unless the sink could start after it. */
async function lastWholeCommit({ source, scope }: Subscription, checkpoint: Checkpoint): Promise<string | undefined> {
  if (checkpoint.phase === "snapshot") return undefined;
  try {
    const head = await source.head(scope.branch ?? MAIN);
    const id = (await lagOf(source, head, checkpoint))?.commitId;
    const commit = id === undefined ? undefined : await namedCommit(source, head, id);
    return commit?.gone === true || commit?.reclaimed === true ? undefined : commit?.id;
  } catch (error) {
    if (error instanceof GraphfeedError && error.rejectsCursor) return undefined;
    throw error;
  }
}
