/** Harms one file of a graph at a time, and sees what each kind of read makes of it. */
import { beforeAll, expect, it } from "vitest";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { objectsOf, put } from "./graphs.js";
import { seeded } from "./random.js";
import { readFeed, textOf } from "./replay.js";
import { FULL } from "./sample.js";
import { range } from "./tables.js";

const SCHEMA = `node Item { key: String @key  tag: String @unique  score: F64  parts: [I32]? }
edge Link: Item -> Item
node Note { key: String @key  text: String }`;
/** Just over one window, so that there are indexes. */
const ROWS = 8300;

const item = (n, score = n / 3, tag = `t${(n * 7919) % 10_007}`) => ({
  type: "Item",
  data: { key: `k${n}`, tag, score, parts: n % 4 === 0 ? null : [n, n % 5] },
});
const link = (id, from, to) => ({ edge: "Link", id, from: `k${from}`, to: `k${to}` });
const note = (n, revision) => ({ type: "Note", data: { key: `n${n}`, text: `${n * revision}.`.padEnd(4000, "x") } });
const spread = (count) => range(count).map((n) => 1 + Math.floor((n * (ROWS - 1)) / count));

async function build(place) {
  await LocalGraph.init(objectsAt(place), SCHEMA);
  const graph = await LocalGraph.open(objectsAt(place));
  const links = range(ROWS).map((n) => link(`e${n}`, n, (n * 31 + 7) % ROWS));
  const notes = (revision) => range(40).map((n) => note(n, revision));
  const loaded = await put(graph, [...range(ROWS).map((n) => item(n)), ...links, ...notes(1)]);
  const side = [...spread(20).map((n) => item(n + 1, -1, `side ${n}`)), link("side", 5, 8000), note(99, 1)];
  await put(graph, [...side, { type: "Item", id: "k4000", op: "delete" }], "merge", { branch: "side", from: "main" });
  // These are datasets with before images, and enough of them for a fold.
  for (const revision of [2, 3, 4, 5, 6]) await put(graph, [...notes(revision), item(0, revision)]);
  await cleanup(graph.store, { keep: 100, confirm: true });
  return { loaded, files: new Map(await objectsOf(graph)) };
}

async function written(graph, records) {
  return (await graph.commitChanges(await put(graph, records), {})).changes;
}

/** Each answers something that does not depend on ids or times. The number says how often it is tried. */
const READS = {
  poll: [2, async (graph) => (await readFeed((page) => graph.poll(page), { start: "beginning" })).changes],
  diff: [3, async (graph, { loaded }) => (await graph.diff({ from: loaded, to: "main" })).changes],
  export: [2, async (graph) => textOf(await graph.export({}))],
  update: [4, (graph) => written(graph, [...spread(40).map((n) => item(n, 0.5)), note(7, 9)])],
  unique: [
    4,
    (graph) =>
      put(graph, [...spread(20).map((n) => item(ROWS + n, 0, `t${n}x`)), item(-1, 0, item(8000).data.tag)]).catch(
        (error) => (error.code === "bad_request" ? error.message : Promise.reject(error)),
      ),
  ],
  endpoints: [
    4,
    (graph) =>
      written(graph, [
        ...spread(20).map((n) => ({ type: "Item", id: `k${n}`, op: "delete" })),
        ...spread(20).map((n) => link(`new ${n}`, n + 1, n + 2)),
      ]),
  ],
  merge: [
    3,
    async (graph) => {
      const { graph_commit_id: from } = (await graph.commits({})).commits[0];
      await graph.merge({ source: "side" });
      return (await graph.diff({ from, to: "main" })).changes;
    },
  ],
  fold: [1, (graph) => optimize(graph.store, undefined).then(async () => textOf(await graph.export({})))],
};

function kindOf(key: string) {
  const inDataset = /\.lance\/(?:_indices\/[^/]+\/(\w+)|_versions\/.*\.(\w+)$|(\w+))/.exec(key);
  return inDataset?.slice(1).find(Boolean) ?? key.replace(/^data\/.*\.|\/.*/, "");
}

