import { expect, it } from "vitest";
import { describeSource } from "../feed/source-conformance.js";
import { tableSource } from "../feed/sources.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { describeOnS3, s3Error } from "../support/s3.js";
import { brief, DOCS, docs, feedOf, newTable } from "../support/tables.js";

describeOnS3("a LanceDB table on S3", (s3) => {
  describeSource("it", () => tableSource({ db: s3.place() }));

  it("costs an idle poll at most two requests", async () => {
    const { open, add } = await newTable(docs([1]), DOCS, { db: s3.place() });
    const table = await open({ key: ["id"] });
    await add(docs([2]));
    const { cursor } = await feedOf(table, { start: "beginning" });
    await table.poll({ cursor });
    expect((await s3.counted(() => table.poll({ cursor }))).length).toBeLessThanOrEqual(2);
  });

  it("is followed past its owner's cleanup, from a kept copy on disk", async () => {
    const { open, upsert, cleanUp } = await newTable(docs([1, 2]), DOCS, { db: s3.place() });
    const use = { copy: { folder: tempFolder(), reader: "job" } };
    const { cursor } = await (await open({ key: ["id"] }, use)).poll({});
    await upsert(docs([2, 3], "b"));
    await cleanUp();
    const { changes } = await feedOf(await open({ key: ["id"] }, use), { cursor, on_gap: "coalesce" });
    expect(brief(changes)).toEqual(["update 2", "insert 3"]);
  });

  it("has a gap where its owner cleaned up, and none where a read was denied", async () => {
    const { open, upsert, cleanUp } = await newTable(docs([1, 2]), DOCS, { db: s3.place() });
    const table = await open({ key: ["id"] });
    const { cursor } = await table.poll({});
    await upsert(docs([2, 3], "b"));
    for (const path of [/_versions\/\d/, /\/data\//]) {
      s3.meddle = (line) => (path.test(line) ? s3Error(403, "AccessDenied") : undefined);
      expect((await refusal(feedOf(table, { cursor }))).code).not.toBe("change_feed_gap");
    }
    s3.meddle = undefined;
    expect(brief((await feedOf(table, { cursor })).changes)).toEqual(["update 2", "insert 3"]);
    await cleanUp();
    expect((await refusal(feedOf(await open({ key: ["id"] }), { cursor }))).code).toBe("change_feed_gap");
  });
});
