/** Asks a cluster whether it would refuse a sink, without writing anything and without fencing the sink's worker. */

import { badRequest, GraphfeedError } from "../../feed/errors.js";
import type { BrokerConnection } from "./broker-connection.js";
import type { Cluster } from "./cluster.js";
import { failureOf, isLasting, NO_ANSWER, RequestFailure } from "./failures.js";
import type { Names } from "./names.js";
import { tryTopic, type WantedTopic } from "./topics.js";

/** No producer has this id, so a broker checks the rights and then goes no further. */
const NO_PRODUCER = { producerId: "-1", producerEpoch: -1 };
const NO_OFFSET = 2n ** 62n;
const RIGHTS_SHOWN = 12;

/** It names all the missing rights that it can see at once, since each may take a request to the cluster's owner. */
export async function preflight(
  cluster: Cluster,
  { transactionalId, checkpointTopic }: Names,
  topics: readonly WantedTopic[],
  eventTopics: readonly string[],
  timeoutMs: number,
): Promise<void> {
  const missing = new Set<string>();
  const noteMissingRight = (error: unknown): void => {
    const right = failureOf(error)?.options.right;
    if (right === undefined) throw error;
    missing.add(right);
  };
  const ask = (request: (broker: BrokerConnection) => Promise<unknown>): Promise<void> =>
    tryRequest(cluster, request).catch(noteMissingRight);
  for (const wanted of topics) {
    const place = { topic: wanted.name, partition: 0 };
    await tryTopic(cluster, wanted).catch(noteMissingRight);
    await ask((broker) => broker.topicSettings(wanted.name));
    await ask((broker) => broker.addToTransaction({ transactionalId, ...NO_PRODUCER }, [place]));
    if ([checkpointTopic, ...eventTopics].includes(wanted.name)) await ask((broker) => broker.fetch(place, NO_OFFSET));
  }
  if (missing.size > 0) {
    const shown = [...missing].slice(0, RIGHTS_SHOWN).join(", ");
    const more = missing.size > RIGHTS_SHOWN ? `, and ${missing.size - RIGHTS_SHOWN} more` : "";
    const message = `the Kafka login lacks the permission${missing.size === 1 ? "" : "s"} ${shown}${more}`;
    throw new GraphfeedError("forbidden", message, { reason: "missing_right" });
  }
  await checkTimeout(cluster, timeoutMs);
}

/** Why the topic cannot be read, if a right is missing for that. */
export function readRefusal(cluster: Cluster, topic: string): Promise<string | undefined> {
  return tryRequest(cluster, (broker) => broker.fetch({ topic, partition: 0 }, NO_OFFSET)).then(
    () => undefined,
    (error: unknown) => {
      const right = failureOf(error)?.options.right;
      if (right === undefined) throw error;
      return `the Kafka login lacks the permission ${right}`;
    },
  );
}

/** A broker checks rights first. Any other refusal, such as that of a topic that does not exist yet, is a pass. */
function tryRequest(cluster: Cluster, request: (broker: BrokerConnection) => Promise<unknown>): Promise<void> {
  return cluster.attempt("check the login's permissions", async () => {
    try {
      await request(await cluster.anyBroker());
    } catch (error) {
      if (!(error instanceof RequestFailure) || isLasting(error) || error.type === NO_ANSWER) throw error;
    }
  });
}

/** Offering the timeout would fence the worker. The broker's limit is read instead, if the login may see it. */
async function checkTimeout(cluster: Cluster, timeoutMs: number): Promise<void> {
  const { controller } = await cluster.attempt("list the brokers", () => cluster.metadata([]));
  if (controller === undefined) return;
  const settings = await cluster
    .connectionTo(controller)
    .brokerSettings(controller.id)
    .catch(() => undefined);
  const limit = Number(settings?.get("transaction.max.timeout.ms") ?? Infinity);
  if (timeoutMs <= limit) return;
  throw badRequest(
    `transaction_timeout_ms is ${timeoutMs}, over the broker's transaction.max.timeout.ms of ${limit}. Lower it, or raise the broker's limit`,
    { reason: "transaction_timeout_refused" },
  );
}
