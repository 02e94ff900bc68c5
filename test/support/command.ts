/** Runs the built command, as a user does. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";
import { rehearseRecovery } from "./recovery.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MAIN = `${ROOT}dist/src/cli/main.js`;

const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(GRAPHFEED|OMNIGRAPH)_/.test(name)),
);
const running = new Set();
afterAll(() => running.forEach((child) => child.kill("SIGKILL")));

/** `output` grows as the process prints, `ended` gives its final form, and `printed` waits for a pattern. */
export function startNode(args: string[], { env = {}, cwd = undefined, input = "" } = {}) {
  const child = spawn(process.execPath, args, { cwd, env: { ...inherited, ...env } });
  running.add(child);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  child.stdin.on("error", () => undefined).end(input);
  const ended = once(child, "close").then(([code, signal]) => {
    running.delete(child);
    return { code, signal, ...output };
  });
  const printed = (name: "stdout" | "stderr", pattern: RegExp) =>
    new Promise<RegExpExecArray>((resolve, reject) => {
      const look = () => pattern.test(output[name]) && resolve(pattern.exec(output[name]));
      child[name].on("data", look);
      look();
      ended.then(() => reject(new Error(`it ended without printing ${pattern}:\n${output.stderr}`)));
    });
  return { child, output, ended, printed };
}

/** Any command that it offers after `recover with:` is tried as well. */
export function start(args: string[], { env = {}, cwd = undefined, ...more } = {}) {
  const run = startNode([MAIN, ...args], { env, cwd, ...more });
  const rehearsed = async (ran) => {
    await rehearseRecovery(MAIN, ran, { cwd, env: { ...inherited, ...env } });
    return ran;
  };
  return { ...run, ended: run.ended.then(rehearsed) };
}

export function graphfeed(args: string[], options?) {
  return start(args, options).ended;
}

/** `graphfeed serve` on a free loopback port. */
export async function serve(args: string[], options?) {
  const server = start(["serve", "--bind", "127.0.0.1:0", ...args], options);
  const [, address] = await server.printed("stdout", /^OMNIGRAPH_LISTEN_ADDR=(.+)\n/);
  const stop = () => {
    server.child.kill("SIGTERM");
    return server.ended;
  };
  return { ...server, url: `http://${address}`, stop };
}
