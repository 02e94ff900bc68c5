/** The topics that a sink writes its messages to, as it wants them. */

import { quote } from "../../feed/errors.js";
import type { Destination } from "../../feed/sink.js";
import type { Names } from "./names.js";
import { type Topic, type WantedTopic, wrongSetting } from "./topics.js";

export interface TopicOptions {
  /** For the event topics that the sink creates. Default 1. A topic that exists keeps its own count. */
  readonly partitions?: number | undefined;
  /** For the topics that the sink creates. Default: the broker's. */
  readonly replicationFactor?: number | undefined;
  /** For the event topics that the sink creates. */
  readonly topicSettings?: Readonly<Record<string, string>> | undefined;
}

/** Schema steps and a snapshot's ends are on the topic of commits. */
export function topicNameOf(names: Names, destination: Destination): string {
  if (destination.about === "entity") return names.topicOf({ kind: destination.kind, name: destination.typeName });
  const { about } = destination;
  return names.markerTopics[about === "transaction" || about === "heartbeat" ? about : "commit"];
}

export function wantedTopic(names: Names, options: TopicOptions, destination: Destination): WantedTopic {
  const name = topicNameOf(names, destination);
  const plain = plainTopic(name, options);
  if (destination.about === "entity")
    return { ...plain, partitions: options.partitions ?? 1, settings: options.topicSettings ?? {} };
  if (name !== names.markerTopics.commit) return plain;
  return { ...plain, settings: { "cleanup.policy": "delete" }, check: refuseCompacted };
}

export function plainTopic(name: string, { replicationFactor }: TopicOptions): WantedTopic {
  return { name, partitions: 1, replicationFactor, settings: {} };
}

function refuseCompacted({ name, settings }: Topic): void {
  if (settings.get("cleanup.policy")?.includes("compact") !== true) return;
  const problem = `the Kafka topic ${quote(name)} is compacted, but its records have no keys. Set its cleanup.policy to delete`;
  throw wrongSetting(problem, name, "cleanup.policy", "delete");
}
