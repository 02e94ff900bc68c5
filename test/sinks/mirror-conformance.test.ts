/** What the postgres, lancedb and parquet sinks all promise, against a real server and read back by other clients. */
import { beforeAll, expect, it } from "vitest";
import { TakenOver } from "../../feed/sink.js";
import { wholeSnapshot } from "../../feed/paging/whole-snapshot.js";
import { verifySink } from "../../src/worker/verify-sink.js";
import { startOmnigraph } from "../remote/omnigraph-stand-in.js";
import { describeWithPostgres } from "../rig/needs.js";
import { describeWithPylance } from "../rig/pylance.js";
import { ROOT, serve, startNode } from "../support/command.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { exported, inProcess, lancePlace, parquetPlace, postgresPlace, postgresServer } from "../support/mirrors.js";
import { seeded, seeds } from "../support/random.js";
import { oneTestIn, sampleOfSteps, sized } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";
import { configured, items, newItems } from "../support/workers.js";

describeWithPostgres("the PostgreSQL sink", () => {
  const newDatabase = postgresServer();
  let database;
  beforeAll(async () => void (database = await newDatabase()));
  conformance(() => postgresPlace(database), 70, true, 0);
});
describeWithPylance("the LanceDB sink", () => conformance(lancePlace, 70, true, 1));
describeWithPylance("the Parquet sink", () => conformance(parquetPlace, 40, false, 2));

/** Seeded commits to a graph, of which every third changes its schema. */
async function wanderingGraph(seed) {
  const random = seeded(seed);
  let types = [
    {
      name: "A",
      properties: [
        { name: "p", type: "I32" },
        { name: "q", type: "String" },
      ],
    },
    { name: "B", properties: [{ name: "p", type: "String" }] },
  ];
  const renamed = ({ was }) => (was === undefined ? "" : `@rename_from("${was}")`);
  const text = () =>
    types
      .map(
        (type) =>
          `node ${type.name} ${renamed(type)} { key: String @key ${type.properties.map((one) => `${one.name}: ${one.type}? ${renamed(one)}`).join(" ")} }`,
      )
      .concat("node Fixed { key: String @key } edge Link: Fixed -> Fixed { w: I32? }")
      .join("\n");
  const graph = await newGraph(text());
  const free = (names, used) => random.pick(names.filter((name) => !used.some((one) => one.name === name)));
  const edits = [
    (type) =>
      type.properties.push({ name: free([..."pqrstuvwxyz"], type.properties), type: random.pick(["I32", "String"]) }),
    (type) => type.properties.splice(random.below(type.properties.length), 1),
    ({ properties: [one], properties }) =>
      one && Object.assign(one, { was: one.name, name: free([..."pqrstuvwxyz"], properties) }),
    (type) => Object.assign(type, { was: type.name, name: free([..."ABCDEFGHIJ"], types) }),
    () => types.push({ name: free([..."ABCDEFGHIJ"], types), properties: [] }),
    (type) => types.length > 1 && (types = types.filter((other) => other !== type)),
  ];
  const record = ({ name, properties }, key) => {
    if (random.chance(0.3)) return { type: name, id: key, op: "delete" };
    const value = (type) =>
      random.chance(0.2) ? null : type === "I32" ? random.below(3) : random.pick(["", "it's", "\\N\t😀"]);
    return { type: name, data: { key, ...Object.fromEntries(properties.map((one) => [one.name, value(one.type)])) } };
  };
  let commits = 0;
  const commit = async () => {
    if (++commits % 3 !== 0) {
      const fixed = [
        { type: "Fixed", data: { key: "f" } },
        { edge: "Link", id: "l", from: "f", to: "f", data: { w: commits } },
      ];
      const keys = () => random.subset(["a", "b'", "c`", "～", "😀"]);
      return put(graph, [...fixed, ...types.flatMap((type) => keys().map((key) => record(type, key)))]);
    }
    edits[(seed + commits / 3) % edits.length](random.pick(types));
    await graph.applySchema({ schema_source: text(), allow_data_loss: true });
    for (const one of types.flatMap((type) => [type, ...type.properties])) delete one.was;
  };
  return { graph, commit, random };
}

