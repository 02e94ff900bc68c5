/** Jobs and sinks whose source is Omnigraph. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { RemoteGraph } from "../../src/client/remote-graph.js";
import { graphfeed, start } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { oneTestIn } from "../support/sample.js";
import { arrow } from "../support/tables.js";
import { briefly, configured, soon } from "../support/workers.js";
import { listening, SCHEMA, startOmnigraph } from "./omnigraph-stand-in.js";

const FULL = { n: 1, text: "é😀", day: "1996-03-02", at: "2026-03-02T08:30:00.250", v: [0.1, 1e-7] };
const eventsIn = (text) => linesOf(text).map((line) => JSON.parse(line));
/** An event's text without the ids that a server makes up. */
const content = (line) => line.replace(/"type":\{"id":"[^"]*"/, "").replace(/"cause":\{[^}]*\}/, "");

function fileSink(source, settings = {}) {
  const path = join(tempFolder(), "events.ndjson");
  const worker = configured(source, { out: { file: { path }, ...settings } });
  return { ...worker, events: () => eventsIn(readFileSync(path, "utf8")) };
}

const VERSIONS = ["0.10", "0.17"];

describe.each(VERSIONS)("Omnigraph %s", (version) => {
  /** For what the two differ little in. */
  const itOnSample = oneTestIn(VERSIONS.length, VERSIONS.indexOf(version));
  const poll = (server, cwd, ...args) =>
    graphfeed(["changes", "poll", ...server.flags, "--format", "ndjson", ...args], { cwd });

  itOnSample("gives a job the very events that a graph of our own gives, with every view", async () => {
    const [server, graph] = [await startOmnigraph(version), await newGraph(SCHEMA)];
    const history = [
      { a: FULL, b: {}, c: { n: 3 } },
      { a: { ...FULL, text: "new" }, b: { n: 2 }, c: { n: 3, text: "x" } },
      { a: null },
    ];
    for (const edits of history) {
      server.write(edits);
      await put(
        graph,
        Object.entries(edits).map(([key, data]) =>
          data ? { type: "Item", data: { key, ...data } } : { type: "Item", id: key, op: "delete" },
        ),
      );
    }
    const views = [
      [],
      ["--exclude", "Item.text", "--limit", "1"],
      ["--changed", "--vectors", "digest", "--int64", "string"],
      ["--op", "update"],
      ["--where", "n >= 2 or text is not null", "--include", "day", "--limit", "1"],
    ];
    for (const view of views) {
      const [ours, theirs] = await Promise.all(
        [{ flags: ["--store", graph.uri] }, server].map((source) =>
          poll(source, undefined, "--start", "beginning", ...view),
        ),
      );
      expect(linesOf(theirs.stdout).map(content), theirs.stderr).toEqual(linesOf(ours.stdout).map(content));
      expect(linesOf(ours.stdout).length).toBeGreaterThan(2);
    }
    expect(server.refused).toEqual([]);
  });

  itOnSample("stops a job at --until, resumes it from its file, and lets it follow", async () => {
    const [server, cwd] = [await startOmnigraph(version), tempFolder()];
    const [, second] = ["a", "b", "c"].map((key) => server.write({ [key]: {} }));
    const job = ["--cursor-file", "job.cursor", "--start", "beginning"];
    expect(briefly(eventsIn((await poll(server, cwd, ...job, "--until", second)).stdout))).toEqual([
      "insert a",
      "insert b",
    ]);
    const follower = start(["changes", "follow", ...server.flags, ...job, "--format", "ndjson"], { cwd });
    await follower.printed("stdout", /"c"/);
    server.write({ d: {} });
    await follower.printed("stdout", /"d"/);
    follower.child.kill("SIGTERM");
    const { code, stdout } = await follower.ended;
    expect([code, briefly(eventsIn(stdout))]).toEqual([0, ["insert c", "insert d"]]);
    expect([(await poll(server, cwd, ...job)).stdout, server.refused]).toEqual(["", []]);
  });

  itOnSample("gives Arrow files the schema's types and each commit's version", async () => {
    const [server, cwd] = [await startOmnigraph(version), tempFolder()];
    server.write({ a: FULL });
    server.write({ a: { ...FULL, n: 2 } });
    await graphfeed(["changes", "poll", ...server.flags, "--start", "beginning", "--format", "arrow", "--out", "out"], {
      cwd,
    });
    const table = arrow.tableFromIPC(readFileSync(join(cwd, "out", readdirSync(join(cwd, "out"))[0])));
    expect(table.getChild("after").type.children.map(({ type }) => String(type))).toEqual([
      "Utf8",
      "Int64",
      "Utf8",
      "Date32<DAY>",
      "Timestamp<MILLISECOND>",
      "FixedSizeList[2]<Float32>",
    ]);
    expect(table.toArray().map((row) => [row._version, row._changed?.toJSON(), row.after.n])).toEqual([
      [2n, undefined, 1n],
      [3n, ["n"], 2n],
    ]);
  });

  itOnSample("begins a sink's snapshot again if it is cut off, and delivers nothing of the cut ones", async () => {
    const server = await startOmnigraph(version);
    server.write({ a: FULL, b: {} });
    server.cutBaselines(2);
    const sink = fileSink(server.source);
    await sink.once();
    server.write({ b: null });
    await sink.once();
    expect(briefly(sink.events())).toEqual(["snapshot_begin", "insert a", "insert b", "snapshot_end", "delete b"]);
    expect(sink.events()[1].after.properties).toEqual({ key: "a", ...FULL });
    expect([server.requests.filter((line) => line.startsWith("POST")).length, server.refused]).toEqual([3, []]);
  });

  itOnSample.each([
    ["a cleanup", (server) => (server.write({ b: {} }), server.cleanUp())],
    ["a schema change", (server) => (server.addProperty("nick"), server.write({ b: { nick: "bee" } }))],
  ])("stops a sink at %s, or with on_gap: snapshot goes on", async (_, disturb) => {
    const server = await startOmnigraph(version);
    server.write({ a: {} });
    const [strict, lenient] = [fileSink(server.source), fileSink(server.source, { on_gap: "snapshot" })];
    await Promise.all([strict.once(), lenient.once()]);
    disturb(server);
    expect(await strict.run("worker", "--once")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("graphfeed sink snapshot out"),
    });
    await strict.succeed("sink", "snapshot", "out");
    await lenient.once();
    server.write({ c: {} });
    for (const sink of [strict, lenient]) {
      await sink.once();
      expect(briefly(sink.events()).slice(3)).toEqual([
        "snapshot_begin",
        "insert a",
        "insert b",
        "snapshot_end",
        "insert c",
      ]);
    }
  });

  itOnSample("shows a sink's status, lag and metrics", async () => {
    const server = await startOmnigraph(version);
    const first = server.write({ a: {} });
    const sink = fileSink(server.source, { start: "beginning" });
    await sink.succeed("config", "check");
    await sink.once();
    server.write({ b: {} });
    const last = server.write({ c: {} });
    const behind = await sink.status("out");
    expect(behind).toMatchObject({ state: "idle", commit_id: first, lag_commits: 2 });
    expect(behind.lag_seconds).toBeGreaterThan(0);
    const worker = await sink.launch("worker");
    await soon(async () => expect(await worker.metric('sink_lag_commits{sink="out"}')).toBe(0));
    expect(await sink.status("out")).toMatchObject({ commit_id: last, lag_commits: 0, lag_seconds: 0 });
    expect([(await worker.stop()).code, server.refused]).toEqual([0, []]);
  });
});

