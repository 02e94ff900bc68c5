/** What errors advise. `support/command.ts` also runs every `recover with:` command that any test provokes. */
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { createClient } from "../../src/client/index.js";
import { dataFile, textOf } from "../files/data-files.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { newShop, served } from "../server/shop.js";
import { graphfeed, MAIN } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { adviceIn, rehearseRecovery } from "../support/recovery.js";
import { docs, manifestPath, newTable } from "../support/tables.js";

const BASELINE = { action: "baseline" };

let shop;
beforeAll(async () => void (shop = await newShop()));

describe("a gap", () => {
  /** Of versions 1 to 4, the third is gone. */
  let table, flags;
  beforeAll(async () => {
    const { db, root, upsert, open } = await newTable(docs([1]));
    for (const id of [2, 3, 4]) await upsert(docs([id]));
    rmSync(manifestPath(root, 3));
    [table, flags] = [await open(), ["--lancedb", db, "--table", "docs"]];
  });

  it("recommends coalescing to a poll that it gets going", async () => {
    const { message, details } = await refusal(table.poll({ start: "after:v2" }));
    expect([message, details]).toMatchObject([
      expect.stringMatching(/on_gap=coalesce/),
      { reason: "gap", remedy: BASELINE },
    ]);
    expect((await table.poll({ cursor: details.change_feed_gap.cursor, on_gap: "coalesce" })).caught_up).toBe(true);
  });

  it.each([
    [{ start: "after:v3" }],
    [{ start: "after:v3", on_gap: "coalesce" }],
    [{ start: "after:v2", until: "v3" }],
    [{ start: "after:v2", until: "v3", on_gap: "coalesce" }],
  ])("recommends only a baseline to %j, which coalescing cannot help", async (request) => {
    const { message, details } = await refusal(table.poll(request));
    expect([/baseline/.test(message), /coalesce/.test(message), details.remedy]).toEqual([true, false, BASELINE]);
  });

  it.each(["diff --from v3 --to v4", "commit changes v4"])("recommends neither to %s", async (line) => {
    const { stdout } = await graphfeed([...line.split(" "), ...flags, "--json"]);
    expect([JSON.parse(stdout).reason, /coalesce|baseline/.test(stdout)]).toEqual(["gap", false]);
  });

  it("has the same data, exit code and command through a server", async () => {
    const server = ["--server", (await served(table)).url, "--graph", "shop"];
    const ran = await graphfeed([
      "changes",
      "poll",
      ...server,
      "--start",
      "after:v2",
      "--detailed-exit-codes",
      "--json",
    ]);
    expect([ran.code, JSON.parse(ran.stdout)]).toMatchObject([3, { reason: "gap", remedy: BASELINE }]);
    expect(adviceIn(ran)).toMatch(/^graphfeed changes baseline /);
  });
});

describe("recover with:", () => {
  it("is left out where the option belongs to the server", async () => {
    const { add, open } = await newTable(docs([1]));
    await add(docs([1]));
    const server = ["--server", (await served(await open())).url, "--graph", "shop"];
    const ran = await graphfeed(["changes", "follow", ...server, "--start", "after:v1"]);
    expect([ran.code, adviceIn(ran)]).toEqual([7, undefined]);
  });

  it("is left out where the same command would fail again", async () => {
    const { db, root } = await newTable(docs([1]));
    writeFileSync(manifestPath(root, 1), "not a manifest");
    const ran = await graphfeed(["changes", "poll", "--lancedb", db, "--table", "docs", "--start", "beginning"]);
    expect([ran.code, adviceIn(ran)]).toEqual([1, undefined]);
  });

  it("works once an outage is over", async () => {
    const { url, close } = await served(shop.graph);
    await close();
    const ran = await graphfeed(["changes", "poll", "--server", url, "--graph", "shop", "--start", "beginning"]);
    expect(ran.code).toBe(75);
    const stderr = ran.stderr.replaceAll(url, (await served(shop.graph)).url);
    const failed = { ...ran, code: 1 };
    await expect(rehearseRecovery(MAIN, failed, {})).rejects.toThrow("the advice does not work");
    await rehearseRecovery(MAIN, { ...failed, stderr }, {});
  });
});

