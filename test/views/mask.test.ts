import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { openGraph } from "../../src/index.js";
import { startOmnigraph } from "../remote/omnigraph-stand-in.js";
import { describeWithPostgres } from "../rig/needs.js";
import { describeWithPylance } from "../rig/pylance.js";
import { graphfeed, serve } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { byId, inProcess, lancePlace, parquetPlace, postgresPlace, postgresServer } from "../support/mirrors.js";
import { linesOf } from "../support/replay.js";
import { oneTestIn } from "../support/sample.js";
import { docs, newTable, range } from "../support/tables.js";
import { configured } from "../support/workers.js";

const itOnSample = oneTestIn(3);

const SECRET = "a long secret";
const hmac = (text) => createHmac("sha256", SECRET).update(text).digest("hex");
const SCHEMA = `
node Customer { email: String @key  age: I32?  city: String? }
node Product { sku: String @key }
edge Bought: Customer -> Product { @key(@src, @dst) }`;
const MASK = { mask: ["Customer.email", "Customer.age"], mask_secret: SECRET };
const customer = (email, age?, type = "Customer") => ({ type, data: { email, age, city: "Oslo" } });

async function shop() {
  const graph = await newGraph(SCHEMA);
  await put(graph, [
    customer("ann@x.org", 30),
    customer("bob@x.org"),
    { type: "Product", data: { sku: "tea" } },
    { edge: "Bought", from: "ann@x.org", to: "tea" },
  ]);
  return graph;
}

function fileSink(source, settings, folder = tempFolder()) {
  const path = join(folder, "events.ndjson");
  const text = () => readFileSync(path, "utf8");
  const events = () =>
    linesOf(text())
      .map((line) => JSON.parse(line))
      .filter(({ id }) => id !== undefined);
  return { ...configured(source, { out: { file: { path }, ...settings } }, {}, folder), text, events };
}

