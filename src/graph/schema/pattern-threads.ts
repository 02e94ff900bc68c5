/**
 * Patterns are compiled and matched on other threads. Matching is linear, but in the product of the pattern's size and
 * the value's, so one call can take minutes, and the engine cannot pause.
 */
import { once } from "node:events";
import type { getHeapStatistics } from "node:v8";
import type { MessagePort, Worker } from "node:worker_threads";
import type * as Engine from "re2js";

export const MAX_PATTERN_SECONDS = 60;
const THREADS = 4;
const IDLE_MS = 60_000;

interface Job {
  /** In RE2's dialect. */
  readonly expression: string;
  readonly texts: readonly string[];
  /** How many of the texts have matched. It is shared, so that it also tells where a thread was stopped. */
  readonly matched: Int32Array;
}

type Ending =
  | { readonly why: "paused" | "mismatch" | "slow" }
  | { readonly why: "invalid"; readonly description: string; readonly fragment: string };

export type Outcome = Ending & { readonly matched: number };

interface Thread {
  readonly worker: Worker;
  retirement?: NodeJS.Timeout;
}

const idle: Thread[] = [];
const queue: (() => void)[] = [];
let busy = 0;

/** Matches the first texts: up to a mismatch, or for a tenth of a second, after which others get their turn. */
export async function matchSome(expression: string, texts: readonly string[]): Promise<Outcome> {
  if (busy < THREADS) busy++;
  else await new Promise<void>((resolve) => queue.push(resolve));
  try {
    const matched = new Int32Array(new SharedArrayBuffer(4));
    const ending = await runOn(idle.pop() ?? (await startThread()), { expression, texts, matched });
    return { ...ending, matched: Atomics.load(matched, 0) };
  } finally {
    const next = queue.shift();
    if (next === undefined) busy--;
    else next();
  }
}

async function runOn(thread: Thread, job: Job): Promise<Ending> {
  const { worker } = thread;
  clearTimeout(thread.retirement);
  const patience = new AbortController();
  // One long timer would also count the time that the process was suspended, and refuse a good value on waking.
  let seconds = 0;
  const clock = setInterval(() => ++seconds === MAX_PATTERN_SECONDS && patience.abort(), 1000);
  try {
    worker.ref();
    worker.postMessage(job);
    const [ending] = (await once(worker, "message", { signal: patience.signal })) as [Ending];
    worker.unref();
    idle.push(thread);
    thread.retirement = setTimeout(() => {
      idle.splice(idle.indexOf(thread), 1);
      void worker.terminate();
    }, IDLE_MS).unref();
    return ending;
  } catch (error) {
    await worker.terminate();
    if (patience.signal.aborted) return { why: "slow" };
    throw error;
  } finally {
    clearInterval(clock);
  }
}

async function startThread(): Promise<Thread> {
  const { Worker } = await import("node:worker_threads");
  // NODE_OPTIONS decides whether this text is a script or a module, so it must be good as both.
  const text = `import("node:module").then(({ createRequire }) => {
    const load = createRequire(${JSON.stringify(import.meta.url)});
    (${serve.toString()})(load("node:worker_threads").parentPort, load("re2js"), load("node:v8").getHeapStatistics);
  })`;
  const worker = new Worker(text, { eval: true, execArgv: [] });
  // A job hears of a failure by its own listener. One that comes while the thread is being ended must not end the process.
  worker.on("error", () => undefined);
  return { worker };
}

/** A thread runs this function's text, since it could not load a TypeScript file. So it may use nothing of this module. */
function serve(port: MessagePort, engine: typeof Engine, heap: typeof getHeapStatistics): void {
  const [SLICE_MS, KEPT_BYTES] = [100, 128 << 20];
  const kept = new Map<string, Engine.RE2JS>();
  port.on("message", ({ expression, texts, matched }: Job) => {
    let ending: Ending = { why: "paused" };
    try {
      const compiled = kept.get(expression) ?? engine.RE2JS.compile(expression);
      const { used_heap_size, external_memory } = heap();
      if (used_heap_size + external_memory > KEPT_BYTES) kept.clear();
      kept.set(expression, compiled);
      const end = Date.now() + SLICE_MS;
      for (const text of texts) {
        if (compiled.test(text)) Atomics.add(matched, 0, 1);
        else ending = { why: "mismatch" };
        if (ending.why === "mismatch" || Date.now() > end) break;
      }
    } catch (error) {
      if (error instanceof engine.RE2JSSyntaxException)
        ending = { why: "invalid", description: error.getDescription(), fragment: error.getPattern() ?? "" };
      else if (error instanceof RangeError) ending = { why: "invalid", description: "it is too large", fragment: "" };
      else throw error;
    }
    port.postMessage(ending);
  });
}
