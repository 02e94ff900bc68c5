/** Idle polls of a graph against an empty Fastify route. The client could cap the quicker one, so their processor time is shown too. */
import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { type Benchmark, service, Timings } from "./measure.js";
import { emptyGraph, loadFile, peopleFile } from "./ours.js";
import { busyMilliseconds } from "./process-status.js";

const CONNECTIONS = 32;
const REQUESTS = 20_000;
const ROUNDS = 9;
const EMPTY_ROUTE = `
  const app = (await import(process.argv[1])).default();
  app.get("/", () => ({}));
  console.log(await app.listen({ host: "127.0.0.1", port: 0 }));`;

export const idleRateBenchmark: Benchmark = async function* (folder) {
  const store = await emptyGraph(join(folder, "graph"));
  await loadFile(store, await peopleFile(folder, 1000));
  const ours = service(["serve", "--store", store, "--graph", "g", "--unauthenticated"]);
  const bare = spawn(process.execPath, ["--input-type=module", "-e", EMPTY_ROUTE, import.meta.resolve("fastify")], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const empty = new URL(String(await once(bare.stdout, "data")).trim());
    const feed = `${await ours.url}/graphs/g/changes`;
    const idle = await (await fetch(feed)).text();
    const poll = new URL(`${feed}?cursor=${(JSON.parse(idle) as { cursor: string }).cursor}`);
    const [polls, empties] = [new Timings(), new Timings()];
    const round = async (ourTimes: Timings, theirTimes: Timings): Promise<number[]> => {
      await ourTimes.time(() => request(poll, idle));
      await theirTimes.time(() => request(empty, "{}"));
      return [ours.child, bare].map(({ pid }) => busyMilliseconds(pid));
    };
    const warm = await round(new Timings(), new Timings());
    let spent = warm;
    for (let count = 0; count < ROUNDS; count++) spent = await round(polls, empties);
    const busy = spent.map((total, index) => Math.round((1000 * (total - (warm[index] ?? NaN))) / (ROUNDS * REQUESTS)));
    const share = empties.median / polls.median;
    const rate = (timings: Timings): string => `${(REQUESTS / timings.median).toFixed(1)}k a second`;
    yield {
      work: "Idle polls over HTTP, logged, against an empty Fastify route",
      measured: `${Math.round(share * 100)}%: ${rate(polls)} against ${rate(empties)}; ${REQUESTS} in ${polls.toString()} against ${empties.toString()}; ${busy.join(" against ")} µs of processor each`,
      target: "at least 50%",
      met: share >= 0.5,
    };
  } finally {
    for (const child of [ours.child, bare]) child.kill();
  }
};

/** Over bare sockets, since an HTTP client would be slower than either server. */
async function request({ port, pathname, search }: URL, body: string): Promise<void> {
  const [asking, ending] = [Buffer.from(`GET ${pathname}${search} HTTP/1.1\r\nHost: bench\r\n\r\n`), `\r\n\r\n${body}`];
  let [left, answered] = [REQUESTS, 0];
  const connection = async (): Promise<void> => {
    const socket = connect({ host: "127.0.0.1", port: Number(port), noDelay: true });
    const ask = (): unknown => (left-- > 0 ? socket.write(asking) : socket.end());
    let answer = "";
    socket.setEncoding("latin1").on("data", (text: string) => {
      if (!(answer += text).endsWith("}")) return;
      if (answer.startsWith("HTTP/1.1 200") && answer.endsWith(ending)) answered++;
      answer = "";
      ask();
    });
    ask();
    await once(socket, "close");
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, connection));
  deepStrictEqual(answered, REQUESTS);
}
