/** How long a small request waits in a server that is making its largest answers. */
import { deepStrictEqual } from "node:assert";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { ARROW_STREAM } from "../src/client/protocol.js";
import { type Benchmark, type Result, service, Timings } from "./measure.js";
import { emptyGraph, headOf, loadFile, peopleFile } from "./ours.js";

const ROWS = 300_000;
const ROUNDS = 5;
const PAGES = 10;

export const promptnessBenchmark: Benchmark = async function* (folder) {
  const store = await emptyGraph(join(folder, "graph"));
  await loadFile(store, await peopleFile(folder, ROWS));
  const after = await headOf(store);
  await loadFile(store, await peopleFile(folder, ROWS, 1, 100_000));
  yield* waitsIn(store, after);
};

/** The commit that follows `after` must fill `PAGES` of the largest pages. */
export async function* waitsIn(store: string, after: string): AsyncGenerator<Result> {
  const server = service(["serve", "--store", store, "--graph", "g", "--unauthenticated"]);
  const agent = new Agent({ keepAlive: true });
  try {
    const graph = `${await server.url}/graphs/g`;
    const { cursor } = (await (await fetch(`${graph}/changes`)).json()) as { cursor: string };
    const idlePoll = (): Promise<void> => drain(agent, `${graph}/changes?cursor=${cursor}`);
    const urls = await pageUrls(`${graph}/changes?type=Person&limit=8192`, after);
    const pages = async (accept: string): Promise<void> => {
      for (const url of urls) await drain(agent, url, accept);
    };
    const rows = (route: string, body: object, accept?: string): Promise<void> =>
      drain(agent, `${graph}/${route}`, accept, JSON.stringify(body));
    for (const [work, large] of [
      ["the largest pages in JSON", () => pages("application/json")],
      ["the largest pages in Arrow", () => pages(ARROW_STREAM)],
      ["an export in JSON", () => rows("export", {})],
      ["a baseline in Arrow", () => rows("changes/baseline", { type: ["Person"] }, ARROW_STREAM)],
    ] as const) {
      const [slowest, all] = [new Timings(), new Timings()];
      await waitsDuring(large, idlePoll);
      for (let round = 0; round < ROUNDS; round++) {
        const waits = await waitsDuring(large, idlePoll);
        for (const wait of waits) all.add(wait);
        slowest.add(Math.max(...waits));
      }
      yield {
        work: `The slowest idle poll beside ${work}`,
        measured: `${slowest.toString()}; all of them ${all.toString()}`,
      };
    }
  } finally {
    agent.destroy();
    server.child.kill();
  }
}

async function pageUrls(feed: string, after: string): Promise<string[]> {
  const urls = [`${feed}&start=after:${after}`];
  while (urls.length < PAGES) {
    const page = (await (await fetch(urls.at(-1) ?? "")).json()) as { next_page_token: string };
    urls.push(`${feed}&page_token=${page.next_page_token}`);
  }
  return urls;
}

/** The times of small requests, each made as soon as the one before it is answered. */
async function waitsDuring(large: () => Promise<void>, small: () => Promise<void>): Promise<number[]> {
  const state = { running: true };
  const ending = large().finally(() => (state.running = false));
  const waits: number[] = [];
  while (state.running) {
    const start = performance.now();
    await small();
    waits.push(performance.now() - start);
  }
  await ending;
  return waits;
}

/** The answer is thrown away as it comes, so that reading it does not delay this process's other requests. */
async function drain(agent: Agent, url: string, accept = "*/*", body?: string): Promise<void> {
  const headers = { accept, ...(body !== undefined && { "content-type": "application/json" }) };
  const status = await new Promise((resolve, reject) => {
    request(url, { agent, headers, method: body === undefined ? "GET" : "POST" }, (response) => {
      response
        .on("error", reject)
        .on("end", () => resolve(response.statusCode))
        .resume();
    })
      .on("error", reject)
      .end(body);
  });
  deepStrictEqual(status, 200);
}
