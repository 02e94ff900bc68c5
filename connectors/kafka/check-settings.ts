/** What the shape of a Kafka sink's settings cannot say about them. */
import { quote } from "../../feed/errors.js";
import { type CheckedSink, checkSetting, type SinkChecks, type SinkContext } from "../connector.js";
import { checkTopicName, Names, type Naming, topicPart } from "./names.js";
import type { KafkaSettings } from "./settings.js";

const DEBEZIUM_KEYS = ["schemas", "transactions", "heartbeat_ms", "decimals", "times"] as const;

export function namingOf(
  settings: KafkaSettings,
  { sink, source, oversized }: Pick<SinkContext, "sink" | "source" | "oversized">,
): Naming {
  const { topic_prefix = sink, topic, topic_template, format } = settings;
  // A table of a whole database is the source `<id>.<table>`, and its name is the type's already.
  const template = topic_template?.replaceAll("{source}", topicPart(source.replace(/\..*/s, "")));
  return {
    topicPrefix: topic_prefix,
    topic,
    template,
    debezium: format === "debezium",
    deadLetters: oversized === "dead_letter",
  };
}

export function checkFormat(settings: KafkaSettings, { refuse, oversized }: SinkChecks): void {
  const { format = "native", encoding, schema_registry: registry, tombstones } = settings;
  const stray = DEBEZIUM_KEYS.find((key) => settings[key] !== undefined);
  if (stray !== undefined && format !== "debezium") refuse([stray], `${stray} applies only to format: debezium`);
  if (format === "flat" && tombstones === false)
    refuse(["tombstones"], "the flat format writes each delete as a tombstone, so tombstones cannot be false");
  if (oversized === "reference" && (format === "flat" || encoding === "avro"))
    refuse(
      [encoding === "avro" ? "encoding" : "format"],
      "such a record has no place for a reference, so use oversized: dead_letter",
    );
  if ((encoding === "avro") !== (registry !== undefined))
    refuse([registry ? "schema_registry" : "encoding"], "set both encoding: avro and schema_registry, or neither");
  if (registry === undefined) return;
  if (format === "native") refuse(["encoding"], "encoding: avro needs format: debezium or flat");
  for (const key of ["schemas", "decimals"] as const)
    if (settings[key] !== undefined) refuse([key], `${key} applies only to encoding: json`);
  const url = URL.canParse(registry.url) ? new URL(registry.url) : undefined;
  if (!/^https?:$/.test(url?.protocol ?? "") || url?.username || url?.password || url?.search || url?.hash)
    refuse(
      ["schema_registry", "url"],
      "url must be an address such as https://registry.example.com, without a login or a query",
    );
  if ((registry.username === undefined) !== (registry.password === undefined))
    refuse(["schema_registry"], "set both username and password, or neither");
}

export function checkTopics(
  settings: KafkaSettings,
  checks: SinkChecks,
  earlier: Iterable<CheckedSink<KafkaSettings>>,
): void {
  const [{ refuse, types }, naming] = [checks, namingOf(settings, checks)];
  const { topic, template } = naming;
  if (template !== undefined) {
    if (topic !== undefined) refuse(["topic_template"], "set topic or topic_template, not both");
    const sample = template.replace(/\{(kind|type)\}/g, "x");
    if (!template.includes("{type}") || /[{}]/.test(sample))
      refuse(["topic_template"], "topic_template must contain {type}, and may contain {source} and {kind}");
    if (/[^\w.-]/.test(sample))
      refuse(["topic_template"], `a topic's name may contain only ASCII letters, digits, ".", "_" and "-"`);
    checkSetting(checks, ["topic_template"], () => checkTopicName(sample));
  }
  const names = checkSetting(checks, ["topic_prefix"], () => new Names(naming));
  for (const { settings: theirs, ...other } of earlier) {
    if (!theirs.brokers.some((broker) => settings.brokers.includes(broker))) continue;
    const taken = new Names(namingOf(theirs, other));
    if (taken.checkpointTopic === names.checkpointTopic)
      refuse(["topic_prefix"], `the sink ${other.sink} has this topic_prefix too`);
    const sharesTypes = !types?.length || !other.types?.length || types.some((name) => other.types?.includes(name));
    const anyType = { kind: "node", name: "x" } as const;
    const areTwoTables = other.source !== checks.source && [other, checks].every(({ source }) => source.includes("."));
    const mayShare = sharesTypes && !areTwoTables;
    if (topic === undefined && mayShare && names.topicOf(anyType) === taken.topicOf(anyType))
      refuse(
        [template === undefined ? "topic_prefix" : "topic_template"],
        `the sink ${other.sink} gives its types the same topics. Give each sink its own, or types that the other lacks`,
      );
    const clash = names.clashWith(taken) ?? taken.clashWith(names);
    if (clash === undefined) continue;
    const cause = `its topics and those of the sink ${other.sink} collide at ${quote(clash)}; Kafka treats "." and "_" as the same character`;
    refuse([topic === undefined ? "topic_prefix" : "topic"], cause);
  }
}