it.each([
  [{ error: "change cursor rejected: it is damaged" }, { reason: "cursor_rejected", remedy: BASELINE }],
  [{ error: "change cursor rejected: it is not on the first-parent chain" }, { reason: "not_on_branch" }],
  [
    { code: "change_feed_gap", change_feed_gap: {} },
    { reason: "gap", remedy: BASELINE },
  ],
  [
    { code: "conflict", error: "go on with schema_changes=emit", change_diff_refusal: { reason: "schema_boundary" } },
    { reason: "schema_boundary", remedy: { action: "set_option", option: "schema_changes", value: "emit" } },
  ],
  [{ code: "not_found", error: 'there is no branch "x"' }, { missing_branch: { name: "x" } }],
  [{ error: "change cursor rejected: in other words", reason: "something_new" }, { reason: "something_new" }],
])("an error of a server that may be older, %j, gets its reason and remedy", async (body, details) => {
  const server = createServer((_, answer) =>
    answer
      .writeHead(400, { "Omnigraph-Http-Api": "0.14" })
      .end(JSON.stringify({ error: "", code: "bad_request", ...body })),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const client = createClient({ url: `http://127.0.0.1:${server.address().port}`, graph: "g" });
  expect((await refusal(client.poll({}))).details).toMatchObject(details);
});

describe("a flag that is given twice", () => {
  it.each([
    ["changes poll --lancedb db --table t --table u", "--table is given twice"],
    ["changes poll --lancedb db --table t --key a --key b", "--key a,b"],
    ["load --data a.jsonl --data b.jsonl --mode merge g", "--data is given twice"],
  ])("is refused in %j, where both values would be expected to count", async (line, message) => {
    expect(await graphfeed(line.split(" "))).toMatchObject({ code: 64, stderr: expect.stringContaining(message) });
  });

  it("overrides a setting with a warning, and is silent if it is repeatable or says the same", async () => {
    const flags = `--store ${shop.path} --store ${shop.path} --type Item --type Shelf --start now --start beginning --json`;
    const { stdout, stderr } = await graphfeed(["changes", "poll", ...flags.split(" ")]);
    expect([JSON.parse(stdout).blocks.length, stderr]).toEqual([
      3,
      "warning: --start is given twice, so only the last one counts\n",
    ]);
  });
});

it("a file that is not text gets no advice about its encoding", async () => {
  const path = join(tempFolder(), "rows.pkl");
  writeFileSync(path, Buffer.from("80049511000000000000007d948c03736b75948c016194732e", "hex"));
  const { code, stderr } = await graphfeed(["load", "--data", path, "--type", "Item", shop.path]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/line 1: the file is not text\n$/)]);
});

describeWithPylance("Arrow from before 0.15", () => {
  const python = pylance("current");

  it.each(["new_stream", "new_file"])("is read as the present format is, from %s", async (writer) => {
    const write = `
result = []
for width in range(1, 9):
    table = pa.table({"v": pa.array(["a", "b", "a"]).dictionary_encode(), **{"n" * n: [1, None, 3] for n in range(1, width)}})
    sink = pa.BufferOutputStream()
    with pa.ipc.${writer}(sink, table.schema, options=pa.ipc.IpcWriteOptions(use_legacy_format=legacy)) as out:
        out.write_table(table, max_chunksize=2)
    result.append(sink.getvalue().to_pybytes().hex())`;
    const read = (hex) =>
      textOf(
        dataFile(Buffer.from(hex, "hex"), "node T { v: String  n: I64? }", {
          type: "T",
          ignoreUnknownColumns: true,
        }).jsonl(),
      );
    const [old, present] = [await python(write, { legacy: true }), await python(write, { legacy: false })];
    expect(await Promise.all(old.map(read))).toEqual(await Promise.all(present.map(read)));
    expect((await refusal(read(old[1].slice(0, -16)))).message).toMatch(/^the Arrow file is cut short or damaged/);
  });
});
