/** What a configuration's shape cannot say about its sinks. */
import { validateHeaderName, validateHeaderValue } from "node:http";
import { Names, type Naming } from "../../connectors/kafka/names.js";
import { redisOrigin } from "../../connectors/redis/address.js";
import { keyOf } from "../../connectors/webhook/signature.js";
import { messageOf, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import { type Config, type KafkaConfig, OUTPUTS, type SinkConfig } from "./config-shape.js";
import type { YamlFile } from "./yaml-file.js";

const SINK_NAME = /^[A-Za-z0-9_.-]{1,128}$/;
const DEBEZIUM_KEYS = ["schemas", "transactions", "heartbeat_ms", "decimals"] as const;

/** The place, under a sink, and the cause. */
type Refuse = (keys: readonly string[], cause: string) => never;

export function outputOf(sink: SinkConfig): (typeof OUTPUTS)[number] {
  return OUTPUTS.find((output) => sink[output] !== undefined) ?? "file";
}

export function namingOf(sink: string, { topic_prefix = sink, topic, format }: KafkaConfig): Naming {
  return { topicPrefix: topic_prefix, topic, debezium: format === "debezium" };
}

export function checkSinks(file: YamlFile, { sources, sinks = {}, coordination }: Config): void {
  try {
    if (coordination !== undefined) redisOrigin(coordination.redis);
  } catch (error) {
    throw file.error(["coordination", "redis"], messageOf(error));
  }
  const ids = Object.keys(sources);
  const owners = new Map<string, string>();
  const kafkas: Claimed[] = [];
  for (const [name, sink] of Object.entries(sinks)) {
    const { source, start = "snapshot", keep_copy, kafka, redis, webhook } = sink;
    const refuse: Refuse = (keys, cause) => {
      throw file.error(["sinks", name, ...keys], cause);
    };
    const claim = (keys: readonly string[], place: string, how: string): void => {
      const owner = owners.get(place);
      if (owner !== undefined) refuse(keys, `the sink ${owner} ${how} too`);
      owners.set(place, name);
    };
    if (!SINK_NAME.test(name))
      refuse([], `a sink's name is 1 to 128 letters, digits, '.', '-' and '_', not ${quote(name)}`);
    if (!ids.includes(source))
      refuse(["source"], `there is no source ${quote(source)}; there is ${ids.join(", ")}${didYouMean(source, ids)}`);
    if (!/^(snapshot|now|beginning|after:.+)$/.test(start))
      refuse(["start"], "start must be snapshot, now, beginning or after:<commit id>");
    const outputs = OUTPUTS.filter((output) => sink[output] !== undefined);
    if (outputs.length !== 1) refuse(outputs.slice(1, 2), `a sink needs exactly one of ${OUTPUTS.join(", ")}`);
    if (keep_copy !== undefined) {
      if (sources[source]?.lancedb === undefined) refuse(["keep_copy"], "keep_copy is for a LanceDB table");
      claim(["keep_copy"], keep_copy, "keeps its copy there");
    }

    if (kafka !== undefined) kafkas.push(checkKafka(name, kafka, kafkas, refuse));
    if (webhook !== undefined) checkWebhook(webhook, refuse);
    if (sink.file !== undefined) claim(["file", "path"], sink.file.path, "writes there");
    if (redis !== undefined) {
      const origin = attempt(["redis", "url"], refuse, () => redisOrigin(redis.url));
      const database = Number(new URL(redis.url).pathname.slice(1));
      claim(["redis", "stream"], JSON.stringify([origin, database, redis.stream ?? name]), "writes to this stream");
    }
  }
}

interface Claimed {
  readonly sink: string;
  readonly brokers: readonly string[];
  readonly names: Names;
}

function checkKafka(sink: string, kafka: KafkaConfig, earlier: readonly Claimed[], refuse: Refuse): Claimed {
  const { brokers, ssl, format } = kafka;
  const stray = DEBEZIUM_KEYS.find((key) => kafka[key] !== undefined);
  if (stray !== undefined && format !== "debezium") refuse(["kafka", stray], `${stray} is for format: debezium`);
  if (typeof ssl === "object" && (ssl.cert === undefined) !== (ssl.key === undefined))
    refuse(["kafka", "ssl"], "cert and key go together");
  const names = attempt(["kafka", "topic_prefix"], refuse, () => new Names(namingOf(sink, kafka)));
  for (const other of earlier.filter((one) => one.brokers.some((broker) => brokers.includes(broker)))) {
    if (other.names.checkpointTopic === names.checkpointTopic)
      refuse(["kafka", "topic_prefix"], `the sink ${other.sink} has this topic_prefix too`);
    const topic = names.clashWith(other.names) ?? other.names.clashWith(names);
    if (topic !== undefined) {
      const cause = `its topics and those of the sink ${other.sink} collide at ${quote(topic)}; Kafka takes "." and "_" for the same`;
      refuse(["kafka", kafka.topic === undefined ? "topic_prefix" : "topic"], cause);
    }
  }
  return { sink, brokers, names };
}

/** No message repeats a value. */
function checkWebhook({ url, secret, headers = {} }: NonNullable<SinkConfig["webhook"]>, refuse: Refuse): void {
  if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol))
    refuse(["webhook", "url"], "a webhook's url starts with http:// or https://");
  if (/%(?![0-9a-f]{2})/i.test(new URL(url).username + new URL(url).password))
    refuse(["webhook", "url"], "in a password, write % as %25");
  if ([secret].flat().some((one) => keyOf(one) === undefined))
    refuse(
      ["webhook", "secret"],
      'a secret is whsec_ and then base64. Make one with: echo "whsec_$(openssl rand -base64 32)"',
    );
  for (const [name, value] of Object.entries(headers)) {
    const keys = ["webhook", "headers", name];
    if (/^(webhook-|content-|transfer-encoding$|connection$)/i.test(name))
      refuse(keys, `graphfeed sets ${name} itself`);
    attempt(keys, refuse, () => {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    });
  }
}

function attempt<T>(keys: readonly string[], refuse: Refuse, check: () => T): T {
  try {
    return check();
  } catch (error) {
    return refuse(keys, messageOf(error));
  }
}