describe("a sink's mask", () => {
  it.each(["its storage", "a server"])("hides a key in ids and endpoints, through renames, from %s", async (place) => {
    const graph = await shop();
    const server =
      place === "a server" && (await serve(["--store", graph.uri, "--graph", "graph", "--unauthenticated"]));
    onTestFinished(async () => void (server && (await server.stop())));
    const sink = fileSink(server ? { server: server.url, graph: "graph" } : graph, MASK);
    await sink.once();
    const ann = hmac("ann@x.org");
    expect(sink.events().map(({ id, after }) => [id, after])).toEqual(
      expect.arrayContaining([
        [ann, { properties: { email: ann, age: hmac("30"), city: "Oslo" } }],
        [hmac("bob@x.org"), { properties: { email: hmac("bob@x.org"), age: null, city: "Oslo" } }],
        [JSON.stringify([ann, "tea"]), { endpoints: { from: ann, to: "tea" }, properties: {} }],
      ]),
    );

    const renamed = SCHEMA.replace("node Customer", 'node Client @rename_from("Customer")')
      .replace(": Customer", ": Client")
      .replace("age: I32?", 'years: I32? @rename_from("age")');
    await graph.applySchema({ schema_source: renamed });
    await sink.once();
    await put(graph, [
      { type: "Client", data: { email: "ann@x.org", years: 31 } },
      { edge: "Bought", from: "bob@x.org", to: "tea" },
    ]);
    await sink.once();
    await sink.succeed("sink", "snapshot", "out");
    expect(sink.events().find(({ op }) => op === "update")).toMatchObject({
      id: ann,
      after: { properties: { years: hmac("31") } },
    });
    expect(sink.text()).not.toMatch(/x\.org|"years":3/);
  });

  it("covers a property that is dropped and added again after its type was renamed", async () => {
    const graph = await newGraph("node Customer { key: String @key  email: String? }");
    const sink = fileSink(graph, { mask: ["Customer.email"], mask_secret: SECRET });
    await sink.once();
    await graph.applySchema({ schema_source: 'node Client @rename_from("Customer") { key: String @key }' });
    await graph.applySchema({ schema_source: "node Client { key: String @key  email: String? }" });
    await put(graph, [{ type: "Client", data: { key: "a", email: "private" } }]);
    await sink.once();
    expect(sink.events()[0].after.properties).toEqual({ key: "a", email: hmac("private") });
  });

  itOnSample("hides a key that comes from Omnigraph", async () => {
    const server = await startOmnigraph("0.10");
    server.write({ ann: { n: 1 } });
    const sink = fileSink(server.source, { mask: ["key"], mask_secret: SECRET });
    await sink.once();
    server.write({ ann: null });
    await sink.once();
    expect(sink.events().map(({ op, id }) => [op, id])).toEqual([
      ["insert", hmac("ann")],
      ["delete", hmac("ann")],
    ]);
    expect(sink.text()).not.toContain('"ann"');
  });

  itOnSample("hides the key in errors, and in a checkpoint inside a snapshot, from which it goes on", async () => {
    const rows = range(9000).map((number) => ({
      email: `user${number}@x.org`,
      text: number === 999 ? "x".repeat(5000) : "",
    }));
    const { db, add } = await newTable(rows, { email: "text", text: "text" });
    const [source, settings, folder] = [
      { lancedb: db, table: "docs", key: ["email"] },
      { mask: ["email"], mask_secret: SECRET },
      tempFolder(),
    ];
    const stopped = await fileSink(source, { ...settings, max_event_bytes: 2000 }, folder).run("worker", "--once");
    expect([stopped.code, stopped.stderr.includes(hmac("user999@x.org"))]).toEqual([1, true]);
    const records = Object.keys(filesOf(folder)).filter((name) => name.includes("/checkpoint/"));
    expect(readFileSync(join(folder, records.at(-1)), "utf8")).toMatch(/"page_token\\?":\\?"sealed1-/);

    const sink = fileSink(source, settings, folder);
    await sink.once();
    expect(
      sink
        .events()
        .map(({ id }) => id)
        .sort(),
    ).toEqual(rows.map(({ email }) => hmac(email)).sort());
    await add([rows[5]]);
    const duplicate = await sink.run("worker", "--once");
    expect(duplicate.stderr).toContain(hmac("user5@x.org"));
    expect(stopped.stderr + duplicate.stderr + JSON.stringify(await sink.status("out"))).not.toMatch(
      /x\.org|a long secret/,
    );
  });

  itOnSample("binds the checkpoint to its names and its secret", async () => {
    const [graph, folder] = [await shop(), tempFolder()];
    await fileSink(graph, MASK, folder).once();
    for (const other of [{}, { ...MASK, mask_secret: "another" }, { ...MASK, mask: ["Customer.email"] }])
      expect((await fileSink(graph, other, folder).run("worker", "--once")).stderr).toMatch(/made with other filters/);
  });

  itOnSample("is refused without its secret, with a mistyped name, and anywhere but in a sink", async () => {
    const graph = await shop();
    expect((await fileSink(graph, { mask: MASK.mask }).run("config", "check")).stderr).toMatch(
      /set both mask and mask_secret/,
    );
    const mistyped = await fileSink(graph, { ...MASK, mask: ["Customer.emial"] }).run("config", "check");
    expect(mistyped.stdout + mistyped.stderr).toMatch(/no property "Customer.emial" to mask/);
    expect((await refusal((await openGraph(graph.uri)).poll({ mask: MASK.mask }))).message).toMatch(
      /only a sink can mask/,
    );
    const server = await serve(["--store", graph.uri, "--graph", "graph", "--unauthenticated"]);
    onTestFinished(server.stop);
    for (const name of ["mask", "mask_names"])
      expect((await fetch(`${server.url}/graphs/graph/changes?${name}=Customer.email`)).status).toBe(400);
  });

  itOnSample("is what a warning about an excluded key recommends, and ends that warning", async () => {
    const [graph, exclude] = [await shop(), ["Customer.email"]];
    expect((await fileSink(graph, { exclude }).run("config", "check")).stderr).toMatch(/does not hide it.*\bmask\b/);
    const sink = fileSink(graph, { exclude, ...MASK });
    expect((await sink.run("config", "check")).stderr).toBe("");
    await sink.once();
    expect([sink.events().length, sink.text().includes("x.org")]).toEqual([4, false]);
  });

  it("applies to a merge's preview", async () => {
    const graph = await shop();
    await put(graph, [customer("cy@x.org", 1)], "merge", { branch: "draft", from: "main" });
    const { changes } = JSON.parse(
      await fileSink(graph, MASK).succeed("sink", "preview", "out", "--merge", "draft", "--json"),
    );
    expect(changes.map(({ id }) => id)).toEqual([hmac("cy@x.org")]);
  });
});

/** Rows enter and leave, and the mirror is keyed by the masked column. */
async function mirrorsMaskedSubset(place, verifies) {
  const { db, owner, upsert } = await newTable(docs(range(40), "keep"));
  const view = ["--mask", "id", "--where", 'text starts_with "k"'];
  const sync = (...more) =>
    graphfeed(["sync", "--lancedb", db, "--table", "docs", "--to", place.to, ...view, ...more], {
      env: { GRAPHFEED_MASK_SECRET: SECRET },
    });
  expect(await sync()).toMatchObject({ code: 0 });
  await upsert([...docs([1, 2], "drop"), ...docs([3, 40], "kept")]);
  await owner.delete("id = 4");
  expect(await sync()).toMatchObject({ code: 0 });
  const left = range(41).filter((id) => ![1, 2, 4].includes(id));
  expect(await place.rows("docs")).toEqual(
    byId(left.map((id) => ({ id: hmac(String(id)), text: id === 3 || id === 40 ? "kept" : "keep" }))),
  );
  if (verifies) expect(await sync("--verify")).toMatchObject({ code: 0 });
}

describeWithPylance("a masked subset", () => {
  it("is mirrored to LanceDB, and verified", () => mirrorsMaskedSubset(lancePlace(), true));
  it("is logged in Parquet", () => mirrorsMaskedSubset(parquetPlace(), false));

  const COLUMNS = { id: "int", email: "text", phone: "text", alt: "text" };
  const rename = (owner, names) =>
    owner.alterColumns(Object.entries(names).map(([path, to]) => ({ path, rename: to })));
  const reuseName = async (owner) => {
    await rename(owner, { email: "old" });
    await owner.addColumns([{ name: "email", valueSql: "'new'" }]);
  };
  async function maskedMirror() {
    const [table, place] = [
      await newTable([{ id: 1, email: "private", phone: "private", alt: "" }], COLUMNS),
      lancePlace(),
    ];
    const config = configured(
      { lancedb: table.db, table: "docs" },
      { out: { ...place.config, mask: ["email", "phone"], mask_secret: SECRET } },
    );
    const worker = await inProcess(config);
    await worker.once();
    return { ...table, ...config, once: worker.once, text: async () => JSON.stringify(await place.rows("docs")) };
  }

  it.each([
    ["was renamed", async ({ owner }) => rename(owner, { email: "old" }), /no longer shows its later names/],
    [
      "left its name to a new one",
      ({ owner }) => reuseName(owner),
      /"docs.old" may be a masked property under a new name/,
    ],
    [
      "was renamed, after another was on record",
      async ({ owner, once }) => {
        await reuseName(owner);
        await once();
        await rename(owner, { phone: "tel" });
      },
      /no longer shows its later names/,
    ],
  ])("stops where a masked column %s during a gap", async (_, change, message) => {
    const mirror = await maskedMirror();
    await change(mirror);
    await mirror.cleanUp();
    expect((await refusal(mirror.once())).message).toMatch(message);
    expect(await mirror.text()).not.toContain("private");
  });

  it("keeps a column masked in the snapshot that follows when a plain one takes its name", async () => {
    const mirror = await maskedMirror();
    await rename(mirror.owner, { email: "old", alt: "email" });
    expect((await refusal(mirror.once())).message).toMatch(/was not masked before/);
    await mirror.succeed("sink", "snapshot", "out");
    expect(JSON.parse(await mirror.text())).toEqual([
      { id: 1, old: hmac("private"), phone: hmac("private"), email: hmac("") },
    ]);
  });
});

describeWithPostgres("a masked subset in PostgreSQL", () => {
  const newDatabase = postgresServer();
  it("is mirrored, and verified", async () => mirrorsMaskedSubset(postgresPlace(await newDatabase()), true));
});
