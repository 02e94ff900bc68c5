import { execFile, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Registry } from "prom-client";
import { beforeAll, expect, it, vi } from "vitest";
import { Deployment } from "../../src/app/deployment.js";
import { measurePromotions } from "../../src/worker/promotions.js";
import { missingForDeploy } from "../rig/kubernetes.js";
import { describeNeeding } from "../rig/needs.js";
import { graphfeed, ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { arrow, lancedb } from "../support/tables.js";
import { configured, items, newItems, soon } from "../support/workers.js";
import { MONITORED, render, S3 } from "./chart.js";

const missing = spawnSync("promtool", ["--version"]).status === 0 ? [] : ["promtool (apt-get install prometheus)"];
const OWN = { namespace: "feeds", job: "shop-graphfeed" };
const LAG = ["sink_lag_seconds", { sink: "orders" }];
const STOPPED = ["sink_stopped", { sink: "orders" }];
const GAP = ["sink_last_gap_timestamp_seconds", { sink: "orders" }];
const DIFFERS = ["sink_verify_differences", { sink: "orders" }];
const GONE = ["http_request_duration_seconds_count", { status: "410" }];
const BLOCKED = ["promotion_pins", { source: "shop", branch: "main", state: "blocked" }];
const other = ([name, labels], change) => [name, { ...labels, ...change }];

/** Series have a sample a minute. Each case is the minute of the look, and then each series with its samples. */
const ALERTS = {
  GraphfeedSinkLagging: {
    expected: [{ ...OWN, sink: "orders", severity: "warning" }, "The sink orders is 10m 0s behind its source", "Lag"],
    fires: [
      [6, [LAG, "600x6"]],
      [6, [LAG, "600x2 stale"], [other(LAG, { pod: "b" }), "_x3 600x3"]],
      // A worker that crashes every few minutes.
      [10, [LAG, "600 stale _ _ 600 stale _ _ 600 stale"]],
    ],
    quiet: [
      [6, [LAG, "299x6"]],
      [6, [LAG, "0 0 0 600x3"]],
      // The sink stopped in one worker, and has since been taken by another.
      [6, [LAG, "600x6"], [other(LAG, { pod: "b" }), "0x6"]],
      [6, [LAG, "600 stale"], [other(LAG, { pod: "b" }), "_ 0x5"]],
      [6, [other(LAG, { job: "other-graphfeed" }), "600x6"], [other(LAG, { namespace: "other" }), "600x6"]],
    ],
  },
  GraphfeedSinkLagUnknown: {
    expected: [
      { ...OWN, sink: "orders", severity: "critical" },
      "No worker reports the lag of the sink orders, so it may not be running",
      "Lag",
    ],
    fires: [[14, [LAG, "0 0 stale"], [other(LAG, { sink: "other" }), "0x14"]]],
    quiet: [[14, [LAG, "0 0 stale"], [other(LAG, { pod: "b" }), "_x6 0x8"]]],
  },
  GraphfeedSinkStopped: {
    expected: [
      { ...OWN, sink: "orders", severity: "critical" },
      "An error has stopped the sink orders",
      "A stopped sink",
    ],
    fires: [[3, [STOPPED, "0 1 1 1"], [other(STOPPED, { pod: "b" }), "0x3"]]],
    quiet: [[3, [STOPPED, "1 1 1 0"]]],
  },
  GraphfeedSinkGap: {
    expected: [
      { ...OWN, sink: "orders", severity: "warning" },
      "A cleanup removed commits from the source before the sink orders had delivered them",
      "Gaps",
    ],
    fires: [
      [2, [GAP, "_ 50 50"]],
      [30, [GAP, "0 50 0x28"]],
    ],
    quiet: [
      [2, [GAP, "0x2"]],
      [62, [GAP, "0 50x61"]],
    ],
  },
  GraphfeedSinkDiffers: {
    expected: [
      { ...OWN, sink: "orders", severity: "critical" },
      "The last verification found that the copy kept by the sink orders differs from its source",
      "A copy that differs",
    ],
    fires: [
      [2, [DIFFERS, "0 3 3"], [other(DIFFERS, { pod: "b" }), "0 3 3"]],
      // The worker is being replaced.
      [4, [DIFFERS, "3 3 stale"]],
    ],
    quiet: [
      [2, [DIFFERS, "0x2"], [other(DIFFERS, { job: "other-graphfeed" }), "3x2"]],
      // It has been repaired, and only the worker that came later has seen that.
      [5, [DIFFERS, "3 3 stale"], [other(DIFFERS, { pod: "b" }), "_ _ _ 3 0 0"]],
    ],
  },
  GraphfeedReaderGap: {
    expected: [
      { ...OWN, severity: "warning" },
      "An HTTP client asked for commits that a cleanup has removed from the source",
      "Gaps",
    ],
    fires: [
      [20, [GONE, "_x18 1 1 1"]],
      [40, [GONE, "1x37 2 2 2"]],
    ],
    quiet: [
      [40, [GONE, "1x40"]],
      [40, [GONE, "1x23 stale _ _ 1x13"]],
      [5, [other(GONE, { status: "200" }), "0+1x5"]],
    ],
  },
  GraphfeedPromotionBlocked: {
    expected: [
      { ...OWN, source: "shop", branch: "main", severity: "warning" },
      "graphfeed no longer updates a promoted table of shop, branch main, because someone else has changed it",
      "A blocked promotion",
    ],
    fires: [[6, [BLOCKED, "1x6"]]],
    quiet: [[6, [BLOCKED, "0x6"], [other(BLOCKED, { state: "pending" }), "1x6"]]],
  },
};

async function promtool(args, files) {
  const cwd = tempFolder();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), JSON.stringify(content));
  const ran = promisify(execFile)("promtool", args, { cwd });
  return (await ran.catch(({ stdout, stderr }) => Promise.reject(new Error(stdout + stderr)))).stdout;
}

