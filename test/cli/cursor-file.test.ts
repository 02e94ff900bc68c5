import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { item, newShop, newShopWithGap, served } from "../server/shop.js";
import { graphfeed, start } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { soon } from "../support/workers.js";

const pollArgs = (store: string, file: string) => [
  "changes",
  "poll",
  "--store",
  store,
  "--cursor-file",
  file,
  "--start",
  "beginning",
  "--format",
  "ndjson",
];
const poll = (store: string, file: string) => graphfeed(pollArgs(store, file));
const idsOf = ({ stdout }) => linesOf(stdout).map((line) => JSON.parse(line).id);

function cursorFile(content?: string | Buffer) {
  const path = join(tempFolder(), "job.cursor");
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

let shop, gap, afterFirst;
beforeAll(async () => {
  [shop, gap] = await Promise.all([newShop(), newShopWithGap({ headSurvives: true })]);
  afterFirst = (await shop.graph.poll({ start: "beginning", until: shop.commits[0] })).cursor;
});

test("a job uses --start once, and then gets each commit once", async () => {
  const { graph, path } = await newShop();
  const file = cursorFile();
  expect(idsOf(await poll(path, file))).toHaveLength(7);
  expect(idsOf(await poll(path, file))).toEqual([]);
  await put(graph, [item("new")]);
  expect(idsOf(await poll(path, file))).toEqual(["new"]);
  expect(readdirSync(dirname(file))).toEqual(["job.cursor"]);
});

test.each([
  ["a BOM and CRLF", (cursor) => `\uFEFF${cursor}\r\n`],
  ["UTF-16", (cursor) => Buffer.from(`\uFEFF${cursor}\r\n`, "utf16le")],
])("a cursor saved with %s resumes", async (_name, save) => {
  expect(idsOf(await poll(shop.path, cursorFile(save(afterFirst))))).toEqual(["a", "b", '["b","top"]']);
});

test.each([
  ["empty", () => ""],
  ["truncated", (cursor) => cursor.slice(0, -8)],
  ["overwritten", () => "{oops}\n"],
  ["zeroed", () => "\0".repeat(64)],
])("a cursor file that is %s is an error that names it, never a new start", async (_name, damage) => {
  const file = cursorFile(damage(afterFirst));
  expect(await poll(shop.path, file)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(file) });
  expect(readFileSync(file, "utf8")).toBe(damage(afterFirst));
});

test("a cursor file that cannot be written is found before any output", async () => {
  expect(await poll(shop.path, join(tempFolder(), "missing", "job.cursor"))).toMatchObject({ code: 1, stdout: "" });
});

test("a closed pipe leaves the cursor where it was, and ends the job quietly", async () => {
  const file = cursorFile();
  const run = start(pollArgs(gap.path, file));
  run.child.stdout.once("data", () => run.child.stdout.destroy());
  expect(await run.ended).toMatchObject({ code: 0, stderr: "" });
  expect(existsSync(file)).toBe(false);
});

test("a gap keeps the progress before it, and names the command that recovers", async () => {
  const file = cursorFile();
  const first = await poll(gap.path, file);
  expect([first.code, idsOf(first).length]).toEqual([1, 1000]);
  expect(await poll(gap.path, file)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("graphfeed changes baseline"),
  });
});

test("a baseline leaves the cursor that a poll goes on from", async () => {
  const { graph, path } = await newShop();
  const file = cursorFile("damaged, and replaced");
  await graphfeed(["changes", "baseline", "--store", path, "--out", `${file}.jsonl`, "--cursor-file", file]);
  await put(graph, [item("new")]);
  expect(idsOf(await poll(path, file))).toEqual(["new"]);
});

test("a baseline that fails leaves the old records and the old cursor", async () => {
  const gap = await newShopWithGap();
  for (const target of [
    ["--store", gap.path],
    ["--server", (await served(gap.graph)).url, "--graph", "shop"],
  ]) {
    const [file, out] = [cursorFile("old"), cursorFile("old")];
    const { code, stdout } = await graphfeed(["changes", "baseline", ...target, "--out", out, "--cursor-file", file]);
    expect(code).not.toBe(0);
    expect([stdout, readFileSync(file, "utf8"), readFileSync(out, "utf8"), readdirSync(dirname(out)).length]).toEqual([
      "",
      "old",
      "old",
      1,
    ]);
  }
});

