/** What a large table, a long history or a wide schema adds to small operations, and what starting a process costs. */
import { deepStrictEqual } from "node:assert";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import type { LocalGraph } from "../src/api/local-graph.js";
import { promote } from "../src/graph/promote/promote.js";
import { atMost, type Benchmark, MAIN, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";
import { edit, editJsonl, jsonl, person, picked, SCHEMA } from "./people.js";

const PLAIN = { rows: 100_000, commits: 10, types: 2 };
const WARM_UP = 50;
const WARM_ROUNDS = 200;
const COLD_ROUNDS = 11;
/** The short history is made anew after this many warm rounds, of which the first only warms its handles. */
const SHORT_ROUNDS = 6;
const WORKS = [
  ["commit", "A one-row commit", 1.5],
  ["poll", "A poll of it", 1.5],
  ["diff", "A diff of it", 1.5],
  ["hundred", "A 100-row commit", 2],
  ["dry", "A dry run of a 100-row merge", 2],
] as const;

type Times = Record<(typeof WORKS)[number][0], Timings>;

function newTimes(): Times {
  return {
    commit: new Timings(),
    poll: new Timings(),
    diff: new Timings(),
    hundred: new Timings(),
    dry: new Timings(),
  };
}

const node = async (...args: string[]): Promise<string> => (await promisify(execFile)(process.execPath, args)).stdout;

class Subject {
  readonly warm = newTimes();
  readonly cold = newTimes();
  private revision = 0;
  private edited = 0;

  private constructor(
    readonly writer: LocalGraph,
    private readonly reader: LocalGraph,
    /** Another, which has not just polled the same commit. */
    private readonly differ: LocalGraph,
    private readonly rows: number,
  ) {}

  /** Every type but the edge has rows. */
  static async make(folder: string, { rows, commits, types }: typeof PLAIN): Promise<Subject> {
    const others = Array.from({ length: types - 2 }, (_, index) => `Other${index}`);
    const schema = [SCHEMA, ...others.map((name) => `node ${name} { key: String @key }`)].join("\n");
    const store = await emptyGraph(join(folder, randomUUID()), schema);
    await loadFile(store, await peopleFile(folder, rows));
    const subject = new Subject(await openGraph(store), await openGraph(store), await openGraph(store), rows);
    const records = [...jsonl(others.length, (step) => ({ type: others[step], data: { key: "one" } }))];
    await subject.writer.load([Buffer.from(records.join(""))], {});
    for (let made = 1; made < commits; made++) await subject.writer.load([subject.nextRow()], {});
    return subject;
  }

  async warmRound(times: Times): Promise<void> {
    const [from, row] = [await this.head(), this.nextRow()];
    await times.commit.time(() => this.writer.load([row], {}));
    const { blocks } = await times.poll.time(() => this.reader.poll({ start: `after:${from}` }));
    const { changes } = await times.diff.time(() => this.differ.diff({ from, to: "main" }));
    deepStrictEqual([changes.length, blocks.map((block) => block.changes)], [1, [changes]]);

    const [source, rows] = [await this.draft(), this.nextHundred()];
    await times.hundred.time(() => this.writer.load([rows], {}));
    deepStrictEqual((await times.dry.time(() => this.reader.merge({ source, dry_run: true }))).outcome, "merged");
  }

  async coldRound(data: string): Promise<void> {
    const [from, { uri }] = [await this.head(), this.writer];
    const load = (): Promise<string> => node(MAIN, "load", "--data", data, "--mode", "merge", uri);
    const run = (...args: string[]): Promise<string> => node(MAIN, ...args, "--store", uri, "--json");
    await writeFile(data, this.nextRow());
    await this.cold.commit.time(load);
    const printed = [
      await this.cold.poll.time(() => run("changes", "poll", "--start", `after:${from}`)),
      await this.cold.diff.time(() => run("diff", "--from", from, "--to", "main")),
    ];
    for (const text of printed) deepStrictEqual(text.match(/"op":"\w+"/g), ['"op":"update"']);

    const source = await this.draft();
    await writeFile(data, this.nextHundred());
    await this.cold.hundred.time(load);
    const dry = await this.cold.dry.time(() => run("branch", "merge", source, "--dry-run"));
    deepStrictEqual((JSON.parse(dry) as { outcome: string }).outcome, "merged");
  }

  private async head(): Promise<string> {
    return (await this.writer.source.head("main")).commit.id;
  }

  private async draft(): Promise<string> {
    const branch = `draft${this.edited}`;
    await this.writer.load([this.nextHundred()], { branch, from: "main" });
    return branch;
  }

  /** From the end of the order whose start `edit` takes. */
  private nextRow(): Buffer {
    const row = person(picked(this.rows - ++this.revision, this.rows), this.revision);
    return Buffer.from(editJsonl({ puts: [row], deletes: [] }));
  }

  private nextHundred(): Buffer {
    return Buffer.from(editJsonl(edit(this.edited++, this.rows)));
  }
}

export const flatBenchmark: Benchmark = async function* (folder) {
  const plain = await Subject.make(folder, PLAIN);
  const large = await Subject.make(folder, { ...PLAIN, rows: 10_000_000 });
  const deep = await Subject.make(folder, { ...PLAIN, commits: 10_000 });
  const wide = await Subject.make(folder, { ...PLAIN, types: 100 });
  const all = [plain, large, deep, wide];
  // Cold first, while the plain history is still short.
  for (let round = 0; round < COLD_ROUNDS; round++)
    for (const subject of all) await subject.coldRound(join(folder, "rows.jsonl"));
  const shallow = { warm: newTimes(), cold: plain.cold };
  let short = plain;
  for (let round = -WARM_UP; round < WARM_ROUNDS; round++) {
    for (const subject of all) await subject.warmRound(round < 0 ? newTimes() : subject.warm);
    if (round >= 0 && round % SHORT_ROUNDS === 0) short = await Subject.make(folder, { ...PLAIN, commits: 4 });
    if (round >= 0) await short.warmRound(round % SHORT_ROUNDS === 0 ? newTimes() : shallow.warm);
  }
  for (const [sizes, subject, base] of [
    ["10M rows against 100k", large, plain],
    ["10,000 commits against 10", deep, shallow],
    ["100 types against 2", wide, plain],
  ] as const)
    for (const heat of ["warm", "cold"] as const)
      for (const [work, name, limit] of WORKS)
        yield atMost(`${name}, ${heat}, ${sizes}`, limit, subject[heat][work], base[heat][work]);

  const { store, uri } = plain.writer;
  await promote(store);
  const opening = "require(process.argv[1]).connect(process.argv[2]).then((db) => db.openTable('node.Person'))";
  const lance = createRequire(import.meta.url).resolve("@lancedb/lancedb");
  const [bare, help, opened, polled] = [new Timings(), new Timings(), new Timings(), new Timings()];
  for (let round = 0; round < COLD_ROUNDS; round++) {
    await bare.time(() => node("-e", "0"));
    await help.time(() => node(MAIN, "--help"));
    await opened.time(() => node("-e", opening, lance, join(uri, "tables")));
    await polled.time(() => node(MAIN, "changes", "poll", "--store", uri));
  }
  yield atMost("`graphfeed --help` against `node -e 0`", 2, help, bare);
  yield atMost("A cold idle poll against a script that opens a Lance table", 1.5, polled, opened);
};
