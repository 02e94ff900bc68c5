/** A Kafka sink that passes a gap in a large table, of which few rows have changed. */
import { deepStrictEqual } from "node:assert";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Lance from "@lancedb/lancedb";
import { startKafka } from "../test/rig/kafka.js";
import { startRegistry } from "../test/rig/registry.js";
import { Contender } from "./contender.js";
import { type Benchmark, command, inMemory } from "./measure.js";
import { outputOf } from "./soak/copies.js";

const ROWS = 1_000_000;
const CHANGED = 100;

export const kafkaGapBenchmark: Benchmark = async function* (folder) {
  const [root, owner] = [join(folder, "people.lance"), Contender.python()];
  const [kafka, registry] = await Promise.all([startKafka(), startRegistry()]);
  const { brokers } = kafka;
  const formats = {
    debezium: { format: "debezium" },
    "flat-avro": { format: "flat", encoding: "avro", schema_registry: { url: registry.url } },
  };
  const configOf = (name: string): string[] => ["--config", join(folder, `${name}.yaml`)];
  try {
    await owner.call("mirrors.create", root, ROWS);
    for (const [name, format] of Object.entries(formats)) {
      const sinks = { [name]: { source: "g", on_gap: "snapshot", kafka: { brokers, partitions: 3, ...format } } };
      const sources = { g: { lancedb: folder, table: "people", key: ["key"] } };
      writeFileSync(join(folder, `${name}.yaml`), JSON.stringify({ sources, sinks }));
      await command("worker", "--once", ...configOf(name));
    }
    await owner.call("mirrors.update", root, CHANGED, ROWS, 1, join(folder, "changed"));
    const { connect } = createRequire(import.meta.url)("@lancedb/lancedb") as typeof Lance;
    const table = await (await connect(folder)).openTable("people");
    await table.optimize({ cleanupOlderThan: new Date(Date.now() + 60_000), deleteUnverified: true });

    for (const name of Object.keys(formats)) {
      const run = await command("worker", "--once", ...configOf(name));
      const read = ["-C", "-b", brokers.join(), "-t", `${name}.node.people`, "-e", "-q", "-f", "%o\n"];
      let records = 0;
      for await (const offset of outputOf("kcat", [...read, "-X", "isolation.level=read_committed"]))
        records += Number(offset !== "");
      deepStrictEqual(records - ROWS, CHANGED);
      yield inMemory(`Passing a gap in 1M rows with ${CHANGED} events, as ${name}`, run);
      yield inMemory("Verifying those topics", await command("sink", "verify", name, ...configOf(name)));
    }
  } finally {
    await Promise.all([owner.close(), kafka.stop(), registry.stop()]);
  }
};
