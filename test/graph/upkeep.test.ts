import { once } from "node:events";
import { expect, it, vi } from "vitest";
import { Upkeep } from "../../src/graph/store/upkeep.js";

const turn = () => new Promise(setImmediate);

it("a command waits for its upkeep, and does not fail with it", async () => {
  const upkeep = new Upkeep();
  let ended = false;
  await upkeep.run("task", async () => {
    await turn();
    ended = true;
    throw new Error("failed");
  });
  expect(ended).toBe(true);
});

it("in the background, one task runs for each key, and its failure is reported", async () => {
  const [upkeep, onFailure] = [new Upkeep(), vi.fn()];
  upkeep.moveToBackground(onFailure);
  const task = vi.fn(() => turn().then(() => Promise.reject(new Error("failed"))));
  for (const key of ["one", "one", "other"]) await upkeep.run(key, task);
  expect([task.mock.calls.length, onFailure.mock.calls.length]).toEqual([2, 0]);
  await upkeep.idle();
  expect(onFailure).toHaveBeenCalledTimes(2);
  await upkeep.run("one", task);
  expect(task).toHaveBeenCalledTimes(3);
});

it("closing stops the tasks, waits for them, and starts no more", async () => {
  const [upkeep, onFailure, late] = [new Upkeep(), vi.fn(), vi.fn()];
  upkeep.moveToBackground(onFailure);
  let ended = false;
  await upkeep.run("task", async (stop) => {
    await once(stop, "abort").then(turn);
    ended = true;
    stop.throwIfAborted();
  });
  await upkeep.close();
  await upkeep.run("late", late);
  expect([ended, onFailure.mock.calls, late.mock.calls]).toEqual([true, [], []]);
});
