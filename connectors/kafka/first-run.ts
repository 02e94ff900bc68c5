import { GraphfeedError, quote } from "../../feed/errors.js";
import type { Cluster } from "./cluster.js";
import { lastCommitted, settledRange } from "./committed-log.js";
import type { Names } from "./names.js";
import { listTopics } from "./topics.js";

/** With no checkpoint, throws unless nothing was ever delivered: starting again would repeat or skip events. */
export async function checkFirstRun(cluster: Cluster, names: Names, typeTopics: readonly string[]): Promise<void> {
  const used: string[] = [];
  for (const [topic, partitions] of await listTopics(cluster)) {
    if ((names.isOutput(topic) || typeTopics.includes(topic)) && (await hasOutput(cluster, topic, partitions)))
      used.push(topic);
  }
  if (used.length === 0) return;
  throw new GraphfeedError(
    "conflict",
    `the Kafka topic ${quote(names.checkpointTopic)} holds no checkpoint, but records were already written to ` +
      `${used.sort().map(quote).join(", ")}, so this is not a first run. Restore the checkpoint record to continue, ` +
      "choose a position with graphfeed sink reset, or start afresh with an unused topic_prefix (and topic or topic_template, if set)",
    { reason: "lost_checkpoint" },
  );
}

async function hasOutput(cluster: Cluster, topic: string, partitions: number): Promise<boolean> {
  for (let partition = 0; partition < partitions; partition++) {
    const place = { topic, partition };
    const range = await settledRange(cluster, place);
    // Records that retention has removed count too: consumers have read them.
    if (range.start > 0n || (await lastCommitted(cluster, place, range)) !== undefined) return true;
  }
  return false;
}
