/** Values at the ends of their types' ranges, wherever a unit is converted. */
import { join } from "node:path";
import { expect, it } from "vitest";
import { DebeziumEncoder } from "../../feed/encode/debezium/envelope.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { deliver, subscriptionTo } from "../support/subscriptions.js";

const [MAX32, MAX64] = [2n ** 31n - 1n, 2n ** 63n - 1n];

describeWithPylance("a value at the end of its range", () => {
  const python = pylance("current");

  /** One version for each value, in a column `t`. Python's integers are exact, so the values travel as text. */
  async function tableOf(type, values) {
    const db = tempFolder();
    await python(
      `
      for at, value in enumerate(values):
          raw = pa.array([int(value)], pa.int32() if (${type}).bit_width == 32 else pa.int64()).view(${type})
          lance.write_dataset(pa.table({"id": [at], "t": raw}), root, mode="append" if at else "create")`,
      { values: values.map(String), root: join(db, "docs.lance") },
    );
    return db;
  }

  async function inDebezium(db, key = "id", exclude = []) {
    const table = await LocalTable.open(db, "docs", { key: [key] });
    const encoder = new DebeziumEncoder({
      source: "g",
      branch: "main",
      prefix: "p",
      decimals: "precise",
      version: "1",
    });
    const scope = { schema_changes: "emit", exclude };
    const sent = [];
    try {
      await deliver(subscriptionTo(table, { scope, start: "beginning", encoder }), ({ about, json }) => {
        if (about === "entity") sent.push(/"t":(-?\d+)/.exec(json)?.[1]);
      });
    } catch (error) {
      return { sent, error };
    }
    return { sent };
  }

  it.each([
    ['pa.timestamp("s")', MAX64 / 1000n, 1n, "id"],
    ['pa.timestamp("s")', -MAX64 / 1000n, -1n, "t"],
    ['pa.time32("s")', MAX32 / 1000n, 1n, "id"],
  ])("is refused in Debezium's envelope when %s overflows beyond %s", async (type, last, step, key) => {
    const db = await tableOf(type, [last, last + step]);
    const { sent, error } = await inDebezium(db, key);
    expect([sent, error?.details.reason]).toEqual([[String(last * 1000n)], "value_out_of_range"]);
    expect(error.message).toMatch(key === "id" ? /column "t" of node docs "1"/ : /column "t" of node docs "-/);
    expect(await inDebezium(db, key, ["docs.t"])).toEqual({ sent: [undefined, undefined] });
  });

  it.each([
    ['pa.timestamp("ms")', MAX64],
    ['pa.timestamp("ns")', MAX64],
    ['pa.duration("s")', MAX64],
    ['pa.time64("us")', MAX64],
    ["pa.date64()", MAX64],
    ["pa.date32()", MAX32],
  ])("keeps every digit in Debezium's envelope as %s", async (type, most) => {
    const values = [most, -most - 1n];
    expect(await inDebezium(await tableOf(type, values))).toEqual({ sent: values.map(String) });
  });

  it("keeps every digit in an Arrow file", async () => {
    const [db, out] = [tempFolder(), tempFolder()];
    await python(
      `
      units = ["s", "ms", "us", "ns"]
      types = [pa.timestamp(u, z) for u in units for z in [None, "UTC"]] + [pa.duration(u) for u in units]
      types += [pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"), pa.uint64()]
      raw = lambda t: pa.int32() if t.bit_width == 32 else pa.int64()
      ends = lambda t: [2 ** (t.bit_width - 1) - 1, -(2 ** (t.bit_width - 1))]
      columns = {f"c{n}": pa.array(ends(t), raw(t)).view(t) for n, t in enumerate(types)}
      lance.write_dataset(pa.table({"id": [0, 1], **columns}), root)`,
      { root: join(db, "docs.lance") },
    );
    const source = ["--lancedb", db, "--table", "docs", "--start", "beginning"];
    const { stdout } = await graphfeed(["changes", "poll", ...source, "--format", "arrow", "--out", out]);
    const wrong = await python(
      `
      after = pa.ipc.open_file(path).read_all()["after"].combine_chunks()
      result = [str(t) for n, t in enumerate(types) if after.field(f"c{n}").view(raw(t)).to_pylist() != ends(t)]`,
      { path: stdout.trim() },
    );
    expect(wrong).toEqual([]);
  });
});
