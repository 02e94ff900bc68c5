/** A real Redis server for tests and benchmarks, read through its own command-line client. */
import { type ChildProcess, execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { freeAddresses } from "./ports.js";

export interface RunningRedis {
  readonly url: string;
  /** The reply's lines. */
  cli(...command: string[]): Promise<string[]>;
  /** The field `event` of each entry, in order. */
  events(stream: string): AsyncGenerator<string>;
  /** Kills the server, and starts it again on what it had stored. */
  restart(meanwhile?: () => Promise<void>): Promise<void>;
  stop(): Promise<void>;
}

const run = promisify(execFile);

export function missingForRedis(): string[] {
  const found = ["redis-server", "redis-cli"].every((tool) => spawnSync(tool, ["--version"]).status === 0);
  return found ? [] : ["Redis (apt-get install redis-server)"];
}

/** Without settings it keeps nothing but what SAVE writes. */
export async function startRedis(...settings: string[]): Promise<RunningRedis> {
  const folder = await mkdtemp(join(tmpdir(), "graphfeed-redis-"));
  const [address = ""] = await freeAddresses(1);
  const port = address.slice(address.indexOf(":") + 1);
  let server: ChildProcess | undefined;
  const kill = (): void => void server?.kill("SIGKILL");
  const end = async (): Promise<void> => {
    if (server?.kill("SIGKILL") === true) await once(server, "exit");
  };
  const launch = (): Promise<void> =>
    new Promise((resolve, reject) => {
      let output = "";
      server = spawn("redis-server", [
        "--bind",
        "127.0.0.1",
        "--port",
        port,
        "--dir",
        folder,
        "--save",
        "",
        ...settings,
      ]);
      server.once("close", () => reject(new Error(`Redis exited:\n${output}`)));
      server.stdout?.on("data", (chunk: Buffer) => {
        output = output.slice(-4000) + chunk.toString();
        if (output.includes("Ready to accept connections")) resolve();
      });
    });
  const cli = async (...command: string[]): Promise<string[]> => {
    const { stdout } = await run("redis-cli", ["-e", "-h", "127.0.0.1", "-p", port, "--raw", ...command], {
      maxBuffer: 2 ** 29,
    });
    return stdout.split("\n").filter((line) => line !== "");
  };
  process.once("exit", kill);
  await launch();
  return {
    url: `redis://${address}`,
    cli,
    async *events(stream) {
      let lines = await cli("XRANGE", stream, "-", "+", "COUNT", "20000");
      for (; lines.length > 0; lines = await cli("XRANGE", stream, `(${lines.at(-3) ?? ""}`, "+", "COUNT", "20000")) {
        for (let at = 0; at < lines.length; at += 3) {
          if (lines[at + 1] !== "event") throw new Error(`the entry ${lines[at] ?? ""} has another field than event`);
          yield lines[at + 2] ?? "";
        }
      }
    },
    restart: async (meanwhile) => {
      await end();
      await meanwhile?.();
      await launch();
    },
    stop: async () => {
      process.off("exit", kill);
      await end();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
