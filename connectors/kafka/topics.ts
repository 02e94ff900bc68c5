/** Looks topics up, and creates those that are missing. */

import { badRequest, type GraphfeedError, quote } from "../../feed/errors.js";
import type { NewTopic, Settings } from "./broker-connection.js";
import type { Cluster } from "./cluster.js";
import { failureOf, NOT_READY, RequestFailure } from "./failures.js";
import { checkTopicName, collide } from "./names.js";

/** A topic as the cluster has it, which may not be as the sink would have created it. */
export interface Topic {
  readonly name: string;
  readonly partitions: number;
  readonly maxBatchBytes: number;
  readonly settings: Settings;
}

export interface WantedTopic extends NewTopic {
  /** Throws if the sink cannot use the topic as it is. */
  readonly check?: (topic: Topic) => void;
}

export async function ensureTopic(cluster: Cluster, wanted: WantedTopic): Promise<Topic> {
  await createIfMissing(cluster, wanted, false);
  return checkedTopic(cluster, wanted);
}

/** Throws what `ensureTopic` would, and creates nothing. */
export async function tryTopic(cluster: Cluster, wanted: WantedTopic): Promise<void> {
  if (await createIfMissing(cluster, wanted, true)) await checkedTopic(cluster, wanted);
}

/** For a topic that exists. */
export async function checkedTopic(cluster: Cluster, { name, check }: WantedTopic): Promise<Topic> {
  const topic = await describeTopic(cluster, name);
  check?.(topic);
  return topic;
}

function describeTopic(cluster: Cluster, name: string): Promise<Topic> {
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

/** Refuses a topic for a setting, and gives the command that changes it. */
export function wrongSetting(problem: string, topic: string, setting: string, value: string): GraphfeedError {
  return badRequest(
    `${problem}. Run: kafka-configs.sh --bootstrap-server <broker> --alter --topic ${topic} --add-config ${setting}=${value}`,
    { reason: "wrong_topic_setting" },
  );
}

/** Says whether the topic existed. */
async function createIfMissing(cluster: Cluster, wanted: NewTopic, validateOnly: boolean): Promise<boolean> {
  const { name } = wanted;
  checkTopicName(name);
  try {
    return await cluster.attempt(`create the topic ${quote(name)}`, async () => {
      // Looking first lets a user who may not create topics use ones that were made for it.
      const { leaders, controller } = await cluster.metadata([name]);
      if (leaders.has(name)) return true;
      if (controller === undefined) throw new RequestFailure(NOT_READY, "the cluster has no controller");
      await cluster.connectionTo(controller).createTopic(wanted, validateOnly);
      return false;
    });
  } catch (error) {
    if (failureOf(error)?.type === "TOPIC_ALREADY_EXISTS") return true;
    if (failureOf(error)?.type !== "INVALID_TOPIC_EXCEPTION") throw error;
    const rival = [...(await listTopics(cluster)).keys()].find((other) => collide(name, other));
    if (rival === undefined) throw error;
    throw badRequest(
      `the Kafka topic ${quote(name)} collides with ${quote(rival)}: Kafka treats "." and "_" as the same character. ` +
        "Change topic_prefix, or set topic to send every type to one topic",
      { reason: "topic_refused" },
    );
  }
}
