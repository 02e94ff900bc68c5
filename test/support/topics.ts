/** A broker, a Schema Registry, and consumers that know nothing of graphfeed's markers. */
import kafkajs from "kafkajs";
import { afterAll, beforeAll, expect } from "vitest";
import { missingForKafka } from "../rig/kafka.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPylance, pylance } from "../rig/pylance.js";
import { missingForRegistry, startRegistry } from "../rig/registry.js";
import { sharedKafka } from "../rig/shared-kafka.js";
import { ROOT } from "./command.js";

export const FORMATS = ["native", "debezium", "debezium with schemas", "flat", "debezium in Avro", "flat in Avro"];

let sinks = 0;

export function describeWithTopics(name, suite) {
  describeNeeding([...missingForKafka(), ...missingForRegistry(), ...missingForPylance()], name, () => {
    const rig = { python: pylance("current") };
    beforeAll(async () => {
      [rig.kafka, rig.registry] = await Promise.all([sharedKafka(), startRegistry()]);
      rig.admin = new kafkajs.Kafka({ brokers: rig.kafka.brokers, logLevel: kafkajs.logLevel.NOTHING }).admin();
      await rig.python(`records = __import__("runpy").run_path(script)["records"]`, {
        script: `${ROOT}test/rig/consumer.py`,
      });
    });
    afterAll(() => Promise.all([rig.admin?.disconnect(), rig.kafka?.stop(), rig.registry?.stop()]));
    suite(rig, (format, more = {}) => outputIn(rig, format, more));
  });
}

/** The settings of a sink with topics of its own, and their readers. */
function outputIn({ kafka: { brokers }, registry, python }, format, more) {
  const prefix = `t${process.pid}-${sinks++}`;
  const [name, isAvro] = [format.split(" ")[0], format.endsWith("Avro")];
  const kafka = {
    ...{ brokers, topic_prefix: prefix, format: name, partitions: 2 },
    ...(format.endsWith("schemas") && { schemas: true }),
    ...(isAvro && { encoding: "avro", schema_registry: { url: registry.url } }),
    ...more,
  };
  const parsed = (text) =>
    text?.startsWith('{"schema":') ? JSON.parse(text).payload : /^[[{]/.test(text) ? JSON.parse(text) : text;
  const read = async (topic, inAvro = isAvro) => {
    const values = { brokers: brokers.join(), topic, url: inAvro ? registry.url : null };
    const records = await python(
      `result = __import__("json").loads(__import__("json").dumps(list(records(brokers, topic, url)), default=str))`,
      values,
    );
    return inAvro
      ? records
      : records.map((record) => ({ ...record, key: parsed(record.key), value: parsed(record.value) }));
  };
  const topicOf = (type) => more.topic ?? (type.includes(".") ? type : `${prefix}.node.${type}`);
  const rowIn = (value) => (name === "flat" ? value : name === "native" ? value?.after?.properties : value?.after);
  const withoutNulls = (row) => row && Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null));

  /** What a consumer holds that keeps each key's last value. With `strict`, Debezium's operations must fit that too. */
  const held = async (type, strict = false) => {
    const rows = new Map();
    for (const { key, value } of await read(topicOf(type))) {
      const [id, row] = [JSON.stringify(key), withoutNulls(rowIn(value))];
      if (strict && name === "debezium" && value !== null)
        expect(withoutNulls(value.before) ?? undefined, id).toEqual(rows.get(id));
      if (row) rows.set(id, row);
      else rows.delete(id);
    }
    return [...rows].sort().map(([, row]) => row);
  };
  /** Each event as `<op> <id>`, with Debezium's letters for all formats. A flat row is `r`. */
  const events = async (type) =>
    (await read(topicOf(type))).flatMap(({ key, value }) => {
      const id = typeof key === "string" ? key : Object.values(key)[0];
      if (name === "flat") return `${value ? "r" : "d"} ${id}`;
      return value === null ? [] : `${{ insert: "c", update: "u", delete: "d" }[value.op] ?? value.op} ${id}`;
    });
  /** The events that a step adds, in the order of their text. */
  const sentBy = async (type, step) => {
    const earlier = await events(type);
    await step();
    const all = await events(type);
    for (const event of earlier) all.splice(all.indexOf(event), 1);
    return all.sort();
  };
  const markers = async () => (await read(`${prefix}.commits`, false)).map(({ value }) => value);
  return { prefix, kafka, read, held, sentBy, markers, topicOf };
}
