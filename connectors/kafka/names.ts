/**
 * Every name that a sink uses in Kafka. They are a stored format: under another name, a later release would not find
 * the checkpoint or fence this one.
 *
 * All derive from the prefix and none from the sink's name. Two sinks given one prefix therefore meet at one
 * transactional id and one checkpoint, and cannot both write to its topics.
 */

import { badRequest, quote } from "../../feed/errors.js";
import type { TypeName } from "../../feed/replay/replay.js";
import type { EntityMessage } from "../../feed/sink.js";

const LONGEST_TOPIC_NAME = 249;

export interface Naming {
  readonly topicPrefix: string;
  /** One topic for every type's events, in place of a topic each. */
  readonly topic?: string | undefined;
  /** The name of each type's topic, with `{kind}` and `{type}` in it. */
  readonly template?: string | undefined;
  /** Debezium's topics too. */
  readonly debezium?: boolean | undefined;
  readonly deadLetters?: boolean | undefined;
}

export class Names {
  readonly transactionalId: string;
  readonly checkpointTopic: string;
  readonly deadLetterTopic: string | undefined;
  readonly markerTopics: Readonly<Record<"commit" | "transaction" | "heartbeat", string>>;

  constructor(private readonly naming: Naming) {
    const { topicPrefix: prefix, topic } = naming;
    if (prefix === "") throw badRequest("a Kafka sink's topic_prefix cannot be empty");
    this.transactionalId = `graphfeed.${prefix}`;
    this.checkpointTopic = `${prefix}.checkpoint`;
    this.deadLetterTopic = naming.deadLetters === true ? `${prefix}.dead-letters` : undefined;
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

  topicOf({ kind, name }: TypeName): string {
    const { topicPrefix, topic, template } = this.naming;
    if (topic !== undefined) return topic;
    if (template === undefined) return `${topicPrefix}.${kind}.${topicPart(name)}`;
    return template.replaceAll("{kind}", kind).replaceAll("{type}", topicPart(name));
  }

  get singleTopic(): string | undefined {
    return this.naming.topic;
  }

  /** The type that would have this topic, where topics are named after the prefix. */
  typeUnderPrefix(topic: string): TypeName | undefined {
    const [, kind, name = ""] = /^\.(node|edge)\.(.+)$/.exec(topic.slice(this.naming.topicPrefix.length)) ?? [];
    const type = kind === "node" || kind === "edge" ? ({ kind, name } as const) : undefined;
    return type && this.naming.topic === undefined && this.topicOf(type) === topic ? type : undefined;
  }

  keyOf(message: EntityMessage): Buffer {
    const { key = this.naming.topic === undefined ? message.id : routedKey(message) } = message;
    return typeof key === "string" ? Buffer.from(key) : key;
  }

  /** Refuses types whose records would be mixed up. */
  requireApart(types: readonly TypeName[]): void {
    const owners = new Map(this.fixed.map((topic) => [topic, "the sink itself"]));
    if (this.naming.topic !== undefined) owners.clear();
    for (const type of types) {
      const [topic, owner] = [this.topicOf(type), `the ${type.kind} ${quote(type.name)}`];
      const rival = owners.get(topic);
      owners.set(topic, owner);
      if (rival === undefined) continue;
      const advice =
        this.naming.topic === undefined
          ? "Put {kind} into topic_template, or change topic_prefix"
          : "In this format a topic holds one type, so use topic_template in place of topic, or choose one type";
      throw badRequest(`${owner} and ${rival} would share the Kafka topic ${quote(topic)}. ${advice}`, {
        reason: "topic_refused",
      });
    }
  }

  /** Whether a sink with this prefix may have written events or markers there. Other sinks may have the same template. */
  isOutput(topic: string): boolean {
    const perType = this.typePrefixes.some((start) => topic.startsWith(start));
    return perType || (topic !== this.checkpointTopic && this.fixed.includes(topic));
  }

  /** A topic of this sink that Kafka cannot tell from one that the other may write to. */
  clashWith(other: Names): string | undefined {
    const patterns = (other.naming.topic ?? other.naming.template) === undefined ? other.typePrefixes : [];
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
    const more = [debezium === true ? Object.values(debeziums) : [], this.deadLetterTopic ?? []];
    return [topic ?? [], this.checkpointTopic, commit, ...more].flat();
  }

  private get typePrefixes(): string[] {
    return ["node", "edge"].map((kind) => `${this.naming.topicPrefix}.${kind}.`);
  }
}

/** An entity's key in a topic that all types share. */
export function routedKey({ kind, typeName, id }: EntityMessage): string {
  return `${kind}/${typeName}/${id}`;
}

/** A table's name may have characters that a topic's cannot. */
export function topicPart(name: string): string {
  return name.replace(/[^\w.-]/g, "_");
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
