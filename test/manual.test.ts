/** Runs each page's example: its named blocks are files, and its `text` block is what the `sh` block before it prints. */
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { blocksOf, openShell } from "./manual/pages.js";
import { missingForKafka } from "./rig/kafka.js";
import { describeNeeding } from "./rig/needs.js";
import { freeAddresses } from "./rig/ports.js";
import { missingForRedis, startRedis } from "./rig/redis.js";
import { sharedKafka } from "./rig/shared-kafka.js";
import { ROOT } from "./support/command.js";
import { tempFolder } from "./support/folders.js";
import { newGraph } from "./support/graphs.js";

const missing = ["bash", "curl", "jq"].filter((tool) => spawnSync(tool, ["--version"]).status !== 0);
const portOf = (address) => address.split(":").at(-1);

async function runExample(page, ports = {}) {
  const cwd = tempFolder();
  const bakery = `${ROOT}examples/bakery`;
  const graph = await newGraph(readFileSync(`${bakery}/schema.pg`, "utf8"));
  for (const name of readdirSync(bakery).filter((file) => file.endsWith(".jsonl")))
    await graph.load([readFileSync(join(bakery, name))], {});
  cpSync(graph.uri, join(cwd, "bakery.graph"), { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/graphfeed"));
  symlinkSync(`${ROOT}node_modules/standardwebhooks`, join(cwd, "node_modules/standardwebhooks"));

  const [own] = await freeAddresses(1);
  const text = readFileSync(`${ROOT}docs/reference/${page}.md`, "utf8").replace(
    /\b(8080|9000|9092|6379)\b/g,
    (port) => ports[port] ?? portOf(own),
  );
  const blocks = blocksOf(text);
  for (const { name, body } of blocks) if (name !== "") writeFileSync(join(cwd, name), body);
  const end = blocks.findIndex(({ language }) => language === "text");
  const script = blocks.findLast(({ language }, at) => language === "sh" && at < end).body;
  expect((await openShell(cwd)(script)).trim()).toBe(blocks[end].body.trim());
}

describeNeeding(missing, "the manual's example", () => {
  it.each([
    "files",
    "branches",
    "omnigraph",
    "operations",
    "feed",
    "views",
    "streams",
    "client",
    "jobs",
    "arrow",
    "remote",
    "webhooks",
    "file-sink",
  ])("in %s prints what the page says", (page) => runExample(page));
});

describeNeeding([...missing, ...missingForRedis(), ...missingForKafka()], "the manual's example with a server", () => {
  let kafka, redis;
  beforeAll(async () => void ([kafka, redis] = await Promise.all([sharedKafka(), startRedis()])));
  afterAll(() => Promise.all([kafka?.stop(), redis?.stop()]));
  it.each(["kafka", "debezium", "redis"])("in %s prints what the page says", (page) =>
    runExample(page, { 9092: portOf(kafka.brokers[0]), 6379: portOf(redis.url) }),
  );
});

const pages = [
  "README.md",
  ...readdirSync(`${ROOT}docs`, { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

it("every link between pages leads to a page and a heading", () => {
  const anchors = (path) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...readFileSync(ROOT + page, "utf8").matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].flatMap(
      ([link, file, anchor]) => {
        const path = file === "" ? ROOT + page : join(ROOT, dirname(page), file);
        return existsSync(path) && (anchor === "" || anchors(path).includes(anchor)) ? [] : `${page}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

it("the README links to every guide, and the reference's index to every page of the reference", () => {
  const unlisted = (index, folder) => {
    const text = readFileSync(ROOT + index, "utf8");
    const linked = [...text.matchAll(/\]\(([^)#]+)/g)].map(([, file]) => join(dirname(index), file));
    return pages.filter((page) => page.startsWith(folder) && page !== index && !linked.includes(page));
  };
  expect(unlisted("README.md", "docs/guides/")).toEqual([]);
  expect(unlisted("docs/reference/README.md", "docs/reference/")).toEqual([]);
});

it("every file or folder of the project that a page names exists", () => {
  const named = pages.flatMap((page) =>
    [
      ...readFileSync(ROOT + page, "utf8").matchAll(
        /`((?:src|feed|connectors|test|bench|helm|examples|clients)\/[\w./-]*)`/g,
      ),
    ].map(([, path]) => path),
  );
  expect(named.length).toBeGreaterThan(20);
  expect(named.filter((path) => !existsSync(ROOT + path) && !existsSync(`${ROOT}test/${path}`))).toEqual([]);
});
