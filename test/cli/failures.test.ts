import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { item, newShop, newShopWithGap, SCHEMA, served } from "../server/shop.js";
import { graphfeed, start } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { jsonl } from "../support/graphs.js";

const LOAD = ["load", "--data", "-", "--mode", "merge", "--quiet"];
const input = jsonl([item("c")]);
const through = (url: string) => ["--server", url, "--graph", "shop"];

let shop, gap;
beforeAll(async () => ([shop, gap] = await Promise.all([newShop(), newShopWithGap({ headSurvives: true })])));

async function stub(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

describe("the exit code", () => {
  test.each([
    "frobnicate",
    "snapshot",
    "snapshot g --store g",
    "snapshot --store g --server http://127.0.0.1 --graph shop",
    "load g --data f",
    "changes poll --store g --start now --cursor x",
    "changes poll --store g --limit many",
    "changes poll --store g --cursor-file=",
    "load g --data f --mode merge --as=",
    "serve --config f --graph shop",
  ])("of %j is 64", async (line) => {
    expect(await graphfeed(line.split(" "), { cwd: tempFolder() })).toMatchObject({
      code: 64,
      stdout: "",
      stderr: expect.stringMatching(/^error: /),
    });
  });

  test("is 4 when --as is not the token's actor", async () => {
    const { url } = await served(shop.graph, { tomás: "secret" });
    const as = (actor) =>
      graphfeed(["snapshot", ...through(url), "--as", actor], { env: { OMNIGRAPH_BEARER_TOKEN: "secret" } });
    expect([(await as("tomás")).code, (await as("ines")).code]).toEqual([0, 4]);
  });

  test("is 75 when no server listens, also for a write", async () => {
    const { server, url } = await stub(() => undefined);
    await once(server.close(), "close");
    expect(await graphfeed([...LOAD, ...through(url)], { input })).toMatchObject({
      code: 75,
      stderr: expect.stringContaining("cannot reach"),
    });
  });

  test("is 2 when a write's answer is lost", async () => {
    const { url } = await stub((request) => request.resume().on("end", () => request.socket.destroy()));
    const { code, stdout } = await graphfeed([...LOAD, ...through(url), "--json"], { input });
    expect([code, JSON.parse(stdout).disposition]).toEqual([2, { effects: "unknown", action: "reconcile" }]);
  });

  test("is 1 when the address is another kind of server", async () => {
    const { url } = await stub((_request, response) => response.end("<html>"));
    expect(await graphfeed(["snapshot", ...through(url)])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("check the address"),
    });
  });

  test("is 0, in silence, when the reader of an export has had enough", async () => {
    const run = start(["export", gap.path, "--type", "Item"]);
    run.child.stdout.once("data", () => run.child.stdout.destroy());
    expect(await run.ended).toMatchObject({ code: 0, stderr: "" });
  });
});

describe("with --json an error", () => {
  test("is the HTTP body on standard output, with the status when a server answered", async () => {
    const { url, ask } = await served(shop.graph);
    const { body } = await ask("commits/nothing");
    const show = async (...target) =>
      JSON.parse((await graphfeed(["commit", "show", "nothing", "--json", ...target])).stdout);
    expect(await show("--store", shop.path)).toEqual(body);
    expect(await show(...through(url))).toEqual({ ...body, http_status: 404 });
  });

  test("of usage is a body too", async () => {
    const { code, stdout } = await graphfeed(["changes", "poll", "--colour", "--json"]);
    expect([code, JSON.parse(stdout)]).toMatchObject([64, { code: "bad_request", error: "unknown option '--colour'" }]);
  });

  test("goes to standard error once output has begun", async () => {
    const { code, stdout, stderr } = await graphfeed([
      "changes",
      "poll",
      "--store",
      gap.path,
      "--start",
      "beginning",
      "--json",
    ]);
    expect([code, stdout.startsWith('{"blocks":['), JSON.parse(stderr).code]).toEqual([1, true, "change_feed_gap"]);
  });
});

describe("a write", () => {
  test("names its target unless --quiet, and records --as", async () => {
    const cwd = tempFolder();
    writeFileSync(join(cwd, "s.pg"), SCHEMA);
    expect(await graphfeed(["init", "--schema", "s.pg", "g"], { cwd })).toMatchObject({
      code: 0,
      stdout: "initialized g\n",
    });
    const { stdout, stderr } = await graphfeed(
      ["load", "g", "--data", "-", "--mode", "append", "--as", "ines", "--json"],
      { cwd, input },
    );
    expect([JSON.parse(stdout).commit.actor_id, stderr]).toEqual(["ines", "loading into g, branch main\n"]);
    expect(await graphfeed(["init", "--schema", "s.pg", "--force", "g"], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("a graph already"),
    });
  });

  test("that is refused names the file and the line", async () => {
    const cwd = tempFolder();
    writeFileSync(join(cwd, "s.pg"), "node A {\n  x: Strung\n}");
    expect((await graphfeed(["init", "--schema", "s.pg", "g"], { cwd })).stderr).toMatch(
      /^error: s\.pg: line 2, column 6/,
    );
    expect(existsSync(join(cwd, "g"))).toBe(false);
    writeFileSync(join(cwd, "d.jsonl"), jsonl([item("c"), item("d", { count: "many" })]));
    for (const target of [[shop.path], through((await served(shop.graph)).url)]) {
      expect(
        await graphfeed(["load", "--data", "d.jsonl", "--mode", "merge", "--quiet", ...target], { cwd }),
      ).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/^error: d\.jsonl: line 2: Item\.count: /),
      });
    }
  });

  test("that overwrites through a server needs --yes when nobody can be asked", async () => {
    const { graph, commits } = await newShop();
    const args = ["load", "--data", "-", "--mode", "overwrite", ...through((await served(graph)).url)];
    expect(await graphfeed(args, { input })).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
    expect((await graph.commits({})).head_commit_id).toBe(commits[2]);
    expect((await graphfeed([...args, "--yes"], { input })).code).toBe(0);
  });
});
