import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import type { Task } from "../../connectors/threads/messages.js";
import { threadTask } from "../../connectors/threads/thread-pool.js";
import { GraphfeedError } from "../../feed/errors.js";
import { ROOT } from "../support/command.js";

const TASKS = "../test/threads/tasks.js";
const reverse = threadTask<Task<Uint8Array, { bytes: Uint8Array; threadId: number }>>(TASKS, "reverse");

describe("a task on a thread", () => {
  it("moves its buffers there and back", async () => {
    const bytes = Uint8Array.of(1, 2, 3);
    const output = await reverse({ value: bytes, transfer: [bytes.buffer] });
    expect([...output.bytes]).toEqual([3, 2, 1]);
    expect(bytes.length).toBe(0);
  });

  it("fails with the error that it threw", async () => {
    const refused = threadTask<Task<number, never>>(TASKS, "refuse")({ value: 7 });
    await expect(refused).rejects.toBeInstanceOf(GraphfeedError);
    await expect(refused).rejects.toMatchObject({ code: "bad_request", details: { input_error: { line: 7 } } });
  });

  it("fails if its thread dies, and the next task gets another thread", async () => {
    const before = await reverse({ value: Uint8Array.of(1) });
    await expect(threadTask<Task<null, never>>(TASKS, "die")({ value: null })).rejects.toThrow("ended with code 3");
    expect((await reverse({ value: Uint8Array.of(1) })).threadId).not.toBe(before.threadId);
  });

  it("keeps the process alive until it is done, and no longer", async () => {
    const script = `const { threadTask } = await import("./dist/connectors/threads/thread-pool.js");
      console.log((await threadTask("${TASKS}", "reverse")({ value: Uint8Array.of(1, 2) })).bytes.join());`;
    const env = { ...process.env, NODE_OPTIONS: "--input-type=module" };
    const { stdout } = await promisify(execFile)(process.execPath, ["-e", script], { cwd: ROOT, env, timeout: 50_000 });
    expect(stdout).toBe("2,1\n");
  });
});