/** A run that has printed its first events, and waits for its reader. */
async function stalledRun() {
  const { graph, path } = await newShop();
  const file = cursorFile((await graph.poll({})).cursor);
  await put(
    graph,
    Array.from({ length: 900 }, (_, n) => item(`${n}`.padEnd(1000))),
  );
  const slow = start(pollArgs(path, file));
  await once(slow.child.stdout, "data");
  slow.child.stdout.pause();
  return { graph, path, file, slow };
}

test("while one run has the file, another is refused before any output, by whatever name, and is told to try again", async () => {
  const { path, file, slow } = await stalledRun();
  const [link, out] = [cursorFile(), cursorFile()];
  symlinkSync(file, link);
  const refused = { code: 75, stdout: "", stderr: expect.stringContaining("another run is using") };
  expect(await poll(path, link)).toMatchObject(refused);
  expect(await graphfeed(["changes", "baseline", "--store", path, "--out", out, "--cursor-file", file])).toMatchObject(
    refused,
  );
  expect(existsSync(out)).toBe(false);
  slow.child.stdout.resume();
  expect(idsOf(await slow.ended)).toHaveLength(900);
  expect(await poll(path, link)).toMatchObject({ code: 0, stdout: "" });
});

test("a killed run leaves the file free", async () => {
  const { path, file, slow } = await stalledRun();
  slow.child.kill("SIGKILL");
  await once(slow.child, "exit");
  expect(idsOf(await poll(path, file))).toHaveLength(900);
  expect(readdirSync(dirname(file))).toEqual(["job.cursor"]);
});

test.each(["SIGTERM", "SIGKILL"])("a command that outlives its run's %s keeps the next run out", async (signal) => {
  const file = cursorFile();
  const cwd = dirname(file);
  const script =
    "trap : TERM; exec 3>&1; steps=$(seq 600); echo begun; for n in $steps; do [ -e end ] || sleep 0.1; done";
  const run = start([...pollArgs(shop.path, file), "--exec", `sh -c '${script}'; true`], { cwd });
  await run.printed("stdout", /begun/);
  run.child.kill(signal);
  await once(run.child, "exit");
  expect(await poll(shop.path, file)).toMatchObject({ code: 75, stdout: "" });
  expect(statSync(join(cwd, ".job.cursor.lock")).mode & 0o777).toBe(0o666);
  writeFileSync(join(cwd, "end"), "");
  await run.ended;
  await soon(async () => expect(idsOf(await poll(shop.path, file))).toHaveLength(7));
});

test("what a command leaves running after a success keeps no run out", async () => {
  const file = cursorFile();
  const cwd = dirname(file);
  const daemon = "(for n in $(seq 600); do [ -e end ] || sleep 0.1; done) &";
  const run = start([...pollArgs(shop.path, file), "--exec", daemon], { cwd });
  await once(run.child, "exit");
  expect(await poll(shop.path, file)).toMatchObject({ code: 0, stdout: "" });
  writeFileSync(join(cwd, "end"), "");
  expect((await run.ended).code).toBe(0);
});

test("a baseline writes through a link whose target is yet to be made, or refuses before any work", async () => {
  const [link, lost, target, out] = [cursorFile(), cursorFile(), cursorFile(), cursorFile()];
  symlinkSync(target, link);
  symlinkSync("unmounted/../job.cursor", lost);
  const baseline = (file) =>
    graphfeed(["changes", "baseline", "--store", shop.path, "--out", out, "--cursor-file", file]);
  expect([(await baseline(lost)).code, existsSync(out)]).toEqual([1, false]);
  await baseline(link);
  expect(await poll(shop.path, target)).toMatchObject({ code: 0, stdout: "" });
});

test("where the file cannot be locked, the job warns and runs", async () => {
  const file = cursorFile();
  mkdirSync(join(dirname(file), ".job.cursor.lock"));
  const run = await poll(shop.path, file);
  expect([run.code, idsOf(run).length, run.stderr]).toEqual([
    0,
    7,
    expect.stringContaining(`warning: cannot lock ${file}`),
  ]);
});

test("a run whose file is moved on under it does not move the cursor back", async () => {
  const { graph, file, slow } = await stalledRun();
  await put(graph, [item("later")]);
  const ahead = (await graph.poll({})).cursor;
  writeFileSync(file, ahead);
  slow.child.stdout.resume();
  expect(await slow.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("another run has moved") });
  expect(readFileSync(file, "utf8")).toBe(ahead);
});
