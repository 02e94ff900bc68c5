/** The package as a user gets it: built from the files that git has, and installed into an empty folder. */
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { describeNeeding } from "../rig/needs.js";
import { ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { linesOf } from "../support/replay.js";
import { FULL, sized } from "../support/sample.js";

const INSTALL_MS = 600_000;
const NODE_24 = `${ROOT}.cache/node24/bin/node`;

/** `npm test` puts this checkout's tools on the path, and a user has none of them. */
function environment(node = process.execPath) {
  const path = process.env.PATH.split(":").filter((folder) => !folder.includes("node_modules"));
  const own = Object.entries(process.env).filter(
    ([name]) => !/^(GRAPHFEED_|OMNIGRAPH_|NODE_ENV$|NODE_PATH$)/.test(name),
  );
  return {
    ...Object.fromEntries(own),
    PATH: [dirname(node), ...path].join(":"),
    NODE_EXTRA_CA_CERTS: process.env.REGISTRY_CA_CERTS,
  };
}

async function run(cwd, [program, ...args], node?) {
  const ran = await promisify(execFile)(program, args, { cwd, env: environment(node) }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return ran.stdout;
}

/** A repository with one commit, of the working tree as it stands. */
async function repository() {
  const folder = tempFolder();
  const files = await run(ROOT, ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of files.split("\0"))
    if (file !== "" && existsSync(ROOT + file)) cpSync(ROOT + file, join(folder, file));
  const author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"];
  for (const step of ["init -q", "add -A", "commit -qm tree"])
    await run(folder, ["git", ...author, ...step.split(" ")]);
  return folder;
}

async function install(spec) {
  const cwd = tempFolder();
  writeFileSync(join(cwd, "package.json"), '{"private":true,"type":"module"}');
  // AWS publishes its packages one by one every day, and for a while the newest need others that are not there yet.
  const yesterday = new Date(Date.now() - 86_400_000).toISOString();
  await run(cwd, ["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "--before", yesterday, spec]);
  cpSync(`${ROOT}test/install/consumer.ts`, join(cwd, "consumer.ts"));
  const strict = "--strict --target es2022 --module nodenext consumer.ts";
  await run(cwd, [`${ROOT}node_modules/.bin/tsc`, ...strict.split(" ")]);
  return cwd;
}

/** The command, Lance's native library, the server with its console, a sink, the library and the client. */
async function doesItsJob(installed, node?) {
  const cwd = tempFolder();
  const bin = join(installed, "node_modules/.bin/graphfeed");
  const graphfeed = (line) => run(cwd, [bin, ...line.split(" ")], node);
  cpSync(`${ROOT}examples/bakery`, cwd, { recursive: true, filter: (path) => !path.endsWith(".graph") });
  // A pattern is matched on another thread, from a file of its own.
  appendFileSync(join(cwd, "schema.pg"), 'node Shop { city: String @key  @check(city, "^[A-Z]") }');
  await graphfeed("init --schema schema.pg bakery.graph");
  for (const file of readdirSync(cwd).filter((name) => name.endsWith(".jsonl")))
    await graphfeed(`load --data ${file} --mode merge bakery.graph`);
  writeFileSync(join(cwd, "shops.csv"), "City\r\nLeeds\r\n");
  await graphfeed("load --data shops.csv --type Shop bakery.graph");
  const events = await graphfeed("changes poll --store bakery.graph --start beginning --format ndjson");
  expect(linesOf(events).map((line) => JSON.parse(line).op)).toEqual([
    ...Array(6).fill("insert"),
    "update",
    "delete",
    "delete",
    "insert",
  ]);

  const sinks = { copy: { source: "bakery", start: "beginning", file: { path: "events.ndjson" } } };
  const config = { sources: { bakery: { store: "bakery.graph" } }, state: "state", sinks };
  writeFileSync(join(cwd, "graphfeed.yaml"), JSON.stringify(config));
  await graphfeed("worker --config graphfeed.yaml --once");
  expect(readFileSync(join(cwd, "events.ndjson"), "utf8")).toBe(events);
  await graphfeed("promote bakery.graph");

  const serve = "serve --config graphfeed.yaml --unauthenticated --bind 127.0.0.1:0";
  const server = spawn(bin, serve.split(" "), { cwd, env: environment(node), stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => void server.kill());
  const url = `http://${String(await once(server.stdout, "data"))
    .split("=")[1]
    .trim()}`;
  const page = await fetch(`${url}/console`);
  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await page.text());
  expect((await fetch(new URL(script, page.url))).headers.get("content-type")).toMatch(/javascript/);
  expect(await run(cwd, ["node", join(installed, "consumer.js"), url], node)).toBe(
    "insert rye, insert walnut, update rye, delete walnut\n1\nupdate rye\nnot_found\n",
  );
}

const missing = [
  ...(spawnSync("git", ["rev-parse"], { cwd: ROOT }).status === 0 ? [] : ["git, and a clone"]),
  ...(spawnSync("npm", ["view", "ulid", "name", "--fetch-retries=0"], { env: environment() }).status === 0
    ? []
    : ["npm's registry"]),
];

describeNeeding(missing, "the package", () => {
  let fromTarball;
  beforeAll(async () => {
    const source = await repository();
    symlinkSync(`${ROOT}node_modules`, join(source, "node_modules"));
    // `npm test` has just built it.
    cpSync(`${ROOT}dist`, join(source, "dist"), { recursive: true });
    await run(source, ["npm", "pack", ...sized(["--ignore-scripts"], [])]);
    fromTarball = await install(
      join(
        source,
        readdirSync(source).find((name) => name.endsWith(".tgz")),
      ),
    );
  }, INSTALL_MS);

  it("does its job from a tarball, and has its types", () => doesItsJob(fromTarball));

  // npm installs the development tools, builds, and then packs and installs as above.
  it.runIf(FULL)(
    "does its job from a git URL, and has its types",
    async () => doesItsJob(await install(`git+${pathToFileURL(await repository())}`)),
    INSTALL_MS,
  );

  describeNeeding(existsSync(NODE_24) ? [] : ["Node 24 (test/rig/fetch-conda.sh node24)"], "on Node 24", () => {
    it("does its job", async () => {
      expect(await run(fromTarball, ["node", "--version"], NODE_24)).toMatch(/^v24\./);
      await doesItsJob(fromTarball, NODE_24);
    });
  });
});
