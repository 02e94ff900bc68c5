/** The traffic of a real Omnigraph 0.10, from the file that GRAPHFEED_RECORDING names. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { linesOf } from "../support/replay.js";
import { briefly, configured } from "../support/workers.js";
import { listening } from "./omnigraph-stand-in.js";

const { GRAPHFEED_RECORDING: recording } = process.env;

function sorted(path) {
  const url = new URL(path, "http://127.0.0.1");
  // The recorded pages are so small that a high limit changes none of them.
  url.searchParams.delete("limit", "8192");
  url.searchParams.sort();
  return url.pathname + url.search;
}

/** It answers with the first recorded answer to the same request, or with the last one once `later` is set. */
async function replayed() {
  const exchanges = linesOf(readFileSync(recording, "utf8")).map((line) => JSON.parse(line));
  const server = { later: false };
  const url = await listening(async (request, response) => {
    await text(request);
    const same = exchanges.filter(
      ({ request: { method, path } }) => method === request.method && sorted(path) === sorted(request.url),
    );
    const { status = 404, headers = {}, body = "" } = same.at(server.later ? -1 : 0)?.response ?? {};
    response.writeHead(status, headers).end(body);
  });
  return Object.assign(server, { url, flags: ["--server", url, "--graph", "g"] });
}

describe.skipIf(recording === undefined)("a recording of Omnigraph 0.10 (set GRAPHFEED_RECORDING to its file)", () => {
  const ANN =
    '{"name":"ann","age":30,"big":9007199254740993,"huge":18446744073709551615,"score":3.0,"ratio":0.1,"ok":true,' +
    '"born":"1996-03-02","seen":"2026-03-02T08:30:00.250","tags":["a","é"],"level":"low","v":[0.1,-0.0,1.0e-7]}';

  it("is read in our spelling, the same whole and in pages of three", async () => {
    const { flags } = await replayed();
    const poll = (...more) =>
      graphfeed(["changes", "poll", ...flags, "--start", "beginning", "--format", "ndjson", ...more]);
    const [whole, paged] = [await poll(), await poll("--limit", "3")];
    expect([whole.code, paged.stdout], whole.stderr + paged.stderr).toEqual([0, whole.stdout]);
    expect(linesOf(whole.stdout)[1]).toContain(`"after":{"properties":${ANN}}`);
  });

  it("gives a sink its snapshot, and stops it at the added property", async () => {
    const [server, path] = [await replayed(), join(tempFolder(), "events.ndjson")];
    const worker = configured({ server: server.url, graph: "g" }, { out: { file: { path } } });
    await worker.once();
    const events = linesOf(readFileSync(path, "utf8")).map((line) => JSON.parse(line));
    expect(briefly(events)).toEqual([
      "snapshot_begin",
      ...["ann", "cy", "～", "red", "m1"].map((id) => `insert ${id}`),
      "snapshot_end",
    ]);
    expect(await worker.status("out")).toMatchObject({ lag_commits: 0 });
    server.later = true;
    expect(await worker.run("worker", "--once")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/schema boundary.*graphfeed sink snapshot out/),
    });
  });
});