/** `flips` is how many bits are flipped, one at a time. */
export function describeDamage(newPlace: () => string, flips: number) {
  let place, objects, graph, expected;
  const open = () => LocalGraph.open(objectsAt(place));

  /** Removes what a write has added. */
  async function undo() {
    for (const folder of ["branches", "commits", "folds", "data"])
      for (const { key } of await objects.walk(folder)) if (!graph.files.has(key)) await objects.remove(key);
  }

  async function outcome(read: string) {
    try {
      return JSON.stringify(await READS[read][1](await open(), graph));
    } catch (error) {
      return error;
    } finally {
      if (!["poll", "diff", "export"].includes(read)) await undo();
    }
  }

  /** The files that are missing just now. Only they may give a gap. */
  const lost = new Set();

  /** "right", "refused", or what went wrong. */
  async function verdict(read: string, harmed: readonly string[], mayBeNewer = false) {
    const found =
      read === "check"
        ? await check(LocalGraph.unverified(objectsAt(place)).store).catch((error) => error)
        : await outcome(read);
    if (found instanceof Error) {
      const { reason } = found.details ?? {};
      const isGap = reason === "gap" && harmed.some((key) => lost.has(key));
      // A commit that is asked for by its id, and whose record is lost, cannot be told from one that never was.
      const isUnknown = found.code === "not_found" && read === "diff" && lost.has(`commits/${graph.loaded}`);
      const named = isGap || isUnknown || (reason === "damaged" && harmed.includes(found.cause?.message));
      return named || (mayBeNewer && reason === "newer_format") ? "refused" : `${found.message} (${found.cause})`;
    }
    if (read !== "check") return found === expected[read] ? "right" : "a wrong answer";
    const named = found.problems.map(({ file }) => file);
    if (named.length === 0) return "unnoticed";
    return named.every((file) => harmed.includes(file)) ? "refused" : `it named ${named.join(", ")}`;
  }

  /** A store on S3 takes any key that ends in .lance for a dataset's folder, so the file goes with its folder. */
  async function lose(key: string) {
    if (!key.endsWith(".lance")) return objects.remove(key);
    const folder = /^.*?\.lance/.exec(key)[0];
    await objects.remove(folder);
    for (const [other, bytes] of graph.files)
      if (other.startsWith(`${folder}/`) && other !== key) await objects.overwrite(other, bytes);
  }

  /** `changes` has each harmed file's new content, or undefined for one that is lost. */
  async function during(changes, work) {
    for (const [key, bytes] of changes) await (bytes ? objects.overwrite(key, bytes) : lose(key));
    for (const [key, bytes] of changes) if (!bytes) lost.add(key);
    try {
      return await work();
    } finally {
      lost.clear();
      for (const [key] of changes) await objects.overwrite(key, graph.files.get(key));
    }
  }

  function chooser(seed: number) {
    const random = seeded(seed);
    const byKind = new Map();
    for (const key of graph.files.keys()) byKind.set(kindOf(key), [...(byKind.get(kindOf(key)) ?? []), key]);
    // Most of the harm goes where the rows are.
    const kinds = [...byKind.keys(), ...Array(5).fill("data"), ...Array(3).fill("page_data")].sort();
    const reads = Object.entries(READS).flatMap(([read, [weight]]) => Array(weight).fill(read));
    const largestFirst = (keys) => keys.toSorted((a, b) => graph.files.get(b).length - graph.files.get(a).length);
    return {
      random,
      read: () => random.pick([...reads, "check"]),
      files: () => largestFirst(byKind.get(random.pick(kinds))),
      file: (keys) => keys[random.below(1 + random.below(keys.length))],
    };
  }

  beforeAll(async () => {
    objects = objectsAt((place = newPlace()));
    graph = await build(place);
    expected = {};
    for (const read of Object.keys(READS)) expect((expected[read] = await outcome(read)), read).toBeTypeOf("string");
  }, 120_000);

  it("has every kind of file, and reads that depend on them", () => {
    expect([...new Set([...graph.files.keys()].map(kindOf))]).toEqual(
      expect.arrayContaining(
        "graph.json schemas branches commits folds cleanups windows manifest data page_data page_lookup".split(" "),
      ),
    );
    expect(expected.unique).toContain('with \\"k8000\\"');
    expect(JSON.parse(expected.endpoints)).toHaveLength(80);
  });

  it(`gives the right answer or names the file, after each of ${flips} flipped bits`, { timeout: 0 }, async () => {
    const choose = chooser(flips);
    const [counts, wrong] = [{}, []];
    for (let flip = 0; flip < flips; flip++) {
      const [key, read] = [choose.file(choose.files()), choose.read()];
      const bytes = Buffer.from(graph.files.get(key));
      // The end of one of Lance's files says where everything else is.
      const at = bytes.length - 1 - choose.random.below(Math.min(bytes.length, choose.random.pick([512, 1e9, 1e9])));
      const bit = choose.random.below(8);
      bytes[at] ^= 1 << bit;
      // A format's number is outside the checksum, and so are the case of the checksum's digits and the spaces after it.
      const inFirstLine = !key.includes(".lance/") && at <= graph.files.get(key).indexOf("\n");
      const found = await during([[key, bytes]], () => verdict(read, [key], inFirstLine));
      if (!["right", "refused", ...(inFirstLine ? ["unnoticed"] : [])].includes(found))
        wrong.push(`${read} with bit ${bit} of byte ${at} of ${key}: ${found}`);
      for (const label of [read, kindOf(key), "all"]) (counts[label] ??= {})[found] = (counts[label][found] ?? 0) + 1;
    }
    if (FULL) console.table(counts);
    expect(wrong).toEqual([]);
    expect(counts.all.refused).toBeGreaterThan(flips / 5);
  });

  it("has check name each file of rows that is lost", async () => {
    const keys = [...graph.files.keys()].filter((key) => kindOf(key) === "data");
    for (const key of FULL ? keys : keys.slice(0, 2))
      expect(await during([[key, undefined]], () => verdict("check", [key])), key).toBe("refused");
  });

  it("does the same for a file that is cut short, lost or swapped with another", { timeout: 0 }, async () => {
    const choose = chooser(flips + 1);
    const wrong = [];
    const rounds = Math.max(15, flips / 5);
    let refused = 0;
    for (let round = 0; round < rounds; round++) {
      const [keys, read] = [choose.files(), choose.read()];
      const [key, other] = [choose.file(keys), choose.random.pick(keys)];
      const [bytes, others] = [graph.files.get(key), graph.files.get(other)];
      const harms = { cut: [[key, bytes.subarray(0, choose.random.below(bytes.length - 1))]] };
      // Nothing names a branch's newest slot, a fold or a cleanup's record.
      if (/^(data|commits|schemas)\//.test(key)) harms.lost = [[key, undefined]];
      if (!bytes.equals(others))
        harms.swapped = [
          [key, others],
          [other, bytes],
        ];
      const [harm, changes] = choose.random.pick(Object.entries(harms));
      const found = await during(changes, () =>
        verdict(
          read,
          changes.map(([harmed]) => harmed),
        ),
      );
      if (found === "refused") refused++;
      else if (found !== "right") wrong.push(`${read} with ${key} ${harm}: ${found}`);
    }
    if (FULL) console.log(`${refused} of ${rounds} were refused`);
    expect(wrong).toEqual([]);
    expect(refused).toBeGreaterThan(0);
  });
}
