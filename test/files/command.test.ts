import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { tableFromArrays, tableToIPC } from "apache-arrow";
import { describe, expect, it } from "vitest";
import { served } from "../server/shop.js";
import { graphfeed, MAIN } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { jsonl, newGraph, reopen } from "../support/graphs.js";
import { exported } from "./data-files.js";

const SCHEMA = "node Person { name: String @key  height: F64? @range(height, 0..3) }";

describe.each(["directly", "through a server"])("load, %s,", (way) => {
  async function setUp() {
    const graph = await newGraph(SCHEMA);
    const cwd = tempFolder();
    const source =
      way === "directly" ? ["--store", graph.uri] : ["--server", (await served(graph)).url, "--graph", "shop"];
    const run = (line: string, input?) =>
      graphfeed([...line.split(" "), ...source, "--quiet", "--yes"], { cwd, input });
    const load = (name: string, bytes, flags = "") => {
      if (name !== "-") writeFileSync(join(cwd, name), bytes);
      return run(`load --data ${name} ${flags}`.trim(), bytes);
    };
    return { graph, source, run, load };
  }

  it("makes a feed of just the differences from nightly dumps, in whichever format they come", async () => {
    const { load, run } = await setUp();
    const overwrite = "--type Person --mode overwrite";
    const third = { height: Float64Array.of(1.5, 1.85, 1.6), name: ["ana", "bo", "di"] };
    const same = third.name.map((name, at) => ({ type: "Person", data: { name, height: third.height[at] } }));
    const loads = [
      await load("people.csv", "name,height\nana,1.5\nbo,1.8\ncy,\n", "--type Person"),
      await load("-", gzipSync("HEIGHT;Name\r\n1,6;di\r\n1,85;bo\r\n1,50;ana\r\n"), overwrite),
      await load("people.arrow", tableToIPC(tableFromArrays(third), "file"), overwrite),
      await load("people.jsonl.gz", gzipSync(jsonl(same)), "--mode overwrite"),
    ];
    expect(loads.map(({ code, stderr }) => [code, stderr])).toEqual(Array(4).fill([0, ""]));
    const { blocks } = JSON.parse((await run("changes poll --start beginning --json")).stdout);
    expect(blocks.slice(-4).map(({ changes }) => changes.map(({ op, id }) => `${op} ${id}`))).toEqual([
      ["insert ana", "insert bo", "insert cy"],
      ["update bo", "delete cy", "insert di"],
      [],
      [],
    ]);
  });

  it("names the user's file and line, and commits nothing", async () => {
    const { load, graph } = await setUp();
    expect(
      await load(
        "p.tsv",
        "People\n\nname\theight\nana\t1,5\n\nbo\t18\n",
        "--type Person --delimiter tab --header-line 3",
      ),
    ).toMatchObject({
      code: 1,
      stderr: "error: p.tsv: line 6: Person.height: 18 is outside @range 0..3\n",
    });
    const many = jsonl(Array.from({ length: 20_000 }, (_, n) => ({ type: "Person", data: { name: `p${n}` } })));
    expect(await load("-", gzipSync(many).subarray(0, -8), "--mode merge")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: standard input: the gzip file is cut short/),
    });
    expect(await exported(await reopen(graph.uri))).toBe("");
  });

  it("reads a table by the schema of the branch that it forks", async () => {
    const { load } = await setUp();
    const { stdout } = await load("-", "name,height\nana,1\n", "--type Person --branch new --from main");
    expect(stdout).toContain("loaded 1 record (merge) on the new branch new");
  });

  it("ends on a refusal though its input stays open", async () => {
    const { source } = await setUp();
    const child = spawn(process.execPath, [MAIN, "load", "--data", "-", "--type", "Person", ...source]);
    child.stdin.on("error", () => undefined).write(`name,height\n${"ana,tall\n".repeat(200)}`);
    expect(await once(child, "exit")).toEqual([1, null]);
  });

  if (way !== "directly")
    it("is refused at the server's limit, however well the file packs", async () => {
      const { load } = await setUp();
      const member = gzipSync(`${"x".repeat(1 << 16)},1\n`.repeat(64));
      const gigabytes = Buffer.concat([gzipSync("name,height\n"), ...Array(1000).fill(member)]);
      expect((await load("big.csv.gz", gigabytes, "--type Person")).stderr).toMatch(
        /at most 32 MiB.*--store.*plain JSONL/,
      );
    });
});

it.each([
  ["--mode merge --decimal comma", "--decimal is for CSV, TSV, Arrow and Parquet"],
  ["--mode overwirte", 'did you mean "overwrite"?'],
])("load %s is a usage error", async (flags, message) => {
  expect(await graphfeed(["load", "g", "--data", "f", ...flags.split(" ")])).toMatchObject({
    code: 64,
    stderr: expect.stringContaining(message),
  });
});

it("says what an overwrite changed, its deletes included", async () => {
  const { uri } = await newGraph("node Person { name: String @key  height: F64? }");
  const overwrite = async (input) =>
    (await graphfeed(["load", "--data", "-", "--type", "Person", "--mode", "overwrite", uri], { input })).stderr;
  await overwrite("name,height\nana,1.5\nbo,1.8\ncy,\n");
  expect(await overwrite("name,height\nana,1.6\n")).toMatch(/it changed:\n {2}node Person {2}\+0 ~1 -2\n$/);
  expect(await overwrite("name,height\nana,1.6\n")).toMatch(/nothing differs\n$/);
});
