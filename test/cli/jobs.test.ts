import { execSync } from "node:child_process";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { item, newShop, newShopWithGap, served } from "../server/shop.js";
import { MAIN, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { job, JOB } from "../support/jobs.js";
import { linesOf } from "../support/replay.js";
import { docs, newTable } from "../support/tables.js";
import { soon } from "../support/workers.js";

const idsOf = (text) => linesOf(text).map((line) => JSON.parse(line).id);

let shop, gap;
beforeAll(async () => void ([shop, gap] = await Promise.all([newShop(), newShopWithGap({ headSurvives: true })])));

describe("changes follow", () => {
  it("prints each commit as it comes, stops cleanly, and resumes from its file", async () => {
    const { graph, path } = await newShop();
    const { follow, cwd } = job("--store", path, "--cursor-file", "job.cursor", "--format", "ndjson");
    const first = follow();
    await soon(() => expect(existsSync(join(cwd, "job.cursor"))).toBe(true));
    await put(graph, [item("one")]);
    await first.printed("stdout", /"one"/);
    first.child.kill("SIGTERM");
    expect(await first.ended).toMatchObject({ code: 0 });
    await put(graph, [item("two")]);
    const second = follow();
    await second.printed("stdout", /"two".*\n/);
    expect([idsOf(first.output.stdout), idsOf(second.output.stdout)]).toEqual([["one"], ["two"]]);

    second.child.stdout.destroy();
    await put(graph, [item("three")]);
    expect(await second.ended).toMatchObject({ code: 0, stderr: "" });
    const third = follow();
    await third.printed("stdout", /"three".*\n/);
    third.child.kill("SIGINT");
    expect(idsOf((await third.ended).stdout)).toEqual(["three"]);
  });

  it("outlasts its server, and repeats nothing", async () => {
    const { graph, path } = await newShop();
    const args = ["--store", path, "--graph", "shop", "--unauthenticated"];
    const first = await serve(args);
    const running = job("--server", first.url, "--graph", "shop").follow(
      "--start",
      "beginning",
      "--json",
      "--limit",
      "1",
    );
    await running.printed("stdout", /(.+\n){7}/);
    first.child.kill("SIGKILL");
    await running.printed("stderr", /trying again/);
    await put(graph, [item("x"), item("y")]);
    const second = await serve([...args, "--bind", first.url.slice("http://".length)]);
    await running.printed("stdout", /"y".*\n/);
    running.child.kill("SIGTERM");
    expect([(await running.ended).code, idsOf(running.output.stdout).slice(7)]).toEqual([0, ["x", "y"]]);
    await second.stop();
  });

  it("ends with --until, with the same events as a poll", async () => {
    const { poll, follow } = job(
      "--store",
      shop.path,
      "--start",
      "beginning",
      "--until",
      shop.commits[1],
      "--format",
      "ndjson",
    );
    const polled = await poll();
    expect([idsOf(polled.stdout).length, await follow().ended]).toEqual([5, polled]);
  });
});

it("a reader that leaves after one line of a small feed does not move the cursor", () => {
  const cwd = tempFolder();
  const command = `"${process.execPath}" "${MAIN}" changes poll --store "${shop.path}" ${JOB.join(" ")} --format ndjson | head -1`;
  expect([linesOf(execSync(command, { cwd, encoding: "utf8" })).length, readdirSync(cwd)]).toEqual([1, []]);
});

describe("--exec", () => {
  it("moves the cursor only when the command exits 0, and runs none for no events", async () => {
    const { poll, text, cwd } = job("--store", shop.path, ...JOB);
    for (const command of ["cat > seen; exit 3 # hunter2", "kill -9 $$", "no-such-command"]) {
      const { code, stderr } = await poll("--exec", command);
      expect([code, existsSync(join(cwd, "job.cursor")), stderr.includes("hunter2")]).toEqual([8, false, false]);
    }
    expect(await poll("--exec", "cat > loaded; echo done")).toMatchObject({ code: 0, stdout: "done\n" });
    expect([idsOf(text("loaded")).length, text("loaded")]).toEqual([7, text("seen")]);
    expect(await poll("--exec", "false")).toMatchObject({ code: 0 });
  });

  it("gives the command only whole blocks before a gap", async () => {
    const { poll, text } = job("--store", gap.path, ...JOB, "--limit", "300", "--exec", "cat >> loaded");
    expect([(await poll()).code, (await poll()).code, idsOf(text("loaded")).length]).toEqual([3, 3, 1000]);
  });

  it("runs once for each new batch while following", async () => {
    const { graph, path } = await newShop();
    const running = job("--store", path, ...JOB).follow("--exec", "wc -l");
    await running.printed("stdout", /7\n/);
    await put(graph, [item("x"), item("y")]);
    await running.printed("stdout", /7\n *2\n/);
    running.child.kill("SIGTERM");
    expect((await running.ended).code).toBe(0);
  });
});

describe("a job that fails", () => {
  it("has an exit code for its cause, and prints a command that recovers", async () => {
    const { db, owner, add, upsert, cleanUp } = await newTable(docs([1]), undefined, {
      db: join(tempFolder(), "it's a $db"),
    });
    const table = ["--lancedb", db, "--table", "docs", "--key", "id", "--format", "ndjson", "--detailed-exit-codes"];
    const { poll, recover, cwd, text } = job(...table, ...JOB);
    await poll();

    await owner.addColumns([{ name: "n", valueSql: "1" }]);
    const boundary = await poll("--schema-changes", "refuse");
    expect([boundary.code, idsOf(recover(boundary))]).toEqual([6, [undefined, "1"]]);
    await owner.dropColumns(["n"]);

    await upsert(docs([2]));
    await cleanUp();
    const lost = await poll();
    recover(lost);
    expect([lost.code, idsOf(text("baseline.jsonl")), (await poll()).code]).toEqual([3, ["1", "2"], 0]);

    writeFileSync(join(cwd, "job.cursor"), "damaged!");
    const rejected = await poll();
    recover(rejected);
    await add(docs([2], "twin"));
    const duplicate = await poll();
    expect([rejected.code, duplicate.code, idsOf(recover(duplicate))]).toEqual([5, 7, ["2"]]);
  });

  it("tells a refused token from a gap when it follows", async () => {
    const { url } = await served(gap.graph, { ines: "secret" });
    expect((await job("--server", url, "--graph", "shop").follow().ended).code).toBe(77);
    expect((await job("--store", gap.path, "--start", `after:${gap.readable}`).follow().ended).code).toBe(3);
  });
});