describe("a schema that changes under a sink", () => {
  async function following(settings) {
    const server = await startOmnigraph("0.10");
    server.write({ a: { text: "secret" } });
    const sink = fileSink(server.source, { on_gap: "snapshot", ...settings });
    await sink.once();
    return { server, sink };
  }

  it("keeps an excluded property hidden under its new name", async () => {
    const { server, sink } = await following({ exclude: ["*.text"] });
    server.editSchema(
      (text) => text.replace("text: String?", 'body: String? @rename_from("text")  text: String?'),
      ["text", "body"],
    );
    await sink.once();
    expect(briefly(sink.events()).slice(3)).toEqual(["snapshot_begin", "insert a", "snapshot_end"]);
    expect(JSON.stringify(sink.events())).not.toContain("secret");
  });

  it("stops a sink whose type is renamed, and sends no empty snapshot", async () => {
    const { server, sink } = await following({ type: ["Item"] });
    server.editSchema((text) => text.replace("Item", "Thing"));
    for (const command of [
      ["worker", "--once"],
      ["sink", "snapshot", "out"],
    ])
      expect(await sink.run(...command)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("renamed or dropped"),
      });
    expect([sink.events().length, (await sink.status("out")).lag_commits]).toEqual([3, 1]);
  });

  it("takes a value of an earlier type for a schema change", async () => {
    const { server, sink } = await following();
    server.write({ a: { n: 7 } });
    server.write({ a: {} });
    server.editSchema((text) => text.replace("n: I64?", "n: String?"));
    await sink.once();
    expect(briefly(sink.events()).slice(3)).toEqual(["snapshot_begin", "insert a", "snapshot_end"]);
  });
});

