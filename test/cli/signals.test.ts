import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { temporaryBeside } from "../../connectors/objects/durable-files.js";
import { ChangeFiles } from "../../src/cli/files/change-files.js";
import { newShop } from "../server/shop.js";
import { graphfeed, start } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { configured, newItems } from "../support/workers.js";

let shop;
beforeAll(async () => void (shop = await newShop()));

const job = (verb, cwd, ...more) =>
  start(["changes", verb, "--store", shop.path, "--start", "beginning", "--cursor-file", "job.cursor", ...more], {
    cwd,
  });

it("serve without a worker goes on after SIGHUP, and says so", async () => {
  const running = await configured(await newItems(), {}).launch("serve", "--unauthenticated");
  running.child.kill("SIGHUP");
  await running.printed("stderr", /"signal":"SIGHUP".*ignored/);
  expect((await fetch(`${running.url}/readyz`)).status).toBe(200);
  expect((await running.stop()).code).toBe(0);
});

describe("what --exec has started", () => {
  /** Two levels below the shell, and in a pipeline. It ends by itself after a minute. */
  const nested = (signal) =>
    `sh -c 'trap "touch signalled; exit 1" ${signal}; echo begun >&2; for n in $(seq 600); do sleep 0.1; done' | cat; touch went-on`;

  it.each(["TERM", "INT", "HUP"])("gets a poll's SIG%s, and the cursor stays", async (signal) => {
    const cwd = tempFolder();
    const run = job("poll", cwd, "--exec", nested(signal));
    await run.printed("stderr", /begun/);
    run.child.kill(`SIG${signal}`);
    expect((await run.ended).code).toBe(8);
    expect(readdirSync(cwd).filter((name) => !name.endsWith(".lock"))).toEqual(["signalled"]);
  });

  it("gets a follower's second SIGTERM", async () => {
    const cwd = tempFolder();
    const run = job("follow", cwd, "--exec", `kill $PPID; sleep 0.5; ${nested("TERM")}`);
    await run.printed("stderr", /begun/);
    run.child.kill("SIGTERM");
    expect([(await run.ended).code, existsSync(join(cwd, "signalled"))]).toEqual([8, true]);
  });

  it("may finish after a follower's first SIGTERM", async () => {
    const cwd = tempFolder();
    const run = job("follow", cwd, "--exec", "kill $PPID; sleep 0.2; touch finished");
    expect([(await run.ended).code, readdirSync(cwd).sort()]).toEqual([0, ["finished", "job.cursor"]]);
  });
});

describe("the temporary file of a killed run", () => {
  it("is removed from --out by the next run, which spares that of a living one", async () => {
    const cwd = tempFolder();
    const out = join(cwd, "out");
    const living = await ChangeFiles.in({ format: "arrow", folder: out }, async () => undefined);
    await living.write(await shop.graph.feed.poll({ start: "beginning", type: ["Shelf"] }));
    const [spared] = readdirSync(out);
    for (const path of ["out/node.Item", "job.cursor"]) writeFileSync(temporaryBeside(join(cwd, path)), "half");
    writeFileSync(join(out, ".notes.tmp"), "a user's own");

    await once(job("poll", cwd, "--type", "Item", "--format", "arrow", "--out", "out").child, "close");
    expect(readdirSync(cwd).sort()).toEqual([".job.cursor.number", "job.cursor", "out"]);
    expect(readdirSync(out).sort()).toEqual([spared, ".notes.tmp", "000001.node.Item.arrow"].sort());
    await living.close();
  });

  it("is removed by the next baseline to the same file", async () => {
    const cwd = tempFolder();
    const [own, other] = ["shop.jsonl", "other.jsonl"].map((name) => temporaryBeside(join(cwd, name)));
    for (const path of [own, other]) writeFileSync(path, "half");
    await graphfeed(["changes", "baseline", "--store", shop.path, "--out", "shop.jsonl"], { cwd });
    expect([own, other].map(existsSync)).toEqual([false, true]);
  });
});
