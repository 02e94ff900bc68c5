import { join } from "node:path";
import { expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { docs, newTable } from "../support/tables.js";

it("a job whose key column was renamed is told to name another, and gets no command that would fail", async () => {
  const { db, owner } = await newTable(docs([1]));
  const folder = tempFolder();
  const job = ["--lancedb", db, "--table", "docs", "--cursor-file", join(folder, "job.cursor")];
  await owner.alterColumns([{ path: "id", rename: "doc" }]);

  const refused = await graphfeed(["changes", "poll", ...job, "--start", "beginning", "--detailed-exit-codes"]);
  expect(refused.code).toBe(6);
  expect(refused.stderr).toContain("first choose another key with --key");
  expect(refused.stderr).not.toContain("recover with:");

  const baseline = await graphfeed(["changes", "baseline", ...job, "--key", "doc", "--out", join(folder, "all.jsonl")]);
  expect(baseline.code).toBe(0);
  expect((await graphfeed(["changes", "poll", ...job, "--key", "doc"])).code).toBe(0);
});
