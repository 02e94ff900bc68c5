/** A real PostgreSQL server with pgvector, for tests and benchmarks. It is read through psql. */
import { type ChildProcess, execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { freeAddresses } from "./ports.js";

export const PASSWORD = "dummy-password";
/** From the working folder, since the soak runs this file from dist/. */
const INSTALLED = resolve(".cache/postgres");
const NOBODY = 65_534;

export interface Database {
  readonly url: string;
  /** The lines that psql prints, with `|` between the cells. */
  sql(...statements: string[]): Promise<string[]>;
}

export interface RunningPostgres {
  /** `options` follow CREATE DATABASE. */
  newDatabase(options?: string): Promise<Database>;
  /** Ends the server as a crash would, and starts it again. */
  restart(meanwhile?: () => Promise<void>): Promise<void>;
  stop(): Promise<void>;
}

const PSQL = join(INSTALLED, "bin/psql");
const run = promisify(execFile);

export function missingForPostgres(): string[] {
  return existsSync(join(INSTALLED, "installed")) ? [] : ["PostgreSQL (test/rig/fetch-conda.sh postgres)"];
}

export async function startPostgres(...settings: string[]): Promise<RunningPostgres> {
  // PostgreSQL refuses to run as root, and another user may not be let into TMPDIR or the checkout.
  const folder = mkdtempSync("/tmp/graphfeed-postgres-");
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user !== undefined) chownSync(folder, NOBODY, NOBODY);
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH } };
  let bin = join(INSTALLED, "bin");
  if (spawnSync(join(bin, "postgres"), ["--version"], options).status !== 0) {
    cpSync(INSTALLED, join(folder, "programs"), { recursive: true, verbatimSymlinks: true });
    bin = join(folder, "programs/bin");
  }
  writeFileSync(join(folder, "password"), PASSWORD);
  const login = ["--username=postgres", "--pwfile=password", "--auth=password"];
  await run(join(bin, "initdb"), ["data", ...login, "--encoding=UTF8", "--no-locale", "--no-sync"], options);

  const [address = ""] = await freeAddresses(1);
  const listening = [`port=${address.split(":")[1] ?? ""}`, "listen_addresses=127.0.0.1", "unix_socket_directories="];
  const flags = ["-D", "data", ...[...listening, ...settings].flatMap((setting) => ["-c", setting])];
  let server: ChildProcess | undefined;
  const kill = (): void => void server?.kill("SIGQUIT");
  const end = async (): Promise<void> => {
    if (server?.kill("SIGQUIT") === true) await once(server, "exit");
  };
  const launch = (): Promise<void> =>
    new Promise((resolve, reject) => {
      let output = "";
      server = spawn(join(bin, "postgres"), flags, options);
      server.once("close", () => reject(new Error(`PostgreSQL exited:\n${output}`)));
      server.stderr?.on("data", (chunk: Buffer) => {
        output = output.slice(-4000) + chunk.toString();
        if (output.includes("ready to accept connections")) resolve();
      });
    });
  const database = (name: string): Database => {
    const url = `postgres://postgres:${PASSWORD}@${address}/${name}`;
    const sql = async (...statements: string[]): Promise<string[]> => {
      const commands = statements.flatMap((statement) => ["-c", statement]);
      const env = { PGCLIENTENCODING: "UTF8", PGOPTIONS: "-c timezone=0" };
      const { stdout } = await run(PSQL, [url, "-XAtq", "-v", "ON_ERROR_STOP=1", ...commands], {
        env,
        maxBuffer: 2 ** 29,
      });
      return stdout.split("\n").slice(0, -1);
    };
    return { url, sql };
  };
  process.once("exit", kill);
  await launch();
  let databases = 0;
  return {
    newDatabase: async (more = "") => {
      const name = `db${++databases}`;
      await database("postgres").sql(`create database ${name} template template0 ${more}`);
      return database(name);
    },
    restart: async (meanwhile) => {
      await end();
      await meanwhile?.();
      await launch();
    },
    stop: async () => {
      process.off("exit", kill);
      await end();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
