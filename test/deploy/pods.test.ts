/** graphfeed, started from nothing but what the chart renders. */
import { readFileSync, renameSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { missingForDeploy } from "../rig/kubernetes.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPostgres, startPostgres } from "../rig/postgres.js";
import { missingForRedis, startRedis } from "../rig/redis.js";
import { jsonl } from "../support/graphs.js";
import { describeOnS3 } from "../support/s3.js";
import { docs, lancedb, newTable } from "../support/tables.js";
import { briefly, items, soon } from "../support/workers.js";
import { DATABASE, render, S3, TABLE, VOLUME } from "./chart.js";
import { node } from "./containers.js";

const CONFIG = ["--config", "/etc/graphfeed/graphfeed.yaml"];
const TOKENS = { "tokens.json": '{"ines":"a-token"}' };
const POLICY = {
  config: { sources: { shop: { policy: "policy.yaml" } } },
  files: {
    "policy.yaml": `version: 1
groups: { all: [ines] }
rules: [{ id: all, allow: { actors: { group: all }, actions: [read, change] } }]`,
  },
};
const PASSING = [true, true, true];

const headers = { authorization: "Bearer a-token", "content-type": "application/x-ndjson" };
const get = (pod, path) => fetch(`${pod.url}/graphs/shop/${path}`, { headers });
const sinkOf = async (pod) => (await (await get(pod, "sinks")).json()).sinks[0];
async function load(pod, keys) {
  for (const key of keys) {
    const answer = await fetch(`${pod.url}/graphs/shop/load/ndjson`, {
      method: "POST",
      headers,
      body: jsonl(items(key)),
    });
    expect(answer.status, await answer.text()).toBe(200);
  }
}
const metricsOf = async (pod) => (await fetch(`${pod.url}/metrics`)).text();
const inserts = (keys) => ["snapshot_begin", "snapshot_end", ...[...keys].map((key) => `insert ${key}`)];

describeNeeding(missingForDeploy(), "on a volume", () => {
  it("one pod makes the graph, serves and delivers it, is cleaned up beside, and is replaced with nothing lost", async () => {
    const first = node(await render(VOLUME, POLICY, { cleanup: { keep: 1 } }), { shop: TOKENS });
    const pod = await first.start("server");
    const delivered = () =>
      briefly(readFileSync(pod.mapped("/data/shop.ndjson"), "utf8").trim().split("\n").map(JSON.parse));
    expect(await pod.probes()).toEqual(PASSING);
    expect((await fetch(`${pod.url}/graphs/shop/changes`)).status).toBe(401);
    await soon(() => expect(delivered()).toEqual(inserts("")));
    await load(pod, "abc");
    await soon(async () => expect(await sinkOf(pod)).toMatchObject({ state: "streaming", lag_commits: 0 }));
    expect(delivered()).toEqual(inserts("abc"));

    await first.job("cleanup");
    expect((await get(pod, "changes?start=beginning")).status).toBe(410);
    expect(await pod.stop()).toBe(0);

    const changed = { schemas: { shop: "node Other { key: String @key }" } };
    const next = await node(await render(VOLUME, POLICY, changed), { shop: TOKENS }, first.claims).start("server");
    await load(next, "d");
    await soon(() => expect(delivered()).toEqual(inserts("abcd")));
    expect(await next.stop()).toBe(0);
  });

  it("a table that its owner takes away leaves the other sources in service", async () => {
    const { db, root } = await newTable([{ id: 1, text: "a" }]);
    const values = {
      config: { sources: { docs: { lancedb: "/mnt/lake", table: "docs", key: ["id"] } } },
      mounts: { lake: { persistentVolumeClaim: { claimName: "lake" } } },
    };
    const pod = await node(await render(VOLUME, values), { shop: TOKENS }, { lake: db }).start("server");
    renameSync(root, `${root}.gone`);
    expect([(await fetch(`${pod.url}/readyz`)).status, (await get(pod, "changes")).status]).toEqual([503, 200]);
    expect(await pod.probes()).toEqual(PASSING);
  });

  it("the verify job fails for a mirror that someone has changed, and the worker's metrics say so", async () => {
    const { db } = await newTable(docs([1, 2, 3]));
    const cluster = node(await render(TABLE), {}, { lake: db });
    const worker = await cluster.start("worker");
    await soon(async () => expect(await metricsOf(worker)).toContain('sink_lag_commits{sink="replica"} 0'));
    const mirror = await (await lancedb.connect(worker.mapped("/data/replica"))).openTable("docs");
    await mirror.delete("id > 1");

    expect(await cluster.containers("verify")).toMatchObject({
      "verify-0-replica": { code: 9, stdout: expect.stringContaining("2 missing") },
    });
    expect(await metricsOf(worker)).toContain('graphfeed_sink_verify_differences{sink="replica"} 2');
  });
});

describeNeeding([...missingForDeploy(), ...missingForRedis(), ...missingForPostgres()], "with no volume", () =>
  describeOnS3("on S3", (s3) => {
    it("pods that start together share one graph and its sink, which cleanup waits for and a probe outlives", async () => {
      const redis = await startRedis();
      onTestFinished(() => redis.stop());
      const values = { config: { sources: { shop: { store: s3.place() } } }, cleanup: { olderThan: "", keep: 1 } };
      const secrets = { shop: { ...TOKENS, "redis-url": redis.url }, aws: s3.env };
      const cluster = node(await render(S3, POLICY, values), secrets);
      const delivered = async () => {
        const events = [];
        for await (const event of redis.events("orders")) events.push(JSON.parse(event));
        return briefly(events);
      };

      const [server, ...workers] = await Promise.all(["server", "worker", "worker"].map(cluster.start));
      for (const pod of [server, ...workers]) expect(await pod.probes()).toEqual(PASSING);
      await soon(async () => expect(await delivered()).toEqual(inserts("")));
      await load(server, "a");
      await soon(async () => expect(await sinkOf(server)).toMatchObject({ state: "streaming", lag_commits: 0 }));
      expect(await Promise.all(workers.map((worker) => worker.stop()))).toEqual([0, 0]);

      await load(server, "bc");
      expect(await cluster.job("cleanup")).toContain("sink orders holds 2 more commits");
      const worker = await cluster.start("worker");
      await soon(async () => expect(await delivered()).toEqual(inserts("abc")));

      await redis.cli("DEL", "graphfeed:checkpoint:{orders}");
      await load(server, "d");
      await soon(async () => expect(await sinkOf(server)).toMatchObject({ state: "stopped" }));
      expect((await fetch(`${worker.url}/readyz`)).status).toBe(503);
      expect(await worker.probes()).toEqual(PASSING);
      expect(await (await fetch(`${worker.url}/metrics`)).text()).toContain('graphfeed_sink_stopped{sink="orders"} 1');
      await worker.exec("sink", "reset", "orders", "--start", "now", ...CONFIG);
      await load(server, "e");
      await soon(async () => expect(await delivered()).toEqual(inserts("abce")));
      expect(await Promise.all([worker.stop(), server.stop()])).toEqual([0, 0]);
    });

    it("a worker mirrors and logs a whole database, and the verify job finds both mirrors equal", async () => {
      const kept = (rig) => (onTestFinished(() => rig.stop()), rig);
      const [redis, postgres] = await Promise.all([startRedis().then(kept), startPostgres().then(kept)]);
      const database = await postgres.newDatabase();
      const { db } = await newTable(docs([1, 2]), undefined, { db: s3.place() });
      const sinks = { replica: { lancedb: { path: s3.place() } }, history: { parquet: { path: s3.place() } } };
      const values = { config: { sources: { lake: { lancedb: db } }, sinks } };
      const secrets = { lake: { "redis-url": redis.url, "postgres-url": database.url }, aws: s3.env };
      const cluster = node(await render(DATABASE, values), secrets);
      const worker = await cluster.start("worker");
      await soon(async () => {
        const metrics = await metricsOf(worker);
        for (const sink of ["pg", "replica", "history"])
          expect(metrics).toContain(`lag_commits{sink="${sink}.docs"} 0`);
      });
      expect(await database.sql("select id from docs order by id")).toEqual(["1", "2"]);

      const equal = { code: 0, stdout: expect.stringContaining("docs: 2 rows, equal") };
      expect(await cluster.containers("verify")).toMatchObject({ "verify-0-pg": equal, "verify-1-replica": equal });
      expect((await metricsOf(worker)).match(/^graphfeed_sink_verify_differences.*/gm).sort()).toEqual([
        'graphfeed_sink_verify_differences{sink="pg.docs"} 0',
        'graphfeed_sink_verify_differences{sink="replica.docs"} 0',
      ]);
      expect(await worker.stop()).toBe(0);
    });
  }),
);
