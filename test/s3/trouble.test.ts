import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, it } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { s3Options } from "../../connectors/lance/s3-options.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { STRING } from "../../feed/values/value-type.js";
import { Deployment } from "../../src/app/deployment.js";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { LocalTable } from "../../src/api/local-table.js";
import { ConfiguredSink } from "../../src/worker/configured-sink.js";
import { SinkRunner } from "../../src/worker/sink-runner.js";
import { start } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put, refusal } from "../support/graphs.js";
import { listingIn, ORDERS, startFront, useVariables } from "../support/s3-front.js";
import { describeOnS3, s3Error } from "../support/s3.js";
import { FULL, sample, sized } from "../support/sample.js";
import { brief, DOCS, docs, feedOf, newTable, range } from "../support/tables.js";
import { briefly, configured, items, soon } from "../support/workers.js";

const SCHEMA = "node Item { key: String @key  n: I64?  text: String? }";
/** A commit with this much text is stored by Lance. */
const LARGE = "x".repeat(300_000);
/** With the AWS_ variables as the test has set them, so that it reaches nothing but loopback. */
const command = (...args) => start(args, { env: process.env });
const open = (place) => LocalGraph.open(objectsAt(place));
const changesOf = async (source) => brief((await feedOf(source, { start: "beginning" })).changes);
const eventsIn = (path) =>
  briefly(
    readFileSync(path, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  ).filter((event) => event !== "schema");

describeOnS3("trouble with S3", (s3) => {
  async function newGraph() {
    const place = s3.place();
    await LocalGraph.init(objectsAt(place), SCHEMA);
    return open(place);
  }
  const SOURCES = {
    graph: async () => {
      const graph = await newGraph();
      await put(graph, items("1"));
      await put(graph, items("12", 1, LARGE));
      return { store: graph.uri };
    },
    table: async () => {
      const { db, upsert } = await newTable(docs([1]), DOCS, { db: s3.place() });
      await upsert(docs([1, 2], "b"));
      return { lancedb: db, table: "docs", key: ["id"] };
    },
  };
  const EVENTS = ["insert 1", "update 1", "insert 2"];

  /** A new file sink, whose checkpoint is on S3 too, runs until it has caught up. */
  async function deliver(source, onRetry = () => undefined) {
    const path = join(tempFolder(), "out.ndjson");
    const sinks = { out: { source: "g", start: "beginning", file: { path } } };
    const sink = new ConfiguredSink(new Deployment({ sources: { g: source }, state: s3.place(), sinks }), "out");
    await new SinkRunner({
      subscribe: () => sink.subscribe(),
      connect: () => sink.connect(),
      once: true,
      stop: new AbortController().signal,
      pause: async () => undefined,
      log: pino({ level: "silent" }),
      onDelivered: () => undefined,
      onRetry,
    }).feed();
    return eventsIn(path);
  }

  /** Requests are of one kind if they differ only in ids and numbers. */
  const kindOf = (line) =>
    line.replace(/[0-9a-zA-Z-]*\d[0-9a-zA-Z-]*/g, (word) => (word.startsWith("2F") ? word.replace(/\d+/g, "") : "#"));
  const QUICK_FAULTS = {
    "an expired token": s3Error(400, "ExpiredToken"),
    "a denial that passes": s3Error(403, "AccessDenied"),
    "an answer that nobody foresaw": s3Error(418, "Teapot"),
  };
  // These last through every retry of the SDK, which takes seconds for each kind of request.
  const SLOW_FAULTS = { "a 503": s3Error(503, "SlowDown"), "a broken connection": "hang up" };

  describe.each(Object.keys(SOURCES))("a sink of a %s", (name) => {
    it.each(sample(Object.entries({ ...QUICK_FAULTS, ...(FULL && SLOW_FAULTS) }), 1, name))(
      "goes on exactly after %s at each kind of request",
      async (fault, answer) => {
        const source = await SOURCES[name]();
        const kinds = [...new Set((await s3.counted(() => deliver(source))).map(kindOf))].sort();
        expect(kinds.length).toBeGreaterThanOrEqual(8);
        for (const kind of sample(kinds, 1, name + fault)) {
          let faults = 0;
          s3.meddle = (line) => (kindOf(line) === kind && ++faults > 0 ? answer : undefined);
          const events = await deliver(source, (error) => {
            expect(`${error.message} ${error.cause}`).not.toMatch(/\.rs:|LanceError|127\.0\.0\.1|dummy|damaged/);
            s3.meddle = undefined;
          });
          expect([kind, faults > 0, events]).toEqual([kind, true, EVENTS]);
        }
      },
      600_000,
    );
  });

  it("stops a sink whose requests stay denied, and says so", async () => {
    const source = await SOURCES.table();
    s3.meddle = (line) => (line.includes("/data/") ? s3Error(403, "AccessDenied") : undefined);
    expect(await refusal(deliver(source))).toMatchObject({
      message: expect.stringMatching(/^v1\S* of table docs cannot be read: permission is denied$/),
      details: { reason: "permission_denied" },
    });
  });

  it("reads a table for a role that may not list LanceDB's __manifest", async () => {
    const source = await SOURCES.table();
    s3.meddle = (line) => (line.includes("__manifest") ? s3Error(403, "AccessDenied") : undefined);
    expect(await deliver(source)).toEqual(EVENTS);
  });

  it("does not take a gateway's 404 page for an absent object", async () => {
    const { store } = await SOURCES.graph();
    const answers = [{ status: 404, headers: { "content-type": "text/html" }, body: "<html>no backend</html>" }];
    s3.meddle = () => answers.pop();
    expect(await changesOf(await open(store))).toEqual(EVENTS);
  });

  it("shows a worker's sink as retrying while Lance gets 503s, and it goes on by itself", async () => {
    const source = await SOURCES.table();
    const config = configured(source, { out: { start: "beginning", file: { path: "out.ndjson" } } });
    // Lance lists without a delimiter, and graphfeed itself with one.
    s3.meddle = (line) => (/\?list-type=2&prefix/.test(line) ? s3Error(503, "SlowDown") : undefined);
    const worker = command("worker", "--config", config.path);
    await worker.printed("stderr", /"level":"warn".*S3 answered 503 SlowDown.*cannot be read just now/);
    await soon(async () =>
      expect(
        JSON.parse((await command("sink", "status", "out", "--json", "--config", config.path).ended).stdout),
      ).toMatchObject({
        state: "retrying",
        last_error: { code: "service_unavailable" },
      }),
    );
    s3.meddle = undefined;
    await soon(() => expect(eventsIn(join(config.folder, "out.ndjson"))).toEqual(EVENTS));
    worker.child.kill("SIGTERM");
    expect((await worker.ended).code).toBe(0);
  });

  /** Makes AWS's files the only source of credentials. */
  function useProfile(name, settings = "") {
    const folder = tempFolder();
    const [config, credentials] = [join(folder, "config"), join(folder, "credentials")];
    writeFileSync(config, `[profile ${name}]\n${settings}\n`);
    useVariables({
      ...{ AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined },
      ...{ AWS_PROFILE: name, AWS_CONFIG_FILE: config, AWS_SHARED_CREDENTIALS_FILE: credentials },
    });
    return (key) =>
      writeFileSync(
        credentials,
        `[${name}]\naws_access_key_id=${key}\naws_secret_access_key=dummy\naws_session_token=token-${key}\n`,
      );
  }

  /** Only the newest key is accepted. `keys` has the key of each request for Lance's data. */
  async function expiringKeys(profile) {
    const issue = useProfile(profile);
    const state = { valid: "", refused: 0, keys: [], renew: (key) => issue((state.valid = key)) };
    state.renew("first");
    await startFront(s3, ({ url, key, token }) => {
      if (key !== state.valid || token !== `token-${key}`) return (state.refused++, s3Error(400, "ExpiredToken"));
      if (url.includes(".lance/data/")) state.keys.push(key);
    });
    return state;
  }

  it("reads renewed credentials, for the handles that Lance has on a table too", async () => {
    const { db, owner } = await newTable(docs([1, 2]), DOCS, { db: s3.place() });
    const state = await expiringKeys("reader");
    const table = await LocalTable.open(db, "docs", { key: ["id"] });
    const { cursor } = await feedOf(table, { start: "beginning" });
    // Its before image is in the version that Lance has open.
    await owner.delete("id = 1");
    state.renew("second");
    expect(brief((await feedOf(table, { cursor })).changes)).toEqual(["delete 1"]);
    // Only the request that found the first key expired was refused.
    expect([state.refused, [...new Set(state.keys)]]).toEqual([1, ["first", "second"]]);
  });

  it("gives renewed credentials to a load that is under way", async () => {
    const state = await expiringKeys("writer");
    const place = s3.place();
    const ids = new ColumnBuilder(STRING);
    ids.append("a");
    const rows = new Map([["id", ids.finish()]]);
    const writer = await new Datasets(place).create("d", rows);
    state.renew("second");
    await objectsAt(place).list("");
    await writer.append(rows);
    expect([await writer.close(), state.refused, state.keys]).toEqual([2, 1, ["first", "second"]]);
  });

  it("asks a provider of credentials again after it has failed", async () => {
    const source = await SOURCES.table();
    const [script, count] = [join(tempFolder(), "provider.sh"), join(tempFolder(), "count")];
    const keys = '{"Version":1,"AccessKeyId":"dummy-key","SecretAccessKey":"dummy-secret"}';
    writeFileSync(script, `echo >> ${count}; [ $(wc -l < ${count}) -gt 8 ] && echo '${keys}'`);
    useProfile("flaky", `credential_process=sh ${script}`);
    const reasons = new Set();
    expect(await deliver(source, ({ details }) => reasons.add(details.reason))).toEqual(EVENTS);
    expect([...reasons]).toEqual(["no_valid_credentials"]);
  });

  it.each([
    [301, "PermanentRedirect", "eu-west-1"],
    [400, "AuthorizationHeaderMalformed", "ap-south-1"],
  ])("follows a %i to the bucket's own region once, and takes Lance there", async (status, code, home) => {
    let strays = 0;
    await startFront(s3, ({ region }) =>
      region === home ? undefined : (strays++, { ...s3Error(status, code), headers: { "x-amz-bucket-region": home } }),
    );
    expect(await changesOf(await open((await SOURCES.graph()).store))).toEqual(EVENTS);
    expect(strays).toBe(1);
  });

  it("gives Lance the endpoint and the region of AWS's configuration file", async () => {
    const { store } = await SOURCES.graph();
    const regions = new Set();
    const endpoint = await startFront(s3, ({ url, region }) => void (url.includes(".lance/") && regions.add(region)));
    useProfile("filed", `region=eu-north-1\nendpoint_url=${endpoint}`)("filed");
    useVariables({ AWS_ENDPOINT_URL: undefined, AWS_ENDPOINT_URL_S3: undefined, AWS_REGION: undefined });
    useVariables({ AWS_ALLOW_HTTP: undefined });
    // Checked without a request first, so that a failure here cannot send one to Amazon.
    expect(await s3Options("s3://filed")).toMatchObject({ aws_endpoint: endpoint });
    const { code, stderr } = await command("changes", "poll", "--start", "beginning", "--json", "--store", store).ended;
    expect([code, stderr, [...regions]]).toEqual([0, "", ["eu-north-1"]]);
  });

  it.each([
    ["usual", "region=eu-west-1", undefined],
    ["fips", "region=us-east-2\nuse_fips_endpoint=true", "https://b-1.s3-fips.us-east-2.amazonaws.com"],
    ["china", "region=cn-north-1", "https://b-1.s3.cn-north-1.amazonaws.com.cn"],
  ])("works out Amazon's %s endpoint for Lance, without a request", async (name, settings, endpoint) => {
    useProfile(name, settings)("key");
    useVariables({ AWS_ENDPOINT_URL: undefined, AWS_ENDPOINT_URL_S3: undefined, AWS_REGION: undefined });
    expect((await s3Options("s3://b-1/x")).aws_endpoint).toBe(endpoint);
  });

  it("finds the new versions of a table that was copied to a store which lists in the order of writing", async () => {
    const { db, add } = await newTable(docs([1]), DOCS, { db: s3.place() });
    for (const id of range(17, 2)) await add(docs([id]));
    const sorted = await LocalTable.open(db, "docs", { key: ["id"] });
    const { cursor } = await sorted.poll({});
    expect((await s3.counted(() => sorted.poll({ cursor }))).length).toBeLessThanOrEqual(2);
    s3.meddle = (line) => (line.startsWith("HEAD") ? s3Error(403, "AccessDenied") : undefined);
    expect((await feedOf(sorted, { cursor })).changes).toEqual([]);
    s3.meddle = undefined;

    // A copy is written in the order of the names, so only what is added later shows that the store does not sort.
    await add(docs([19]));
    await startFront(
      s3,
      listingIn(([newest, ...copied]) => [...copied, newest], 1000),
    );
    const table = await LocalTable.open(db, "docs", { key: ["id"] });
    expect(brief((await feedOf(table, { cursor })).changes)).toEqual(["insert 19"]);
  });

  describe.each(sample(Object.entries(ORDERS), 1))("a store that lists in %s", (_name, order) => {
    it("gives every version of a table, and each new one", async () => {
      const { db, add } = await newTable(docs([1]), DOCS, { db: s3.place() });
      for (const id of range(19, 2)) await add(docs([id]));
      await startFront(s3, listingIn(order, 7));
      const table = await LocalTable.open(db, "docs", { key: ["id"] });
      const { changes, cursor } = await feedOf(table, { start: sized("after:v17", "after:v1") });
      expect(brief(changes)).toEqual(sized(range(3, 18), range(19, 2)).map((id) => `insert ${id}`));
      await add(docs([21]));
      expect(brief((await feedOf(table, { cursor })).changes)).toEqual(["insert 21"]);
    });

    it.runIf(FULL)("serves a graph through commits, a sink's checkpoints and a cleanup", async () => {
      await startFront(s3, listingIn(order, 3));
      const graph = await newGraph();
      const keys = [..."abcdefghijklmnopqrst"];
      for (const key of keys) await put(await open(graph.uri), items(key, 0, key === "b" ? LARGE : undefined));
      expect(await deliver({ store: graph.uri })).toEqual(keys.map((key) => `insert ${key}`));
      for (const args of [["cleanup", "--keep", "1", "--confirm", "--yes"], ["check"]]) {
        const { code, stderr } = await command(...args, "--store", graph.uri).ended;
        expect(code, stderr).toBe(0);
      }
    });
  });
});