describe("a server in trouble", () => {
  it("is asked again after an answer that is cut short, and after a gateway's 404", async () => {
    const server = await startOmnigraph("0.10");
    server.write({ a: {} });
    const cut = (response) =>
      response.writeHead(200, { "Content-Type": "application/json" }).end('{"blocks":[],"cursor":"ey');
    const answers = [cut, undefined, (response) => response.writeHead(404).end("no backend"), cut];
    server.meddle = (path, response) => path === "/changes" && answers.shift()?.(response) !== undefined;
    const follower = start(["changes", "follow", ...server.flags, "--start", "beginning", "--format", "ndjson"]);
    await follower.printed("stdout", /"a"/);
    expect(follower.output.stderr.match(/trying again/g)).toHaveLength(3);
    follower.child.kill("SIGKILL");
  });

  it.each(["/changes", "/changes/baseline"])("does not keep a worker from stopping by hanging at %s", async (hung) => {
    const server = await startOmnigraph("0.17");
    server.meddle = (path) => path === hung;
    const worker = await fileSink(server.source).launch("worker");
    await soon(() => expect(server.requests.at(-1)?.endsWith(hung)).toBe(true));
    worker.child.kill("SIGTERM");
    await soon(() => expect(worker.child.exitCode).toBe(0));
    // A worker that waited for the request to time out would have logged that failure.
    expect(worker.output.stderr).not.toContain("retry_in_ms");
  });

  it("leaves a sink its position when it refuses a new snapshot", async () => {
    const server = await startOmnigraph("0.10");
    const commit = server.write({ a: {} });
    const sink = fileSink(server.source, { start: "beginning" });
    await sink.once();
    const body = JSON.stringify({ error: "no export", code: "forbidden" });
    server.meddle = (path, response) =>
      path === "/changes/baseline" && response.writeHead(403, { "Content-Type": "application/json" }).end(body);
    expect((await sink.run("sink", "snapshot", "out")).stderr).toContain("no export");
    expect(await sink.status("out")).toMatchObject({ phase: "stream", commit_id: commit });
  });
});

describe("a source's token", () => {
  it.each([
    [403, "correcthorsebatterystaple"],
    [401, "abc/def+GHI123=="],
    [401, "s3cr3"],
  ])("is cut out of a %i that repeats %s", async (status, token) => {
    const url = await listening(({ headers }, response) => {
      const body = JSON.stringify({ error: `refused ${headers.authorization}`, code: "forbidden" });
      response.writeHead(status, { "Content-Type": "application/json" }).end(body.replaceAll("/", "\\/"));
    });
    expect((await refusal(new RemoteGraph({ url, graph: "g", token }).poll({}))).message).toBe(
      "refused Bearer [token]",
    );
  });

  const TOKEN = "s3cret-token";

  it("is sent, and is shown nowhere even if the server's refusal repeats it", async () => {
    const server = await startOmnigraph("0.17", TOKEN);
    server.write({ a: {} });
    const [right, wrong] = [TOKEN, `${TOKEN}-old`].map((token) => fileSink({ ...server.source, token }));
    await right.once();
    expect(briefly(right.events())).toContain("insert a");
    const runs = [
      await wrong.run("worker", "--once"),
      await wrong.run("config", "check"),
      await wrong.run("sink", "status", "out"),
    ];
    expect(runs[0]).toMatchObject({ code: 1, stderr: expect.stringContaining("[token] is not known") });
    expect(JSON.stringify(runs)).not.toContain(TOKEN);
  });

  it("follows no redirect", async () => {
    const other = await startOmnigraph("0.17");
    const url = await listening((request, response) =>
      response.writeHead(307, { Location: other.url + request.url }).end(),
    );
    const { code, stderr } = await fileSink({ server: url, graph: "g", token: TOKEN }).run("worker", "--once");
    expect([code, stderr, other.requests]).toEqual([1, expect.stringContaining("redirects are not followed"), []]);
  });
});
