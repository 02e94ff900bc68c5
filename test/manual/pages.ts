/** Runs the blocks of the manual's pages, as a reader does who pastes them into one terminal. */
import { spawn } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { MAIN, ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";

/** The fenced blocks of a page's text. A `name` after the language makes the block a file. */
export function blocksOf(text: string) {
  return [...text.matchAll(/^```(\w+) ?(.*)\n([^]*?)^```$/gm)].map(([, language, name, body]) => ({
    language,
    name,
    body,
  }));
}

/** A shell with `graphfeed` on its path. Its variables and background jobs last until the test ends. */
export function openShell(cwd: string, { path = [], env = {} } = {}) {
  const own = tempFolder();
  symlinkSync(MAIN, join(own, "graphfeed"));
  const PATH = [own, ...path, dirname(process.execPath), process.env.PATH].join(":");
  const shell = spawn("bash", ["--norc"], {
    cwd,
    env: { ...env, PATH, TMPDIR: own },
    stdio: ["pipe", "pipe", "ignore"],
    detached: true,
  });
  onTestFinished(() => {
    try {
      process.kill(-shell.pid, "SIGKILL");
    } catch {
      // The shell has exited, and has left no job behind.
    }
  });
  const exitCodes = createInterface(shell.stdout)[Symbol.asyncIterator]();
  // Background jobs hold the shell's output open, so its end does not tell that the shell has exited.
  const exited = new Promise((resolve) => shell.once("exit", (code) => resolve({ value: `exited with ${code}` })));
  let count = 0;

  /** Returns what the script prints on standard output, and fails the test if the script fails. */
  return async (script: string) => {
    const file = join(own, `block-${++count}`);
    writeFileSync(file, script);
    shell.stdin.write(`source '${file}' </dev/null >'${file}.out' 2>'${file}.err'; echo $?\n`);
    const { value } = await Promise.race([exitCodes.next(), exited]);
    const [stdout, stderr] = ["out", "err"].map((ending) => readFileSync(`${file}.${ending}`, "utf8"));
    expect(value, `${script}\n${stdout}${stderr}`).toBe("0");
    return stdout;
  };
}

/** Commit ids, the fingerprints of a table's versions, and times differ in every run. */
function withWildcards(text: string) {
  return text
    .replace(/\b[0-9A-HJKMNP-TV-Z]{26}\b/g, "<commit>")
    .replace(/\b(v\d+)-[0-9a-f]{12}\b/g, "$1-<fingerprint>")
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC/g, "<time>");
}

/**
 * Follows a whole page in an empty folder. Each named block is written as a file, each `sh` block is run, and each
 * `text` block must be what the `sh` block before it printed. Any command that fails ends the test.
 *
 * `replace` puts the test's servers in place of the page's. `before` is called with each script before it runs.
 */
export async function followPage(page: string, { replace = {}, before = undefined, ...shellOptions }) {
  const cwd = tempFolder();
  const run = openShell(cwd, shellOptions);
  await run("set -e -o pipefail");

  let text = readFileSync(ROOT + page, "utf8");
  for (const [written, own] of Object.entries(replace)) {
    expect(text).toContain(written);
    text = text.replaceAll(written, own);
  }
  const blocks = blocksOf(text);
  expect(blocks.map(({ language }) => language)).toContain("text");
  const used = blocks.filter(({ language, name }) => language === "sh" || name !== "").map(({ body }) => body);
  const own = addressesIn(Object.values(replace));
  expect(addressesIn(used).filter((address) => !own.includes(address))).toEqual([]);

  let printed;
  for (const { language, name, body } of blocks) {
    if (name !== "") writeFileSync(join(cwd, name), body);
    else if (language === "text") expect.soft(withWildcards(printed)).toBe(withWildcards(body));
    else if (language === "sh") {
      before?.(body);
      printed = await run(body);
    }
  }
}

function addressesIn(texts: string[]) {
  const pattern = /(?<=:\/\/(?:[^\s/@]*@)?)[\w.-]+(?::\d+)?(?=[/\s"']|$)|(?:localhost|127\.0\.0\.1):\d+/g;
  return texts.flatMap((text) => text.match(pattern) ?? []);
}
