/** What a long history or a wide schema adds to small operations, and what starting a process costs. */
import { deepStrictEqual } from "node:assert";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { LocalGraph, objectsAt } from "../src/graph/local-graph.js";
import { promote } from "../src/graph/promote/promote.js";
import { atMost, type Benchmark, MAIN, Timings } from "./measure.js";
import { jsonl, person, SCHEMA } from "./people.js";

const ROWS = 1000;
const WARM_UP = 50;
const WARM_ROUNDS = 200;
const COLD_ROUNDS = 11;
const WORKS = [
  ["commit", "A one-row commit"],
  ["poll", "A poll of it"],
  ["diff", "A diff of it"],
] as const;

type Times = Record<(typeof WORKS)[number][0], Timings>;

const newTimes = (): Times => ({ commit: new Timings(), poll: new Timings(), diff: new Timings() });
const node = async (...args: string[]): Promise<string> => (await promisify(execFile)(process.execPath, args)).stdout;

class Subject {
  readonly warm = newTimes();
  readonly cold = newTimes();
  private revision = 0;

  private constructor(
    readonly writer: LocalGraph,
    private readonly reader: LocalGraph,
  ) {}

  /** Every type but the edge has rows. */
  static async make(store: string, types: number, commits: number): Promise<Subject> {
    const others = Array.from({ length: types - 2 }, (_, index) => `Other${index}`);
    const schema = [SCHEMA, ...others.map((name) => `node ${name} { key: String @key }`)].join("\n");
    await LocalGraph.init(objectsAt(store), schema);
    const subject = new Subject(await LocalGraph.open(objectsAt(store)), await LocalGraph.open(objectsAt(store)));
    const records = [
      ...jsonl(ROWS, (step) => ({ type: "Person", data: person(step) })),
      ...jsonl(others.length, (step) => ({ type: others[step], data: { key: "one" } })),
    ];
    await subject.writer.load([Buffer.from(records.join(""))], {});
    for (let made = 1; made < commits; made++) await subject.writer.load([subject.nextRow()], {});
    return subject;
  }

  async warmRound(times: Times): Promise<void> {
    const [from, row] = [await this.head(), this.nextRow()];
    await times.commit.time(() => this.writer.load([row], {}));
    const { blocks } = await times.poll.time(() => this.reader.poll({ start: `after:${from}` }));
    const { changes } = await times.diff.time(() => this.reader.diff({ from, to: "main" }));
    deepStrictEqual([changes.length, blocks.map((block) => block.changes)], [1, [changes]]);
  }

  async coldRound(data: string): Promise<void> {
    const [from, { uri }] = [await this.head(), this.writer];
    await writeFile(data, this.nextRow());
    await this.cold.commit.time(() => node(MAIN, "load", "--data", data, "--mode", "merge", uri));
    const read = (...args: string[]): Promise<string> => node(MAIN, ...args, "--store", uri, "--json");
    const printed = [
      await this.cold.poll.time(() => read("changes", "poll", "--start", `after:${from}`)),
      await this.cold.diff.time(() => read("diff", "--from", from, "--to", "main")),
    ];
    for (const text of printed) deepStrictEqual(text.match(/"op":"\w+"/g), ['"op":"update"']);
  }

  private async head(): Promise<string> {
    return (await this.writer.source.head("main")).commit.id;
  }

  private nextRow(): Buffer {
    return Buffer.from(JSON.stringify({ type: "Person", data: person(++this.revision % ROWS, this.revision) }));
  }
}

export const flatBenchmark: Benchmark = async function* (folder) {
  const plain = await Subject.make(join(folder, "plain"), 2, 10);
  const others = new Map([
    ["10,000 commits against 10", await Subject.make(join(folder, "deep"), 2, 10_000)],
    ["100 types against 2", await Subject.make(join(folder, "wide"), 100, 10)],
  ]);
  const all = [plain, ...others.values()];
  // Cold first, while the short histories are still short.
  for (let round = 0; round < COLD_ROUNDS; round++)
    for (const subject of all) await subject.coldRound(join(folder, "row.jsonl"));
  for (let round = 0; round < WARM_UP + WARM_ROUNDS; round++)
    for (const subject of all) await subject.warmRound(round < WARM_UP ? newTimes() : subject.warm);
  for (const [sizes, subject] of others)
    for (const heat of ["warm", "cold"] as const)
      for (const [work, name] of WORKS)
        yield atMost(`${name}, ${heat}, ${sizes}`, 1.5, subject[heat][work], plain[heat][work]);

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
