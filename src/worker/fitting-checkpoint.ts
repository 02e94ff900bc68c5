/** Holds a stored checkpoint against a sink's configuration, for the commands that do not run the sink. */
import { badRequest, GraphfeedError } from "../../feed/errors.js";
import { MAIN } from "../../feed/wire.js";
import type { Checkpoint } from "./checkpoint.js";
import type { Subscription } from "./subscription.js";

/** Refuses a checkpoint that a worker would reject, and names the commands that get the sink going again. */
export async function requireFittingCheckpoint(
  sink: string,
  subscription: Subscription,
  checkpoint: Checkpoint,
): Promise<void> {
  try {
    await subscription.positions.requireResumable(subscription.scope, checkpoint);
  } catch (error) {
    if (!(error instanceof GraphfeedError) || !error.rejectsCursor) throw error;
    const commit = await lastWholeCommit(subscription, checkpoint);
    const reset =
      commit === undefined
        ? ""
        : `. To continue from its last commit without one, run: graphfeed sink reset ${sink} --start after:${commit} --config <file>`;
    const message = `${error.message}. For this sink, take the new baseline with: graphfeed sink snapshot ${sink} --config <file>${reset}`;
    throw badRequest(message, { reason: "checkpoint_rejected" });
  }
}

/** Undefined unless the sink could start after it. */
async function lastWholeCommit(
  { positions, scope }: Subscription,
  checkpoint: Checkpoint,
): Promise<string | undefined> {
  if (checkpoint.phase === "snapshot") return undefined;
  try {
    const { branch = MAIN } = scope;
    const id = (await (await positions.head(branch)).lagOf(checkpoint))?.commitId;
    return id !== undefined && (await positions.canStartAfter(branch, id)) ? id : undefined;
  } catch (error) {
    if (error instanceof GraphfeedError && error.rejectsCursor) return undefined;
    throw error;
  }
}
