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

export class Names {
  readonly transactionalId: string;
  readonly checkpointTopic: string;
  readonly commitsTopic: string;

  constructor(
    readonly prefix: string,
    private readonly singleTopic: string | undefined,
  ) {
    if (prefix === "") throw badRequest("a Kafka sink's topic_prefix cannot be empty");
    this.transactionalId = `graphfeed.${prefix}`;
    this.checkpointTopic = `${prefix}.checkpoint`;
    this.commitsTopic = `${prefix}.commits`;
    checkTopicName(this.checkpointTopic);
    if (singleTopic === undefined) return;
    checkTopicName(singleTopic);
    const taken = [this.checkpointTopic, this.commitsTopic].find((own) => collide(own, singleTopic));
    if (taken !== undefined) {
      throw badRequest(`the Kafka topic ${quote(singleTopic)} collides with the sink's own ${quote(taken)}`);
    }
  }

  topicOf({ kind, typeName }: EntityMessage): string {
    return this.singleTopic ?? `${this.prefix}.${kind}.${typeName}`;
  }

  keyOf({ kind, typeName, id }: EntityMessage): string {
    return this.singleTopic === undefined ? id : `${kind}/${typeName}/${id}`;
  }

  /** Whether a sink with this prefix may have written events or markers there. */
  isOutput(topic: string): boolean {
    const perType = topic.startsWith(`${this.prefix}.node.`) || topic.startsWith(`${this.prefix}.edge.`);
    return perType || topic === this.commitsTopic || topic === this.singleTopic;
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
