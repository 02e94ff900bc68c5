import { chmodSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { TableFolder } from "../../connectors/lance/table-folder.js";
import { pagesOf } from "../../feed/subscription.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { parseExact, replay, stateOf, textOf } from "../support/replay.js";
import { brief, docs, feedOf, lancedb, manifestPath, newTable, range } from "../support/tables.js";

const versionOf = (id) => id.split("-")[0];
const gapOf = async (call) => {
  const error = await refusal(call);
  expect(error.code).toBe("change_feed_gap");
  return error.details.change_feed_gap;
};

/** Version n has the rows 1 to n. */
async function growing(versions: number) {
  const table = await newTable(docs([1]));
  for (const id of range(versions - 1, 2)) await table.add(docs([id]));
  return { ...table, lose: (...lost) => lost.forEach((version) => rmSync(manifestPath(table.root, version))) };
}

describe("a gap", () => {
  it("names the first commit that cannot be read, and the cursor", async () => {
    const { open, lose } = await growing(6);
    const table = await open();
    const { cursor } = await table.poll({ start: "after:v1", until: "v2" });
    lose(1, 2, 3, 4);
    for (const on_gap of ["fail", "coalesce"])
      expect(await gapOf(table.poll({ cursor, on_gap }))).toEqual({ first_unreadable_commit_id: "v3", cursor });
    expect((await gapOf(table.poll({ start: "beginning" }))).first_unreadable_commit_id).toBe("v1");
    expect((await gapOf(table.commitChanges("v5", {}))).first_unreadable_commit_id).toMatch(/^v5-/);
    await gapOf(table.diff({ from: "v4", to: "v6" }));
    expect(brief((await feedOf(table, { start: "after:v5" })).changes)).toEqual(["insert 6"]);
  });

  it("in the middle comes after the readable blocks, is left out of the history, and does not stop a diff", async () => {
    const { open, lose } = await growing(7);
    lose(3, 4, 6);
    const table = await open();
    const page = await table.poll({ start: "beginning" });
    expect([page.blocks.length, page.caught_up]).toEqual([2, false]);
    await gapOf(table.poll({ cursor: page.cursor }));
    const first = await table.commits({ limit: 2 });
    const rest = await table.commits({ page_token: first.next_page_token });
    expect([...first.commits, ...rest.commits].map((commit) => commit.graph_manifest_version)).toEqual([7, 5, 2, 1]);
    expect(brief((await table.diff({ from: "v2", to: "v5" })).changes)).toEqual(["insert 3", "insert 4", "insert 5"]);
  });

  it("is bridged by coalesce, page by page, but not past `until`", async () => {
    const { open, lose } = await growing(6);
    lose(3, 4);
    const table = await open();
    const { blocks } = await feedOf(table, { start: "after:v1", on_gap: "coalesce", limit: 1 });
    expect(
      blocks.map(({ cause, changes }) => [versionOf(cause.graph_commit_id), cause.coalesced_from, changes.length]),
    ).toEqual([
      ["v2", undefined, 1],
      ["v5", blocks[0].cause.graph_commit_id, 3],
      ["v6", undefined, 1],
    ]);
    await gapOf(table.poll({ start: "after:v2", until: "v4", on_gap: "coalesce" }));
  });

  it.each(["data", "_deletions"])(
    "is also a manifest that has lost a file in %s, and shows no path",
    async (folder) => {
      const { owner, root, open, add } = await newTable(docs([1, 2]));
      const before = readdirSync(join(root, "data"));
      await add(docs([3, 4]));
      await owner.delete("id = 3");
      await owner.delete("id = 4");
      for (const name of readdirSync(join(root, folder))) if (!before.includes(name)) rmSync(join(root, folder, name));
      const table = await open();
      const start = folder === "data" ? "after:v1" : "after:v2";
      const error = await refusal(table.poll({ start }));
      expect(error.code).toBe("change_feed_gap");
      expect(JSON.stringify([error.message, error.details])).not.toMatch(/\.lance|\.arrow|graphfeed-test/);
      const { blocks } = await feedOf(table, { start, on_gap: "coalesce" });
      expect(blocks.map(({ cause }) => versionOf(cause.graph_commit_id))).toEqual(["v4"]);
    },
  );

  it("is not a read that is denied or fails for now", async () => {
    const { open, owner } = await newTable(docs([1, 2]));
    await owner.delete("id = 1");
    for (const [errno, code] of [
      ["EACCES", "internal"],
      ["ETIMEDOUT", "service_unavailable"],
    ]) {
      const failure = Object.assign(new Error(errno), { code: errno });
      const spy = vi.spyOn(TableFolder.prototype, "manifest").mockImplementation(() => {
        throw failure;
      });
      expect((await refusal((await open()).poll({ start: "after:v1" }))).code).toBe(code);
      spy.mockRestore();
    }
  });

  it("right after the head is never taken for idle, however settled the listing was", async () => {
    const { open, add, lose } = await growing(2);
    const table = await open();
    for (const id of [3, 5, 7]) {
      const { cursor } = await table.poll({});
      for (let idle = 0; idle < 3; idle++) await sleep(id * 5).then(() => table.poll({ cursor }));
      await add(docs([id]));
      await add(docs([id + 1]));
      lose(id);
      expect((await gapOf(table.poll({ cursor }))).first_unreadable_commit_id).toBe(`v${id}`);
    }
  });
});

describe("a table that is dropped and made again", () => {
  it("refuses the old cursor, whether it is shorter or longer, and is read afresh", async () => {
    const { db, connection, open } = await growing(2);
    const table = await open();
    const { cursor } = await feedOf(table, { start: "beginning" });
    await connection.dropTable("docs");
    expect((await refusal(table.poll({ cursor }))).message).toMatch(/was dropped/);
    const again = await newTable(docs([7]), undefined, { db });
    for (const id of [8, 9]) {
      expect((await refusal(table.poll({ cursor }))).message).toMatch(/^change cursor rejected:/);
      await again.add(docs([id]));
    }
    expect(brief((await feedOf(table, { start: "beginning" })).changes)).toEqual(["insert 7", "insert 8", "insert 9"]);
  });
});

/** A job with a copy. Each run is a new process, as far as graphfeed can tell. */
function job(db: string, branch?: string, folder = join(tempFolder(), "copy")) {
  const open = () => LocalTable.open(db, "docs", {}, { copy: { folder, branch, reader: "job" } });
  let state, cursor;
  const save = (table, next) => table.feed.release((cursor = next));
  return {
    folder,
    open,
    state: () => state,
    async baseline() {
      const table = await open();
      const { records, handshake } = await table.baseline({ branch });
      state = stateOf(await textOf(records));
      await save(table, handshake().resume_cursor);
    },
    async run(limit?) {
      const table = await open();
      const blocks = [];
      for await (const page of pagesOf(
        { head: (name) => table.feed.head(name), poll: (request) => table.poll(request) },
        { branch, cursor, limit },
      )) {
        blocks.push(...page.blocks);
        for (const { changes } of page.blocks) replay(state, changes.map(parseExact));
        if (page.cursor) await save(table, page.cursor);
      }
      return blocks;
    },
  };
}

const exported = async (db, branch?) =>
  stateOf(await textOf(await (await LocalTable.open(db, "docs")).export({ branch })));

describe("a kept copy", () => {
  it("gives the exact net change after every old version is gone, and holds just one version", async () => {
    const { db, root, owner, upsert, cleanUp } = await newTable(docs([1, 2, 3]));
    await owner.createIndex("id", { config: lancedb.Index.btree() });
    await owner.delete("id = 3");
    const reader = job(db);
    await reader.baseline();
    for (const round of [1, 2]) {
      await upsert(docs([1, 10 + round, 99], `round ${round}`));
      await owner.delete("id = 99");
      await cleanUp();
      const files = filesOf(root);
      const [block, ...more] = await reader.run();
      expect([brief(block.changes), more]).toEqual([["update 1", `insert ${10 + round}`], []]);
      expect(block.cause.coalesced_from).toMatch(/^v\d+-/);
      expect(filesOf(root)).toEqual(files);
    }
    expect(reader.state()).toEqual(await exported(db));
    const data = readdirSync(join(root, "data"));
    expect(Object.keys(filesOf(reader.folder))).toEqual([
      expect.stringMatching(/^copy.lance\/_versions\/\d+.manifest$/),
      `copy.lance/data/${data[0]}`,
      "graphfeed-copy.json",
    ]);
    expect(statSync(join(root, "data", data[0])).nlink).toBe(2);
  });

  it("copies where it cannot link, and only what is new", async () => {
    const other = "/dev/shm";
    const { db, add, cleanUp } = await newTable(docs([1]));
    const folder = join(
      statSync(other, { throwIfNoEntry: false }) ? other : tempFolder(),
      `graphfeed-test-${process.pid}`,
    );
    try {
      const reader = job(db, undefined, folder);
      await reader.baseline();
      const first = join(folder, "copy.lance/data", readdirSync(join(folder, "copy.lance/data"))[0]);
      const written = statSync(first, { bigint: true }).ctimeNs;
      await add(docs([2]));
      await reader.run();
      expect(statSync(first, { bigint: true }).ctimeNs).toBe(written);
      await add(docs([3]));
      await cleanUp();
      await reader.run();
      expect(reader.state()).toEqual(await exported(db));
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  });

  it("finishes a block whose version is cleaned up between two pages", async () => {
    const { db, add, owner, cleanUp } = await newTable(docs([1]));
    const reader = job(db);
    await reader.baseline();
    await add(docs([2, 3]));
    const first = await (await reader.open()).poll({ start: "after:v1", limit: 1 });
    await owner.delete("id > 1");
    await cleanUp();
    const second = await (await reader.open()).poll({ page_token: first.next_page_token });
    const { changes } = await feedOf(await reader.open(), { cursor: second.cursor });
    expect(brief([...first.blocks[0].changes, ...second.blocks[0].changes, ...changes])).toEqual([
      "insert 2",
      "insert 3",
      "delete 2",
      "delete 3",
    ]);
  });

  it("keeps the start of a first run that stores no cursor", async () => {
    const { db, cleanUp } = await growing(3);
    const { open } = job(db);
    await (await open()).poll({ start: "after:v1" });
    await cleanUp();
    expect(brief((await feedOf(await open(), { start: "after:v1" })).changes)).toEqual(["insert 2", "insert 3"]);
  });

  it("keeps a job exact while the owner writes, compacts and cleans up without a pause", async () => {
    const { db, upsert, owner, cleanUp } = await newTable(docs(range(50)));
    const reader = job(db);
    await reader.baseline();
    let writing = true;
    const writer = (async () => {
      for (let round = 0; round < 60; round++) {
        await upsert(docs(range(5, (round * 7) % 60), `round ${round}`));
        await owner.delete(`id = ${(round * 11) % 60}`);
        if (round % 2 === 0) await cleanUp();
      }
    })().finally(() => (writing = false));
    let coalesced = 0;
    while (writing) {
      coalesced += (await reader.run(7)).filter(({ cause }) => cause.coalesced_from).length;
      await sleep(1);
    }
    await writer;
    await reader.run();
    expect(coalesced).toBeGreaterThan(0);
    expect(reader.state()).toEqual(await exported(db));
  });

  it("forgets the versions of a table that was made again", async () => {
    const { db, connection } = await growing(3);
    const reader = job(db);
    await reader.baseline();
    await connection.dropTable("docs");
    const again = await newTable(docs([7]), undefined, { db });
    expect((await refusal(reader.run())).message).toMatch(/^change cursor rejected:/);
    await reader.baseline();
    for (const id of [8, 9, 10]) await again.add(docs([id]));
    await again.cleanUp();
    expect(brief((await reader.run()).flatMap(({ changes }) => changes))).toEqual([
      "insert 10",
      "insert 8",
      "insert 9",
    ]);
  });

  it("refuses a folder that is another's, holds other files, is in the table or has a newer format", async () => {
    const { db, root } = await newTable(docs([1]));
    const { folder, open } = job(db);
    await open();
    const cause = async (path, reader = "job") =>
      (await refusal(LocalTable.open(db, "docs", {}, { copy: { folder: path, reader } }))).message;
    expect(await cause(folder, "rival")).toMatch(/kept for the reader "job"/);
    expect(await cause(db)).toMatch(/holds other files/);
    expect(await cause(join(root, "a/b"))).toMatch(/inside the table's own folder/);
    expect(readdirSync(root)).not.toContain("a");
    writeFileSync(join(folder, "graphfeed-copy.json"), '{"format":2}');
    expect(await cause(folder)).toMatch(/format 2, from a newer graphfeed/);
  });
});

describeWithPylance("a kept copy of what pylance wrote", () => {
  const [python, old] = [pylance("current"), pylance("old")];
  const rows = (ids) => `pa.table({"id": ${ids}, "tag": pa.array([str(i % 2) for i in ${ids}]).dictionary_encode()})`;

  it.each([
    [
      "a branch, whose files are its parent's",
      python,
      `lance.write_dataset(${rows("[1, 2, 3]")}, root).delete("id = 3")\nlance.dataset(root).create_branch("b").insert(${rows("[4]")})`,
      "b",
    ],
    ["a shallow clone", python, `lance.write_dataset(${rows("[1, 2, 3]")}, root + "-origin").shallow_clone(root, 1)`],
    [
      "stable row ids",
      python,
      `lance.write_dataset(${rows("[1, 2, 3]")}, root, enable_stable_row_ids=True).update({"id": "9"}, "id = 3")`,
    ],
    [
      "managed blobs",
      python,
      'lance.write_dataset(pa.table({"id": [1, 2], "b": lance.blob_array([b"x" * 100000, b"y"])}), root)',
    ],
    ["the oldest format", old, `lance.write_dataset(${rows("[1, 2, 3]")}, root, data_storage_version="legacy")`],
  ])("is whole for %s", async (_, writer, code, branch = undefined) => {
    const db = tempFolder();
    const root = join(db, "docs.lance");
    await writer(code, { root });
    const reader = job(db, branch);
    await reader.baseline();
    const table = await (await lancedb.connect(db)).openTable("docs", undefined, { branch });
    await table.delete("true");
    const newest = String(2n ** 64n - 1n - BigInt(await table.version()));
    const kept = [`${newest}.manifest`, `${await table.version()}.manifest`, "b.json"];
    for (const path of Object.keys(filesOf(db))) if (!kept.includes(path.split("/").at(-1))) rmSync(join(db, path));
    expect((await reader.run())[0].changes.length).toBeGreaterThan(1);
    expect(reader.state().size).toBe(0);
  });
});

describe("a folder that cannot be written", () => {
  it("is read all the same, and stays as it is", async () => {
    const { db, open, owner } = await growing(3);
    await owner.delete("id = 2");
    const paths = [db, ...readdirSync(db, { recursive: true }).map((name) => join(db, name))];
    const stamps = () => paths.map((path) => statSync(path, { bigint: true }).ctimeNs);
    for (const path of paths) chmodSync(path, 0o555);
    const before = stamps();
    const table = await open();
    expect((await feedOf(table, { start: "beginning" })).changes.length).toBe(4);
    await Promise.all([table.snapshot(), table.diff({ from: "v1", to: "main" }), table.export({}).then(textOf)]);
    expect(stamps()).toEqual(before);
    for (const path of paths) chmodSync(path, 0o755);
  });
});
