/** Configurations, and the commands that take one. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { graphfeed, start } from "./command.js";
import { tempFolder } from "./folders.js";
import { newGraph } from "./graphs.js";

export const newItems = () => newGraph("node Item { key: String @key  n: I64?  text: String? }");
export const items = (keys, n = 0, text = undefined) =>
  [...keys].map((key) => ({ type: "Item", data: { key, n, text } }));
export const soon = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

/** Each sink's source is `g`, a graph's handle or a source's configuration. */
export function configured(g, sinks, more = {}, folder = tempFolder()) {
  const path = join(folder, "graphfeed.yaml");
  const sourced = Object.fromEntries(Object.entries(sinks).map(([name, sink]) => [name, { source: "g", ...sink }]));
  writeFileSync(path, JSON.stringify({ sources: { g: g.uri ? { store: g.uri } : g }, sinks: sourced, ...more }));
  const run = (...args) => graphfeed([...args, "--config", path]);
  const succeed = async (...args) => {
    const { code, stdout, stderr } = await run(...args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  return {
    path,
    folder,
    run,
    succeed,
    once: () => succeed("worker", "--once"),
    status: async (name) => JSON.parse(await succeed("sink", "status", name, "--json")),
    /** A running `worker` or `serve`, which is killed when the test ends. */
    launch: async (...args) => {
      const process = start([...args, "--config", path, "--bind", "127.0.0.1:0"]);
      onTestFinished(() => void process.child.kill("SIGKILL"));
      const url = `http://${(await process.printed("stdout", /ADDR=(.+)\n/))[1]}`;
      const metric = async (series) => {
        const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n");
        return Number(lines.find((line) => line.startsWith(`graphfeed_${series} `))?.split(" ")[1]);
      };
      const stop = () => (process.child.kill("SIGTERM"), process.ended);
      return { ...process, url, metric, stop };
    },
  };
}

/** An event in a few words. */
export const briefly = (events) => events.map(({ op, id }) => (id === undefined ? op : `${op} ${id}`));
