import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { LocalTable } from "../../src/api/local-table.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { arrowTable, brief, DOCS, docs, feedOf, newTable } from "../support/tables.js";

describe("a commit's name", () => {
  it("is a branch before a version, and a version before a tag", async () => {
    const { owner, add, open } = await newTable(docs([1]));
    for (const id of [2, 3]) await add(docs([id]));
    const tags = await owner.tags();
    for (const tag of ["release-1.0", "v2", "v2024"]) await tags.create(tag, 1);
    await (await owner.branches()).create("v3", "main", 2);
    const table = await open();
    const versions = [];
    for (const name of ["release-1.0", "v2024", "v2", "v3", "main"])
      versions.push((await table.commit(name)).graph_manifest_version);
    expect(versions).toEqual([1, 1, 2, 2, 3]);
    expect(brief((await feedOf(table, { start: "after:release-1.0", until: "v2" })).changes)).toEqual(["insert 2"]);
    for (const name of ["v0", "v4", "v02", "v1-000000000000", "../v1", "V1"])
      expect((await refusal(table.commit(name))).code).toBe("not_found");
  });

  it("on a branch is found by its whole id, and by its number where the branch is named", async () => {
    const { owner, add, open } = await newTable(docs([1]));
    const branch = await (await owner.branches()).create("team/draft");
    await branch.add(arrowTable(DOCS, docs([7])));
    await add(docs([2]));
    const table = await open();
    const { blocks } = await feedOf(table, { branch: "team/draft", start: "beginning" });
    expect(blocks.map(({ cause, changes }) => [cause.authored_branch, brief(changes)])).toEqual([
      ["main", ["insert 1"]],
      ["team/draft", ["insert 7"]],
    ]);
    expect(await table.commitChanges(blocks[1].cause.graph_commit_id, {})).toEqual(blocks[1]);
    expect((await table.poll({ branch: "team/draft", start: "after:v2" })).blocks).toEqual([]);
    expect(brief((await table.diff({ from: "main", to: "team/draft" })).changes)).toEqual(["delete 2", "insert 7"]);
    const onMain = (await table.commit("v2")).graph_commit_id;
    expect((await refusal(table.poll({ branch: "team/draft", start: `after:${onMain}` }))).code).toBe("bad_request");
    expect((await refusal(table.poll({ branch: "draft" }))).message).toMatch(/table docs has main, team\/draft$/);
  });

  it("from a branch that was deleted and created again is refused in a cursor", async () => {
    const { owner, open } = await newTable(docs([1]));
    const branches = await owner.branches();
    await branches.create("draft");
    const table = await open();
    const { cursor } = await table.poll({ branch: "draft" });
    await branches.delete("draft");
    await branches.create("draft");
    expect((await refusal(table.poll({ branch: "draft", cursor }))).message).toMatch(/deleted and created again/);
  });
});

describe("a wrong place", () => {
  it("gets a message that lists what is there", async () => {
    const parent = tempFolder();
    const db = join(parent, "it's data #1 %41");
    mkdirSync(join(parent, "empty"));
    cpSync((await newTable(docs([1]))).db, db, { recursive: true });
    const cause = async (path, table) => (await refusal(LocalTable.open(path, table))).message;
    expect(await cause(join(parent, "data"), "docs")).toMatch(/there is no folder .* holds empty, "it's data #1 %41"$/);
    expect(await cause(join(parent, "empty"), "docs")).toMatch(/holds no LanceDB table; it holds nothing$/);
    for (const table of ["Docs", "../docs", undefined]) expect(await cause(db, table)).toMatch(/ has docs$/);
    expect(await cause(join(db, "docs.lance"), "docs")).toMatch(
      /is a table, not a folder of tables; name the folder .* and the table docs$/,
    );
    expect(await cause("gs://bucket/db", "docs")).toMatch(/not gs:\/\//);
    expect(brief((await (await LocalTable.open(db, "docs")).commitChanges("v1", {})).changes)).toEqual(["insert 1"]);
  });
});
