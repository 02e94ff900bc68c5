/** The console's view of a commit of a million updates, against one of a hundred. Each round has a new server and a new visitor. */
import { join } from "node:path";
import { startChromium } from "../test/rig/chromium.js";
import { atMost, type Benchmark, service, Timings } from "./measure.js";
import { emptyGraph, headOf, loadFile, peopleFile } from "./ours.js";
import { keyOf } from "./people.js";

const ROUNDS = 7;

export const consoleBenchmark: Benchmark = async function* (folder) {
  const browser = await startChromium();
  const measure = async (rows: number): Promise<Record<"first" | "counts" | "next", Timings> & { nodes: number }> => {
    const store = await emptyGraph(join(folder, `graph-${rows}`));
    for (const revision of [0, 1]) await loadFile(store, await peopleFile(folder, rows, revision));
    const result = { first: new Timings(), counts: new Timings(), next: new Timings(), nodes: 0 };
    for (let round = 0; round < ROUNDS; round++) {
      const server = service(["serve", "--store", store, "--graph", "g", "--unauthenticated"]);
      const link = `${await server.url}/console#/g/commit?id=${await headOf(store)}`;
      const page = await browser.newPage();
      // Playwright's own wait backs off by up to half a second, and this one looks at every frame.
      const shown = (text: string): Promise<unknown> =>
        page.waitForFunction((wanted) => document.body.textContent.includes(wanted), text);
      const start = performance.now();
      await result.first.time(() => page.goto(link).then(() => shown(keyOf(49))));
      await shown(`~${rows.toLocaleString("en")}`);
      result.counts.add(performance.now() - start);
      await result.next.time(() => page.keyboard.press("]").then(() => shown(keyOf(99))));
      result.nodes = await page.locator("*").count();
      await page.close();
      server.child.kill("SIGKILL");
    }
    return result;
  };
  try {
    const [large, small] = [await measure(1_000_000), await measure(100)];
    yield atMost("The console's first rows of 1M updates, against 100", 2, large.first, small.first);
    yield atMost("Its next page", 2, large.next, small.next);
    yield { work: "Its counts by type", measured: `${large.counts.toString()} against ${small.counts.toString()}` };
    yield { work: "Elements in the page", measured: `${large.nodes} against ${small.nodes}` };
  } finally {
    await browser.close();
  }
};

/** The browser's, in the one function that runs there. */
declare const document: { readonly body: { readonly textContent: string } };
