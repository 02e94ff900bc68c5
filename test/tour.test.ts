import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { readConfig } from "../src/config/read-config.js";
import { ROOT, startNode } from "./support/command.js";
import { tempFolder } from "./support/folders.js";

const TOUR = `${ROOT}dist/examples/tour.js`;

test("the tour prints its events, runs again with a curl line that works, and leaves nothing behind", async () => {
  const env = { TMPDIR: tempFolder(), GRAPHFEED_SERVER_BEARER_TOKEN: "the-user's-own" };
  const { code, stdout, stderr } = await startNode([TOUR], { env }).ended;
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout).toMatch(/: 0 inserted, 1 updated, 1 deleted\n\n.*--verify\ndocs: 2 rows, equal to the source at v3-/);
  expect(stdout).toContain('  ~ Loaf rye  price_cents: 450 → 480, note: null → "now with caraway"\n\n');
  expect(stdout).toContain('  - Contains ["walnut","walnuts"]');

  const again = startNode([TOUR, "--serve"], { env });
  try {
    const [, url] = await again.printed("stdout", /curl '(.+)'/);
    expect((await (await fetch(url)).json()).blocks.map(({ changes }) => changes.length)).toEqual([6, 1, 2]);
  } finally {
    again.child.kill("SIGINT");
  }
  expect((await again.ended).code).toBe(0);
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test("the example configuration is valid", async () => {
  vi.stubEnv("BAKERY_GRAPH", "/bakery.graph").stubEnv("KAFKA_BROKER", "127.0.0.1:9092");
  expect(Object.keys((await readConfig(`${ROOT}examples/kafka-sink.yaml`)).sinks)).toEqual(["bakery-kafka"]);
});
