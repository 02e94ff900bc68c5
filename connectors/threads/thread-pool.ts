/**
 * Runs short tasks that only compute on the machine's other cores. The whole process shares these threads, so a task
 * should take milliseconds. A thread starts with the first task that needs it, and never keeps an idle process alive.
 */
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { pathToFileURL } from "node:url";
import type { Worker } from "node:worker_threads";
import { errorOf, type Parcel, type Task, type TaskReply, type TaskRequest } from "./messages.js";

/** Each has a heap of its own, so more would threaten the bound on memory. */
const MAX_THREADS = 2;
const IDLE_MS = 60_000;

const require = createRequire(import.meta.url);
const threads = new Set<Thread>();
let capacity: number | undefined;
let lastId = 0;

/** How many threads may run tasks. Where it is 0, as on one core, callers do the work themselves. */
export function spareThreads(): number {
  return (capacity ??= mayStartThreads() ? Math.min(MAX_THREADS, availableParallelism() - 1) : 0);
}

/**
 * A function that runs `task` on a thread. `module` is the compiled file that exports it under `name`, as a path below
 * dist/. Tasks may end in any order, and on any thread. If a thread dies, all of its tasks fail.
 *
 *     const sum = threadTask<typeof addUp>("feed/values/add-up.js", "addUp");
 *     const total = await sum({ value: numbers, transfer: [numbers.buffer] });
 */
export function threadTask<T extends Task<never, unknown>>(
  module: string,
  name: string,
): (input: Parcel<Parameters<T>[0]>) => Promise<Awaited<ReturnType<T>>["value"]> {
  return async ({ value, transfer }) =>
    leastBusy().run({ id: ++lastId, module: compiled(module), name, input: value }, transfer);
}

/** Gives back the memory of the threads that have no task. For a caller whose long work goes on without them. */
export function endIdleThreads(): void {
  for (const thread of threads) if (thread.load === 0) thread.retire();
}

function leastBusy(): Thread {
  const [best] = [...threads].sort((a, b) => a.load - b.load);
  return best !== undefined && (best.load === 0 || threads.size >= spareThreads()) ? best : new Thread();
}

function mayStartThreads(): boolean {
  // Node has `permission` only under its permission model.
  if (Object.hasOwn(process, "permission") && !process.permission.has("worker")) return false;
  try {
    compiled("");
    return true;
  } catch {
    // Someone has bundled the library into a program, which leaves no files for a thread to load.
    return false;
  }
}

let distFolder: URL | undefined;

/** Found by the package's name, since this code also runs from its source and from the command's bundle. */
function compiled(path: string): string {
  distFolder ??= new URL("..", pathToFileURL(require.resolve("graphfeed")));
  return new URL(path, distFolder).href;
}

class Thread {
  private readonly worker: Worker;
  private readonly waiting = new Map<number, { resolve(output: unknown): void; reject(error: Error): void }>();
  private retirement: NodeJS.Timeout | undefined;

  constructor() {
    const workers = require("node:worker_threads") as { Worker: typeof Worker };
    // Node refuses to start a thread from a file while NODE_OPTIONS has --input-type.
    const text = `import(${JSON.stringify(compiled("connectors/threads/thread-main.js"))})`;
    this.worker = new workers.Worker(text, { eval: true, execArgv: [] })
      .on("message", (reply: TaskReply) => this.settle(reply))
      .on("messageerror", (error) => this.end(error))
      .on("error", (error) => this.end(error))
      .on("exit", (code) => this.end(new Error(`a thread ended with code ${code} before its task was done`)));
    threads.add(this);
  }

  get load(): number {
    return this.waiting.size;
  }

  run(request: TaskRequest, transfer: readonly ArrayBuffer[] | undefined): Promise<unknown> {
    return new Promise((resolve, reject) => {
      try {
        this.worker.postMessage(request, transfer);
        this.waiting.set(request.id, { resolve, reject });
      } finally {
        this.holdProcessWhileBusy();
      }
    });
  }

  retire(): void {
    this.end(new Error("a thread was ended while it was idle"));
  }

  private settle(reply: TaskReply): void {
    const waiter = this.waiting.get(reply.id);
    this.waiting.delete(reply.id);
    this.holdProcessWhileBusy();
    if ("failure" in reply) waiter?.reject(errorOf(reply.failure));
    else waiter?.resolve(reply.output);
  }

  private holdProcessWhileBusy(): void {
    clearTimeout(this.retirement);
    if (this.load > 0) {
      this.worker.ref();
      return;
    }
    this.worker.unref();
    this.retirement = setTimeout(() => this.retire(), IDLE_MS).unref();
  }

  private end(error: Error): void {
    threads.delete(this);
    clearTimeout(this.retirement);
    for (const waiter of this.waiting.values()) waiter.reject(error);
    this.waiting.clear();
    void this.worker.terminate();
  }
}
