import { expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { docs, newTable } from "../support/tables.js";

it("a job without a cursor file gets no baseline command that excludes a column that is gone", async () => {
  const { db, owner } = await newTable(docs([1]));
  await owner.addColumns([{ name: "extra", valueSql: "id" }]);
  const job = ["changes", "poll", "--lancedb", db, "--table", "docs", "--exclude", "docs.extra", "--json"];
  const { cursor } = JSON.parse((await graphfeed(job)).stdout);
  await owner.dropColumns(["extra"]);
  await owner.delete("id = 1");
  await owner.optimize({ cleanupOlderThan: new Date(Date.now() + 60_000), deleteUnverified: true });

  const { code, stdout } = await graphfeed([...job, "--cursor", cursor, "--detailed-exit-codes"]);
  const failure = JSON.parse(stdout);
  expect([code, failure.reason, failure.recover_with]).toEqual([3, "gap", undefined]);
  expect(failure.error).toContain('A baseline needs another --exclude: there is no property "docs.extra"');
});
