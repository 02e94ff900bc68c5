/**
 * Every name that a sink uses in Kafka. They are a stored format: under another name, a later release would not find
 * the checkpoint or fence this one.
 *
 * All derive from the prefix and none from the sink's name. Two sinks given one prefix therefore meet at one
 * transactional id and one checkpoint, and cannot both write to its topics.
 */

import { badRequest, quote } from "../../feed/errors.js";
import type { EntityMessage } from "../../feed/sink.js";

const LONGEST_TOPIC_NAME = 249;

export interface Naming {
  readonly topicPrefix: string;
  /** One topic for every type's events, in place of a topic each. */
  readonly topic?: string | undefined;
  /** Debezium's topics too. */
  readonly debezium?: boolean | undefined;
}

export class Names {
  readonly transactionalId: string;
  readonly checkpointTopic: string;
  readonly markerTopics: Readonly<Record<"commit" | "transaction" | "heartbeat", string>>;

  constructor(private readonly naming: Naming) {
    const { topicPrefix: prefix, topic } = naming;
    if (prefix === "") throw badRequest("a Kafka sink's topic_prefix cannot be empty");
    this.transactionalId = `graphfeed.${prefix}`;
    this.checkpointTopic = `${prefix}.checkpoint`;
    this.markerTopics = {
      commit: `${prefix}.commits`,
      transaction: `${prefix}.transaction`,
      heartbeat: `__debezium-heartbeat.${prefix}`,
    };
    for (const name of this.fixed) checkTopicName(name);
    const taken = topic === undefined ? undefined : this.fixed.slice(1).find((own) => collide(own, topic));
    if (topic !== undefined && taken !== undefined)
      throw badRequest(`the Kafka topic ${quote(topic)} collides with the sink's own ${quote(taken)}`);
  }

  /** A table's name may have characters that a topic's cannot. */
  topicOf({ kind, typeName }: Pick<EntityMessage, "kind" | "typeName">): string {
    const { topicPrefix, topic } = this.naming;
    return topic ?? `${topicPrefix}.${kind}.${typeName.replace(/[^\w.-]/g, "_")}`;
  }

  keyOf({ kind, typeName, id, key }: EntityMessage): string {
    return key ?? (this.naming.topic === undefined ? id : `${kind}/${typeName}/${id}`);
  }

  /** Whether a sink with this prefix may have written events or markers there. */
  isOutput(topic: string): boolean {
    const perType = this.typePrefixes.some((start) => topic.startsWith(start));
    return perType || (topic !== this.checkpointTopic && this.fixed.includes(topic));
  }

  /** A topic of this sink that Kafka cannot tell from one that the other may write to. */
  clashWith(other: Names): string | undefined {
    const patterns = other.naming.topic === undefined ? other.typePrefixes : [];
    return this.fixed.find(
      (own) =>
        other.fixed.some((theirs) => collide(own, theirs)) ||
        patterns.some((start) => collide(own.slice(0, start.length), start)),
    );
  }

  /** The topics that do not depend on a type's name. The single one, if there is one, is first. */
  private get fixed(): string[] {
    const { commit, ...debeziums } = this.markerTopics;
    const { topic, debezium } = this.naming;
    return [topic ?? [], this.checkpointTopic, commit, debezium === true ? Object.values(debeziums) : []].flat();
  }

  private get typePrefixes(): string[] {
    return ["node", "edge"].map((kind) => `${this.naming.topicPrefix}.${kind}.`);
  }
}

export function checkTopicName(name: string): void {
  const wayOn = "Change topic_prefix or topic; with topic set, no type's name is part of a topic's";
  if (!/^[A-Za-z0-9._-]+$/.test(name) || name === "." || name === "..") {
    throw badRequest(
      `${quote(name)} is not a valid Kafka topic name: only ASCII letters, digits, ".", "_" and "-" are allowed. ${wayOn}`,
    );
  }
  if (name.length > LONGEST_TOPIC_NAME) {
    throw badRequest(
      `the Kafka topic name ${quote(name)} has ${name.length} characters, over the limit of ${LONGEST_TOPIC_NAME}. ${wayOn}`,
    );
  }
}

/** Kafka refuses a topic whose name differs from another's only in "." against "_". */
export function collide(a: string, b: string): boolean {
  return a.replaceAll(".", "_") === b.replaceAll(".", "_");
}
