/** Small commits through a server, one after another, while it folds in the background. */
import { ok, strictEqual } from "node:assert";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { Agent, type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type Benchmark, type Result, service, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";
import { editJsonl, edits } from "./people.js";

const ROWS = 1_000_000;
const COMMITS = 1000;
/** Until then the server is loading code and reading the metadata of the graph's files. */
const COLD_COMMITS = 3;
/** Enough updates that the next fold rewrites all the rows. */
const UNSETTLING_ROWS = 300_000;
const LIMIT = 10;

export const foldBenchmark: Benchmark = async function* (folder) {
  const store = await emptyGraph(join(folder, "graph"));
  await loadFile(store, await peopleFile(folder, ROWS));
  const bodies = edits(0, 2 * COMMITS, ROWS).map(editJsonl);
  const { child, url } = service(["serve", "--store", store, "--graph", "g", "--unauthenticated"]);
  const agent = new Agent({ keepAlive: true });
  const commitEach = async (some: readonly string[]): Promise<number[]> => {
    const [address, times] = [`${await url}/graphs/g/load/ndjson?mode=merge`, [] as number[]];
    for (const body of some) {
      const start = performance.now();
      const sent = request(address, { agent, method: "POST", headers: { "content-type": "application/x-ndjson" } });
      const [answer] = (await once(sent.end(body), "response")) as [IncomingMessage];
      strictEqual(answer.statusCode, 200, await text(answer));
      times.push(performance.now() - start);
    }
    return times;
  };
  try {
    const times = await commitEach(bodies.slice(0, COMMITS));
    const cold = times.slice(0, COLD_COMMITS).map((time) => time.toFixed(0));
    yield { work: `The first ${COLD_COMMITS} commits of 100 rows in a new server`, measured: `${cold.join(", ")} ms` };
    yield slowest(`The slowest of those ${COMMITS} commits, against their median`, times);
    yield slowest(`The same without the first ${COLD_COMMITS}`, times.slice(COLD_COMMITS));
    ok(readdirSync(join(store, "folds")).length >= COMMITS / 64);

    await loadFile(store, await peopleFile(folder, ROWS, 1, UNSETTLING_ROWS));
    const before = await baseOf(store);
    const beside = await commitEach(bodies.slice(COMMITS));
    ok((await baseOf(store)) !== before, "the rows were not rewritten meanwhile");
    yield slowest(`The slowest of ${COMMITS} more, beside a fold of all ${ROWS} rows`, beside);
  } finally {
    agent.destroy();
    child.kill();
    await once(child, "close");
  }
};

function slowest(work: string, times: readonly number[]): Result {
  const all = new Timings();
  for (const time of times) all.add(time);
  const most = Math.max(...times);
  const ratio = most / all.median;
  return {
    work,
    measured: `${ratio.toFixed(1)}×: ${most.toFixed(0)} ms against ${all.toString()}; p99 ${all.p99.toFixed(0)} ms, mean ${all.mean.toFixed(1)} ms`,
    target: `at most ${LIMIT}×`,
    met: ratio <= LIMIT,
  };
}

/** The oldest segment of the people. */
async function baseOf(path: string): Promise<string> {
  const { source, store } = await openGraph(path);
  const layouts = (await source.head("main")).commit.pins.map((pin) => store.layout(pin));
  return JSON.stringify((await Promise.all(layouts)).flat()[0]);
}
