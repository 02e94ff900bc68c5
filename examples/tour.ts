/** `npm start`: mirrors a LanceDB table and verifies the copy, then builds the bakery graph and reads its feed over HTTP. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { connect } from "@lancedb/lancedb";

const MAIN = fileURLToPath(new URL("../src/cli/main.js", import.meta.url));
const BAKERY = fileURLToPath(new URL("../../examples/bakery", import.meta.url));
// With nobody at a terminal to press Ctrl-C, the tour ends by itself.
const staysUp = process.argv.includes("--serve") || (process.stdin.isTTY && process.stdout.isTTY);
// The tour's server is open, whatever tokens the user has set for their own.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(GRAPHFEED|OMNIGRAPH)_/.test(name)));

function graphfeed(...args: string[]): void {
  console.log(`\n$ graphfeed ${args.join(" ")}`);
  execFileSync(process.execPath, [MAIN, ...args], {
    cwd: BAKERY,
    env: { ...env, TMPDIR: folder },
    stdio: ["ignore", "inherit", "inherit"],
  });
}

const folder = mkdtempSync(join(tmpdir(), "graphfeed-tour-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
const [data, store] = [join(folder, "data"), join(folder, "bakery.graph")];

console.log("A LanceDB table gets three rows. One command copies it, and could as well write to postgres://.");
const titles = ["Rye", "Spelt", "Walnut"];
const rows = titles.map((title, index) => ({ id: `doc-${index}`, title, vector: [index, 0.5] }));
const docs = await (await connect(data)).createTable("docs", rows);
const sync = ["sync", "--lancedb", data, "--table", "docs", "--to", `lancedb:${join(folder, "replica")}`];
graphfeed(...sync);

console.log(
  "\nIts owner changes one row and deletes another. The same command writes just those, and can prove the copy right.",
);
await docs.update({ where: "id = 'doc-0'", values: { title: "Rye with caraway" } });
await docs.delete("id = 'doc-2'");
graphfeed(...sync);
graphfeed(...sync, "--verify");

console.log("\ngraphfeed also keeps versioned graphs of its own, and serves any source's changes over HTTP.");
graphfeed("init", "--schema", "schema.pg", store);
for (const file of ["1-open.jsonl", "2-reprice.jsonl", "3-discontinue.jsonl"]) {
  graphfeed("load", "--data", file, "--mode", "merge", "--as", "baker", "--quiet", store);
}

const serve = ["serve", "--store", store, "--graph", "bakery", "--unauthenticated", "--bind", "127.0.0.1:0"];
console.log(`\n$ graphfeed ${serve.join(" ")}`);
const server = spawn(process.execPath, [MAIN, ...serve], {
  env: { ...env, GRAPHFEED_LOG_LEVEL: "error" },
  stdio: ["ignore", "pipe", "inherit"],
});
const ended = once(server, "exit");
process.on("SIGINT", () => server.kill()).on("SIGTERM", () => server.kill());
process.on("exit", () => server.kill());

let url: string | undefined;
for await (const line of createInterface(server.stdout)) {
  url = `http://${line.slice(line.indexOf("=") + 1)}`;
  break;
}
if (url === undefined) throw new Error("the server did not start");

graphfeed("changes", "poll", "--server", url, "--graph", "bakery", "--start", "beginning");
console.log(`\nThe same events as JSON:\n\n  curl '${url}/graphs/bakery/changes?start=beginning'\n`);
console.log(`And in a browser:\n\n  ${url}/console\n`);
if (staysUp) {
  console.log("The server is running, so try them. Ctrl-C stops it and removes the example graph.");
} else {
  console.log("This is not a terminal, so the server stops now. To keep it running: npm start -- --serve");
  server.kill();
}
await ended;
