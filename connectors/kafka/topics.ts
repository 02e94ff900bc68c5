/** Looks topics up, and creates those that are missing. */

import { badRequest, quote } from "../../feed/errors.js";
import type { NewTopic } from "./broker-connection.js";
import type { Cluster } from "./cluster.js";
import { failureType, NOT_READY, RequestFailure } from "./failures.js";
import { checkTopicName, collide } from "./names.js";

/** A topic as the cluster has it, which may not be as the sink would have created it. */
export interface Topic {
  readonly name: string;
  readonly partitions: number;
  readonly maxBatchBytes: number;
  readonly settings: ReadonlyMap<string, string | null>;
}

export async function ensureTopic(cluster: Cluster, wanted: NewTopic): Promise<Topic> {
  const { name } = wanted;
  checkTopicName(name);
  await createIfMissing(cluster, wanted);
  return describeTopic(cluster, name);
}

export function describeTopic(cluster: Cluster, name: string): Promise<Topic> {
  return cluster.attempt(`describe the topic ${quote(name)}`, async () => {
    const partitions = (await cluster.metadata([name])).leaders.get(name)?.length ?? 0;
    const settings = await (await cluster.leader({ topic: name, partition: 0 })).topicSettings(name);
    const maxBatchBytes = Number(settings.get("max.message.bytes"));
    if (partitions === 0 || !(maxBatchBytes > 0)) throw new RequestFailure(NOT_READY, "the topic is not ready");
    return { name, partitions, maxBatchBytes, settings };
  });
}

/** Every topic's partition count. */
export async function listTopics(cluster: Cluster): Promise<Map<string, number>> {
  const { leaders } = await cluster.attempt("list the topics", () => cluster.metadata([]));
  return new Map([...leaders].map(([name, partitions]) => [name, partitions.length]));
}

async function createIfMissing(cluster: Cluster, wanted: NewTopic): Promise<void> {
  const { name } = wanted;
  try {
    await cluster.attempt(`create the topic ${quote(name)}`, async () => {
      // Looking first lets a user who may not create topics use ones that were made for it.
      const { leaders, controller } = await cluster.metadata([name]);
      if (leaders.has(name)) return;
      if (controller === undefined) throw new RequestFailure(NOT_READY, "the cluster has no controller");
      await cluster.connectionTo(controller).createTopic(wanted);
    });
  } catch (error) {
    if (failureType(error) === "TOPIC_ALREADY_EXISTS") return;
    if (failureType(error) !== "INVALID_TOPIC_EXCEPTION") throw error;
    const rival = [...(await listTopics(cluster)).keys()].find((other) => collide(name, other));
    if (rival === undefined) throw error;
    throw badRequest(
      `the Kafka topic ${quote(name)} collides with ${quote(rival)}: Kafka takes "." and "_" for the same. ` +
        "Change topic_prefix, or set topic to send every type to one topic",
    );
  }
}
