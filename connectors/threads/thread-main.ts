/** The program of each thread in the pool. It loads a task's module on first use. */
import { type MessagePort, parentPort } from "node:worker_threads";
import { failureOf, type Task, type TaskReply, type TaskRequest } from "./messages.js";

type TaskModule = Readonly<Record<string, Task<unknown, unknown> | undefined>>;

const modules = new Map<string, Promise<TaskModule>>();

async function perform(port: MessagePort, { id, module, name, input }: TaskRequest): Promise<void> {
  try {
    const loading = modules.get(module) ?? (import(module) as Promise<TaskModule>);
    modules.set(module, loading);
    const task = (await loading)[name];
    if (task === undefined) throw new Error(`a thread has no task named ${name}`);
    const { value, transfer } = await task(input);
    port.postMessage({ id, output: value } satisfies TaskReply, transfer);
  } catch (error) {
    port.postMessage({ id, failure: failureOf(error) } satisfies TaskReply);
  }
}

const port = parentPort;
port?.on("message", (request: TaskRequest) => void perform(port, request));
port?.on("messageerror", (error) => {
  // Nothing tells which task was lost. Ending the thread fails them all, so that none waits for ever.
  throw error;
});