describeNeeding([...missingForDeploy(), ...missing], "monitoring", () => {
  let rules, dashboard, endpoint, panelQueries;
  beforeAll(async () => {
    const { all } = await render(S3, MONITORED, { alerts: { runbookUrl: "https://wiki.example/ops" } });
    rules = all("PrometheusRule")[0].spec;
    endpoint = all("ServiceMonitor")[0].spec.endpoints[0];
    const { data } = all("ConfigMap").find(({ metadata }) => metadata.labels.grafana_dashboard === "1");
    dashboard = JSON.parse(Object.values(data)[0]);
    panelQueries = dashboard.panels.flatMap(({ targets = [] }) => targets);
  });

  it("every alert has cases, and selects the job that the ServiceMonitor gives", () => {
    expect(rules.groups[0].rules.map(({ alert }) => alert)).toEqual(Object.keys(ALERTS));
    expect(endpoint.relabelings).toEqual([{ action: "replace", targetLabel: "job", replacement: OWN.job }]);
  });

  async function tryAlert(alertname, cases, tried = rules) {
    const [exp_labels, summary, heading] = cases.expected;
    expect(readFileSync(`${ROOT}docs/reference/operations.md`, "utf8")).toMatch(new RegExp(`^#+ ${heading}$`, "m"));
    const exp_annotations = {
      summary,
      runbook: `docs/reference/operations.md, ${heading}`,
      runbook_url: `https://wiki.example/ops#${heading.toLowerCase().replaceAll(" ", "-")}`,
    };
    const testOf = ([minute, ...series], exp_alerts) => ({
      interval: "1m",
      input_series: series.map(([[name, labels], values]) => {
        const pairs = Object.entries({ ...OWN, pod: "a", ...labels }).map(([label, value]) => `${label}="${value}"`);
        return { series: `graphfeed_${name}{${pairs.join()}}`, values };
      }),
      alert_rule_test: [{ eval_time: `${minute}m`, alertname, exp_alerts }],
    });
    const tests = [
      ...cases.fires.map((one) => testOf(one, [{ exp_labels, exp_annotations }])),
      ...cases.quiet.map((one) => testOf(one, [])),
    ];
    const files = { "rules.json": tried, "cases.json": { rule_files: ["rules.json"], tests } };
    return promtool(["test", "rules", "cases.json"], files);
  }

  it.each(Object.entries(ALERTS))("%s fires when it should, and only then", async (alertname, cases) => {
    expect(await tryAlert(alertname, cases)).toContain("SUCCESS");
  });

  it("the lag of a whole database's sink is unknown only if that of one of its tables is", async () => {
    const config = { sources: { lake: { lancedb: "s3://a/b", tables: "*" } }, sinks: { orders: { source: "lake" } } };
    const { all } = await render(S3, MONITORED, { config, alerts: { runbookUrl: "https://wiki.example/ops" } });
    const known = (sink) => [LAG, STOPPED].map((series) => [other(series, { sink }), "0x14"]);
    const standby = [other(STOPPED, { sink: "orders.b", pod: "b" }), "0x14"];
    const cases = {
      expected: ALERTS.GraphfeedSinkLagUnknown.expected,
      fires: [
        [14, ...known("orders-2.a")],
        [14, standby],
        [14, ...known("orders.a"), standby],
      ],
      quiet: [[14, ...known("orders.a"), ...known("orders.b"), standby]],
    };
    expect(await tryAlert("GraphfeedSinkLagUnknown", cases, all("PrometheusRule")[0].spec)).toContain("SUCCESS");
  });

  it("promtool parses each of the dashboard's queries, which open on this release", async () => {
    const variables = Object.fromEntries(dashboard.templating.list.map(({ name, current }) => [name, current?.value]));
    expect(variables).toMatchObject(OWN);
    const records = panelQueries.map(({ expr }, index) => ({
      record: `panel_${index}`,
      expr: expr.replaceAll("$__rate_interval", "2m").replace(/\$(\w+)/g, (_whole, name) => variables[name]),
    }));
    const files = { "panels.json": { groups: [{ name: "panels", rules: records }] } };
    expect(await promtool(["check", "rules", "panels.json"], files)).toContain(`${panelQueries.length} rules found`);
  });

  it("a real process has every metric and label that is named, has no metric without a panel, and dates each kind of gap", async () => {
    const graph = await newItems();
    const policies = { fail: "fail", coalesce: "coalesce", snapshot: "snapshot" };
    const sinkOf = (name, more) => [name, { start: "beginning", file: { path: name }, ...more }];
    const sinks = Object.fromEntries(Object.entries(policies).map(([name, on_gap]) => sinkOf(name, { on_gap })));
    const { folder, once } = configured(graph, sinks);
    await once();
    for (const key of "abc") await put(graph, items(key));
    expect((await graphfeed(["cleanup", graph.uri, "--keep", "1", "--confirm"])).code).toBe(0);

    const began = Date.now() / 1000;
    // Only Lance can read a dictionary column, so the direct read of the deleted row is declined.
    const db = tempFolder();
    const rows = new arrow.Table({
      id: arrow.vectorFromArray([1, 2], new arrow.Int32()),
      tag: arrow.vectorFromArray(["a", "b"]),
    });
    const table = await (await lancedb.connect(db)).createTable("docs", rows);
    await table.delete("id = 1");
    const sources = { g: { store: graph.uri }, docs: { lancedb: db, table: "docs", on_null_key: "skip" } };
    const all = { ...sinks, whole: { file: { path: "whole" } }, replica: { lancedb: { path: "replica" } } };
    const { launch, succeed } = configured(graph, all, { sources }, folder);
    const server = await launch("serve", "--unauthenticated", "--worker");
    const gapOf = (sink) => server.metric(`sink_last_gap_timestamp_seconds{sink="${sink}"}`);
    await soon(async () => {
      for (const sink of ["coalesce", "snapshot", "whole", "replica"])
        expect(await server.metric(`sink_events_total{sink="${sink}"}`)).toBe(3);
      expect(await server.metric('sink_stopped{sink="fail"}')).toBe(1);
    });
    for (const sink of Object.keys(policies))
      expect(await gapOf(sink), sink).toSatisfy((at) => at >= began && at <= Date.now() / 1000);
    expect(await gapOf("whole")).toBe(0);
    expect(await server.metric('promotion_pins{source="g",branch="main",state="pending"}')).toBe(1);
    expect((await fetch(`${server.url}/graphs/g/changes?start=beginning`)).status).toBe(410);
    expect((await fetch(`${server.url}/graphs/docs/changes?start=beginning`)).status).toBe(200);
    await succeed("sink", "verify", "replica");

    const lines = (await (await fetch(server.url + endpoint.path)).text()).split("\n");
    const found = (pattern, text) => [...text.matchAll(pattern)].map((match) => match[1]);
    // The metrics of Node and of the process are prom-client's own.
    const registered = found(/^# TYPE (graphfeed_(?!nodejs_|process_)\w+)/gm, lines.join("\n"));
    const shown = panelQueries.flatMap(({ expr }) => found(/(graphfeed_\w+?)(?:_bucket|_count)?\{/g, expr));
    expect(registered).toContain("graphfeed_sink_lag_seconds");
    expect(
      registered.filter((name) => !shown.includes(name)),
      "metrics on no panel",
    ).toEqual([]);

    const queries = [
      ...rules.groups[0].rules.map(({ expr, annotations }) => `${expr} ${annotations.summary}`),
      ...panelQueries.map(({ expr, legendFormat }) => `${expr} ${legendFormat}`),
      ...dashboard.templating.list.filter(({ type }) => type === "query").map(({ query }) => query),
    ];
    for (const query of queries) {
      const names = found(/\b(\w+_\w+)(?=[{,])/g, query);
      expect(names, query).not.toEqual([]);
      const labels = [/(\w+)(?:=~?|![=~])"/g, /\{\{ ?(?:\$labels\.)?(\w+) ?\}\}/g, /by \(([^)]*)\)/g]
        .flatMap((pattern) => found(pattern, query).flatMap((list) => list.split(", ")))
        .filter((label) => !["namespace", "job", "pod"].includes(label));
      const fixed = found(/((?:state|status)="\w+")/g, query);
      for (const name of names) {
        const series = lines.filter((line) => /^\w+/.exec(line)?.[0] === name).join("\n");
        expect(series, name).not.toBe("");
        for (const part of [...labels.map((label) => `${label}="`), ...fixed]) expect(series, name).toContain(part);
      }
    }
  });
});

it("a scrape of a graph that was never promoted costs the same however many types it has", async () => {
  const callsFor = async (count) => {
    const types = Array.from({ length: count }, (_, index) => `node T${index} { key: String @key }`);
    const metrics = new Registry();
    const deployment = new Deployment({ sources: { g: { store: (await newGraph(types.join("\n"))).uri } } }, metrics);
    measurePromotions(deployment, metrics);
    const { objects } = (await deployment.source("g")).store;
    const spies = ["read", "list"].map((call) => vi.spyOn(objects, call));
    expect(await metrics.metrics()).toContain(`state="pending"} ${count}\n`);
    return spies.map(({ mock }) => mock.calls.length);
  };
  expect(await callsFor(30)).toEqual(await callsFor(1));
});
