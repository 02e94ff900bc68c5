import { hash } from "node:crypto";
import { expect, it } from "vitest";
import { describeSource } from "../feed/source-conformance.js";
import { tableSource } from "../feed/sources.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { describeOnS3, s3Error } from "../support/s3.js";
import { brief, DOCS, docs, feedOf, newTable, range, slowly } from "../support/tables.js";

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

  const kindOf = (line) => /\/(data|_deletions)\//.exec(line)?.[1] ?? "versions";
  const countsOf = (requests) =>
    Object.fromEntries(
      [...new Set(requests.map(kindOf))].map((kind) => [kind, requests.filter((line) => kindOf(line) === kind).length]),
    );

  it("costs a new process the same requests for a small version among many fragments and versions as among few", async () => {
    const requestsAmong = async (fragments) => {
      const { open, add, owner, upsert } = await newTable(docs(range(4)), DOCS, { db: s3.place() });
      for (const at of range(fragments - 1, 1)) await add(docs(range(4, 4 * at)));
      await owner.delete("id % 4 = 3");
      const { version } = await upsert(docs([0, 4], "b"));
      const table = await open({ key: ["id"], assume_unique_keys: true });
      return countsOf(await s3.counted(() => table.commitChanges(`v${version}`, {})));
    };
    const [few, many] = [await requestsAmong(3), await requestsAmong(20)];
    expect([many, few.data, few._deletions]).toEqual([few, 3, 4]);
  });

  it("fetches only parts of a large file, and none of them twice", async () => {
    const rows = range(40_000).map((id) => ({ id, text: hash("sha512", String(id), "base64") }));
    const { open, owner } = await newTable(rows, DOCS, { db: s3.place() });
    for (const ids of ["0, 9000, 39999", "1, 9001, 39998"]) await owner.delete(`id IN (${ids})`);
    const table = await open({ key: ["id"], assume_unique_keys: true });
    let bytes = 0;
    s3.meddle = async (line, forward) => {
      const answer = await forward();
      if (kindOf(line) === "data") bytes += answer.body.length;
      return answer;
    };
    await table.commitChanges("v2", {});
    const requests = await s3.counted(() => table.commitChanges("v3", {}));
    expect([bytes < 400_000, countsOf(requests).data]).toEqual([true, undefined]);
    const { changes } = await feedOf(table, { start: "after:v1" });
    expect(changes).toEqual((await feedOf(slowly(await open({ key: ["id"] })), { start: "after:v1" })).changes);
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
