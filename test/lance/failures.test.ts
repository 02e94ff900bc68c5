import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { lanceFailure } from "../../connectors/lance/lance-failure.js";
import { connectTo } from "../../connectors/lance/library.js";
import { refusal } from "../support/graphs.js";
import { docs, manifestPath, newTable, range } from "../support/tables.js";

const LANCE_WORDS = /\.rs:|rustc|cargo|LanceError|GenericFailure|Generic \w+ error/;

/** Every way in which graphfeed gets rows from a handle. */
const READS = {
  "as a table": (table) => table.query().toArrow(),
  "batch by batch": async (table) => {
    for await (const batch of table.query().select(["id", "text"])) expect(batch).toBeUndefined();
  },
  natively: async (table) => (await table.query().nativeExecute({ maxBatchLength: 10 })).next(),
};

describe.each(Object.entries(READS))("a failure of Lance to read %s", (_name, read) => {
  it.each([
    ["a data file that is gone", "missing_file", (data) => rmSync(data)],
    ["an empty data file", "damaged", (data) => truncateSync(data, 0)],
    ["a large data file that was cut", "damaged", (data) => truncateSync(data, readFileSync(data).length - 100)],
    ["a data file of zeros", "damaged", (data) => writeFileSync(data, readFileSync(data).fill(0))],
    ["a manifest of other bytes", "damaged", (_data, manifest) => writeFileSync(manifest, "x".repeat(30))],
  ])("%s has a kind, and none of Lance's words", async (_fault, kind, spoil) => {
    const { db, root } = await newTable(range(3000).flatMap((id) => docs([id], String(Math.sin(id)))));
    spoil(join(root, "data", readdirSync(join(root, "data"))[0]), manifestPath(root, 1));
    const failure = await refusal((await connectTo(db)).openTable("docs").then(read));
    expect(failure.kind).toBe(kind);
    expect(inspect(failure)).not.toMatch(LANCE_WORDS);
  });
});

it.each([
  ["LanceError(IO): Too many open files (os error 24)", "service_unavailable", "storage_unavailable"],
  ["LanceError(IO): No space left on device (os error 28)", "service_unavailable", "no_space"],
  ["LanceError(IO): Permission denied (os error 13)", "internal", "permission_denied"],
  ['Generic { store: "S3", inner: Status { status: 503, body: None } }', "service_unavailable", "storage_unavailable"],
  ["Generic S3 error: Server returned non-2xx status code: 416 Range Not Satisfiable", "internal", "damaged"],
  [
    "Generic S3 error: status code: 400 Bad Request: <Code>ExpiredToken</Code><Token-0>hush</Token-0>",
    "service_unavailable",
    "storage_unavailable",
  ],
  ["words that a later Lance has: hush", "internal", undefined],
])("Lance's %j is %s", (words, code, reason) => {
  const failure = lanceFailure(new Error(words));
  expect([failure.code, failure.details.reason]).toEqual([code, reason]);
  expect(inspect(failure)).not.toContain("hush");
});
