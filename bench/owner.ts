import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const ROOT = new URL("../../", import.meta.url);
const PYTHON = fileURLToPath(new URL(".cache/pylance-current/bin/python", ROOT));

/** Calls the functions of owner.py, in one warm process. */
export class Owner {
  private readonly child;
  private readonly answers;

  constructor() {
    if (!existsSync(PYTHON))
      throw new Error("the table benchmarks need pylance and DuckDB: run test/rig/fetch-pylance.sh");
    this.child = spawn(PYTHON, ["-I", fileURLToPath(new URL("bench/owner.py", ROOT))], {
      stdio: ["pipe", "pipe", "inherit"],
      env: { ...process.env, LANCE_LOG: "error" },
    });
    this.answers = createInterface({ input: this.child.stdout })[Symbol.asyncIterator]();
  }

  async call<T>(...call: unknown[]): Promise<T> {
    this.child.stdin.write(`${JSON.stringify(call)}\n`);
    const answer = await this.answers.next();
    if (answer.done === true) throw new Error("owner.py has stopped");
    return JSON.parse(answer.value) as T;
  }

  close(): void {
    this.child.stdin.end();
  }
}
