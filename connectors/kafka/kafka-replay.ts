/** Finds the topics that hold a sink's events. Other people's topics can have similar names, and must never get its deletes. */
import type { Readback, TypeName } from "../../feed/replay/replay.js";
import type { CheckpointTopic, StoredCheckpoint } from "./checkpoint-topic.js";
import type { Cluster } from "./cluster.js";
import { lastCommitted, settledRange } from "./committed-log.js";
import type { Names } from "./names.js";
import { readRefusal } from "./preflight.js";
import { plainTopic } from "./sink-topics.js";
import { storedTopic } from "./stored-topics.js";
import { checkedTopic, listTopics } from "./topics.js";

/** Each type's topic that the sink has sent events to. Those from before a change of its topics' names are left alone. */
export async function ownTopics(
  cluster: Cluster,
  names: Names,
  stored: StoredCheckpoint | undefined,
): Promise<Map<string, TypeName>> {
  if (stored?.topics !== undefined)
    return new Map(Object.entries(stored.topics).filter(([topic, type]) => names.topicOf(type) === topic));
  // The first release kept no list. Its topics are those under the prefix that its producer wrote to last.
  const own = new Map<string, TypeName>();
  for (const [topic, partitions] of stored === undefined ? [] : await listTopics(cluster)) {
    const type = names.typeUnderPrefix(topic);
    if (type === undefined || (await readRefusal(cluster, topic)) !== undefined) continue;
    for (let partition = 0; partition < partitions && !own.has(topic); partition++) {
      const place = { topic, partition };
      const last = await lastCommitted(cluster, place, await settledRange(cluster, place));
      if (last?.producerId === stored?.producerId) own.set(topic, type);
    }
  }
  return own;
}

/** Why one of the topics cannot be read. `expected` are those of the sink's types, where the prefix does not cover them. */
export async function replayRefusal(
  cluster: Cluster,
  names: Names,
  checkpoints: CheckpointTopic | undefined,
  expected: readonly string[],
): Promise<string | undefined> {
  const recorded = (await checkpoints?.peek(false))?.topics;
  const isRead = (topic: string): boolean =>
    topic === names.singleTopic ||
    expected.includes(topic) ||
    names.typeUnderPrefix(topic) !== undefined ||
    (recorded !== undefined && Object.hasOwn(recorded, topic));
  const topics = [...(await listTopics(cluster)).keys()].filter(isRead);
  return (await Promise.all(topics.map((topic) => readRefusal(cluster, topic)))).find(
    (refusal) => refusal !== undefined,
  );
}

export async function readBack(
  cluster: Cluster,
  names: Names,
  checkpoints: CheckpointTopic | undefined,
): Promise<Readback> {
  const stored = await checkpoints?.read(false);
  return {
    checkpoint: stored?.checkpoint,
    topics: async (types) => {
      const present = types.map(({ kind, name }) => [names.topicOf({ kind, name }), { kind, name }] as const);
      const wanted = new Map<string, TypeName | undefined>(
        names.singleTopic === undefined
          ? [...(await ownTopics(cluster, names, stored)), ...present]
          : [[names.singleTopic, undefined]],
      );
      const existing = await listTopics(cluster);
      const topics = [...wanted].filter(([name]) => existing.has(name));
      return Promise.all(
        topics.map(async ([name, type]) =>
          storedTopic(cluster, await checkedTopic(cluster, plainTopic(name, {})), type, stored),
        ),
      );
    },
  };
}
