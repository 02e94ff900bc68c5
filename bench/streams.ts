/** A thousand SSE readers of one server, one of which never reads. */
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { join } from "node:path";
import { initGraph } from "../src/index.js";
import { type Result, service, Timings } from "./measure.js";
import { jsonl, person, SCHEMA } from "./people.js";
import { peakMegabytes } from "./process-status.js";

const READERS = 1000;
/** Together about 12 MB, more than the stalled reader's socket can hold. */
const COMMITS = 200;
const ROWS = 200;
const BLOCK = '{"cause":';

export async function* streamBenchmark(folder: string): AsyncGenerator<Result> {
  const store = join(folder, "graph");
  const graph = await initGraph(store, SCHEMA);
  const server = service(["serve", "--store", store, "--graph", "g", "--unauthenticated"]);
  const url = `${await server.url}/graphs/g/changes/stream`;
  const open = async (): Promise<IncomingMessage> =>
    ((await once(get(url, { agent: false }), "response")) as [IncomingMessage])[0].on("error", () => undefined);
  const stalled = await open();
  const readers = await Promise.all(Array.from({ length: READERS - 1 }, open));

  let [served, awaited] = [0, 0];
  let allServed = (): void => undefined;
  const counts = readers.map((reader) => {
    const count = { blocks: 0, bytes: 0 };
    let tail = "";
    reader.on("data", (chunk: Buffer) => {
      let found = Number((tail + chunk.toString("latin1", 0, BLOCK.length - 1)).includes(BLOCK));
      for (let at = chunk.indexOf(BLOCK); at >= 0; at = chunk.indexOf(BLOCK, at + 1)) found++;
      tail = (tail + chunk.toString("latin1", Math.max(0, chunk.length - BLOCK.length))).slice(1 - BLOCK.length);
      count.bytes += chunk.length;
      count.blocks += found;
      if ((served += found) === awaited) allServed();
    });
    return count;
  });
  const fanOut = new Timings();
  for (let commit = 0; commit < COMMITS; commit++) {
    awaited += readers.length;
    const everyone = new Promise<void>((resolve) => (allServed = resolve));
    await graph.load([...jsonl(ROWS, (index) => ({ type: "Person", data: person(index, commit) }))].join(""));
    await fanOut.time(() => everyone);
  }

  const peak = peakMegabytes(server.child.pid);
  server.child.kill("SIGKILL");
  for (const reader of [stalled, ...readers]) reader.destroy();
  const whole = counts.filter(({ blocks }) => blocks === COMMITS).length;
  const megabytes = ((counts[0]?.bytes ?? 0) / 1e6).toFixed(0);
  yield {
    work: `${READERS} SSE readers, one stalled, through ${COMMITS} commits of ${ROWS} rows`,
    measured: `${peak.toFixed(0)} MB RSS; ${whole} got all ${megabytes} MB; a commit reaches the last in ${fanOut.toString()}`,
    target: "under 512 MB, all others served",
    met: peak < 512 && whole === READERS - 1,
  };
}