/** `steps` is more than a run of the crash test takes. A mirror holds rows, and the other kind of sink a log. */
function conformance(newPlace, steps, isMirror, turn) {
  const itOnSample = oneTestIn(3, turn);
  const keysOf = async (place, table = "Item") => (await place.rows(table)).map(({ id }) => id).join("");

  itOnSample.each(seeds(sized(1, 6)))(
    "equals the source through changes of rows and schemas, near and through a server (seed %i)",
    async (seed) => {
      const { graph, commit, random } = await wanderingGraph(seed);
      const server = await serve(["--store", graph.uri, "--graph", "g", "--unauthenticated"]);
      const [near, far] = [newPlace(), newPlace()];
      const sources = { g: { store: graph.uri }, remote: { server: server.url, graph: "g" } };
      const worker = await inProcess(
        configured(graph, { near: near.config, far: { ...far.config, source: "remote" } }, { sources }),
      );
      await commit();
      await worker.once();
      for (let round = 0; round < 10; round++) {
        for (let left = 1 + random.below(3); left > 0; left--) await commit();
        // The checkpoint is behind the head, and the two are still equal there.
        if (isMirror)
          for (const name of ["near", "far"])
            expect(await verifySink(worker.sink(name), false)).toMatchObject({ ok: true });
        await worker.once();
        expect(worker.warnings, "it needs no new snapshot").toEqual([]);
        const wanted = await exported(graph);
        expect([await near.tables(), await far.tables()]).toEqual([wanted, wanted]);
      }
      await server.stop();
    },
  );

  it("is exact whichever step it is killed at, and no comparison in between finds a difference", async () => {
    const graph = await newItems();
    await put(graph, items("abc"));
    const tried = sampleOfSteps(steps);
    const places = Object.fromEntries(tried.map((step) => [`crash-${step}`, newPlace()]));
    const file = configured(
      graph,
      Object.fromEntries(Object.entries(places).map(([name, { config }]) => [name, config])),
    );
    const worker = await inProcess(file);
    const crash = async () => {
      // The command's bundle has its own copies of the classes that crash-points.js changes.
      const program = ["--import", `${ROOT}test/sinks/crash-points.js`, `${ROOT}dist/src/cli/program.js`];
      const { signal, stdout, stderr } = await startNode([...program, "worker", "--once", "--config", file.path]).ended;
      expect(signal, stderr).toBe("SIGKILL");
      expect(JSON.parse(stdout).length, "every step is tried").toBeLessThan(tried.length);
      expect(JSON.parse(stdout).length).toBeGreaterThanOrEqual(sized(1, 6));
    };
    const settle = async () => {
      await worker.once();
      const wanted = await exported(graph);
      for (const [name, place] of Object.entries(places)) expect(await place.tables(), name).toEqual(wanted);
    };

    await crash();
    await put(graph, items("d"));
    await settle();
    await put(graph, [{ type: "Item", id: "a", op: "delete" }, ...items("bfg", 1)]);
    await graph.applySchema({
      schema_source: 'node Item { key: String @key  n: I64?  note: String? @rename_from("text") }',
    });
    await crash();
    if (isMirror)
      for (const name of Object.keys(places))
        expect(await verifySink(worker.sink(name), false), name).toMatchObject({ ok: true });
    // The delivery that was cut off had inserted this row.
    await put(graph, [{ type: "Item", id: "f", op: "delete" }]);
    await settle();
    expect(worker.warnings, "it needs no new snapshot").toEqual([]);
  });

  it("fences a writer in the middle of a delivery, and a look at its checkpoint disturbs none", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const place = newPlace();
    const worker = await inProcess(configured(graph, { rivals: place.config }));
    await worker.once();
    const sink = worker.sink("rivals");
    const older = await sink.connect();
    try {
      const checkpoint = await older.open();
      expect(await sink.using((other) => other.peek())).toBe(checkpoint);
      await older.deliver([], checkpoint);
      await put(graph, items("b"));
      await older.blocks.replace(await wholeSnapshot(graph.feed, {}));
      await put(graph, [{ type: "Item", id: "b", op: "delete" }, ...items("c")]);
      await worker.once();
      expect(await refusal(older.deliver([], "late"))).toBeInstanceOf(TakenOver);
    } finally {
      await older.close();
    }
    await worker.once();
    expect([await keysOf(place), worker.warnings]).toEqual(["ac", []]);
  });

  itOnSample("follows Omnigraph, also when it is killed and across a change of schema", async () => {
    const server = await startOmnigraph("0.10");
    server.write({ b: { n: 1 }, a: {} });
    const place = newPlace();
    const file = configured(server.source, { remote: place.config });
    const running = await file.launch("worker");
    await running.printed("stderr", /"delivered"/);
    running.child.kill("SIGKILL");
    await running.ended;
    const worker = await inProcess(file);
    server.write({ b: null, c: {} });
    if (isMirror)
      expect((await refusal(verifySink(worker.sink("remote"), false))).details.reason).toBe("checkpoint_unreadable");
    await worker.once();
    expect([await keysOf(place), worker.warnings]).toEqual(["ac", []]);
    server.write({ a: null });
    server.addProperty("more");
    await worker.once();
    expect([await place.rows("Item"), server.refused]).toMatchObject([[{ id: "c", more: null }], []]);
    if (isMirror) expect(await verifySink(worker.sink("remote"), false)).toMatchObject({ ok: true });
  });

  it("outlives the owner's cleanup, unless it is told to stop at a gap", async () => {
    const { db, upsert, owner, cleanUp } = await newTable(docs([1, 2, 3]));
    const [place, strict] = [newPlace(), newPlace()];
    const worker = await inProcess(
      configured({ lancedb: db, table: "docs" }, { gap: place.config, strict: { ...strict.config, on_gap: "fail" } }),
    );
    await worker.once();
    await upsert(docs([3, 4], "b"));
    await owner.delete("id = 1");
    await cleanUp();
    if (isMirror)
      expect((await refusal(verifySink(worker.sink("gap"), false))).message).toContain(
        "cannot be read at the sink's checkpoint",
      );
    expect((await refusal(worker.once())).message).toMatch(/^sink strict stopped: .*sink snapshot strict [^\n]*$/);
    expect([await place.rows("docs"), await strict.rows("docs")]).toEqual([
      [...docs([2]), ...docs([3, 4], "b")],
      docs([1, 2, 3]),
    ]);
  });

  it("stops at a damaged checkpoint, and goes on after a new snapshot", async () => {
    const graph = await newItems();
    await put(graph, items("ab"));
    const place = newPlace();
    const file = configured(graph, { damaged: place.config });
    const worker = await inProcess(file);
    await worker.once();
    await put(graph, [{ type: "Item", id: "a", op: "delete" }, ...items("c")]);
    await place.damage();
    expect((await refusal(worker.once())).message).toMatch(/damaged.*sink reset/);
    expect(await keysOf(place)).toBe("ab");
    if (isMirror)
      expect((await file.run("sink", "reset", "damaged", "--start", "now")).stderr).toContain(
        "only with --start snapshot",
      );
    await file.succeed("sink", "reset", "damaged", "--start", "snapshot");
    await worker.once();
    if (isMirror) return expect(await keysOf(place)).toBe("bc");
    await put(graph, items("d"));
    await worker.once();
    expect(await keysOf(place)).toBe("bcd");
  });

  it(
    isMirror
      ? "finds its tables again when its checkpoint is lost"
      : "never takes a log without a checkpoint for a first run",
    async () => {
      const graph = await newItems();
      await put(graph, items("ab"));
      const place = newPlace();
      const worker = await inProcess(configured(graph, { lost: place.config }));
      await worker.once();
      await place.lose();
      await put(graph, [{ type: "Item", id: "a", op: "delete" }]);
      if (isMirror) await worker.once();
      else expect((await refusal(worker.once())).message).toContain("not a first run");
      expect(await keysOf(place)).toBe(isMirror ? "b" : "ab");
    },
  );
}
