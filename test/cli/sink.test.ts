import { readdirSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { freeAddresses } from "../rig/ports.js";
import { newShopWithGap } from "../server/shop.js";
import { put } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { configured, items, newItems } from "../support/workers.js";

describe("config check", () => {
  it("tries everything, says what fails, and neither writes nor sends", async () => {
    const receiver = await startReceiver();
    onTestFinished(receiver.stop);
    const [down] = await freeAddresses(1);
    const sinks = {
      hook: { webhook: { url: receiver.url, secret: SECRET } },
      file: { file: { path: "deep/out.ndjson" } },
      typo: { exclude: ["Item.txet"], file: { path: "other.ndjson" } },
      deaf: { webhook: { url: `http://${down}/hunter2`, secret: SECRET } },
      redis: { redis: { url: `redis://:hunter2@${down}` } },
      kafka: { kafka: { brokers: [down] } },
    };
    const config = configured(await newItems(), sinks, {
      coordination: { redis: `redis://${down}` },
      server: { tokens_file: "none" },
    });
    const { code, stdout, stderr } = await config.run("config", "check");
    expect(stdout.replace(/: .*/g, "").split("\n")).toEqual([
      ...[
        "ok      source g",
        "FAILED  server",
        "FAILED  coordination",
        "ok      state",
        "ok      sink hook",
        "ok      sink file",
      ],
      ...["FAILED  sink typo", "FAILED  sink deaf", "FAILED  sink redis", "FAILED  sink kafka", ""],
    ]);
    expect([code, (stdout + stderr).includes("hunter2"), receiver.requests, readdirSync(config.folder)]).toEqual([
      1,
      false,
      [],
      ["graphfeed.yaml"],
    ]);
  });

  it("finds a filter that no longer fits the checkpoint", async () => {
    const graph = await newItems();
    const config = configured(graph, { out: { file: { path: "out" } } });
    await config.once();
    await config.succeed("config", "check");
    configured(graph, { out: { op: ["insert"], file: { path: "out" } } }, {}, config.folder);
    expect((await config.run("config", "check")).stdout).toContain("other filters");
  });

  it("warns of a sink that is stopped, and passes, since the configuration is sound", async () => {
    const config = configured((await newShopWithGap()).graph, { out: { start: "beginning", file: { path: "out" } } });
    expect(await config.run("config", "check")).toMatchObject({ code: 0, stderr: "" });
    expect((await config.run("worker", "--once")).code).toBe(1);
    expect(await config.run("config", "check")).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^warning: the sink out is stopped: commit \w+ can no longer be read/),
    });
  });
});

describe("sink", () => {
  it("shows position and lag, and a mistyped reset changes nothing", async () => {
    const graph = await newItems();
    const first = await put(graph, items("a"));
    const config = configured(graph, { out: { file: { path: "out" } } });
    await config.once();
    for (const key of "bc") await put(graph, items(key));
    expect((await config.run("sink", "reset", "out", "--start", "after:typo")).code).toBe(1);
    expect((await config.run("sink", "status", "other")).stderr).toContain(
      'there is no sink "other"; the sinks are out',
    );
    expect(await config.succeed("sink", "status")).toMatch(
      new RegExp(
        `^out {2}g/main → file {2}idle\n {2}writes to {3}.+/out\n {2}position {4}after ${first}\n {2}lag {9}2 commits, \\d+ s\n$`,
      ),
    );
  });
});
