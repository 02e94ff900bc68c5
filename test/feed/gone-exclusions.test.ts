/** A reader whose `exclude` names a property that was dropped or renamed since it began. */
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Filter } from "../../feed/view/filter.js";
import { startPosition } from "../../feed/paging/position.js";
import { readToken } from "../../feed/paging/token.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { graphfeed, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { textOf } from "../support/replay.js";

const schema = (more) => `node Item { key: String @key  ${more} }`;
const exclude = ["Item.secret"];
const DROPPED = schema("");
const RENAMED = schema('hush: String? @rename_from("secret")');

async function started() {
  const graph = await newGraph(schema("secret: String?"));
  await put(graph, [{ type: "Item", data: { key: "a", secret: "s3cret" } }]);
  const alter = async (schema_source) => {
    await graph.applySchema({ schema_source, allow_data_loss: true });
    await put(graph, [{ type: "Item", data: { key: "b" } }]);
    await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
  };
  return { graph, alter, cursor: (await graph.poll({ exclude })).cursor };
}

describe.each([
  ["dropped", DROPPED],
  ["renamed", RENAMED],
])("an excluded property that was %s before a cleanup", (_, altered) => {
  it("blocks no baseline that replaces the reader's cursor, and stays hidden", async () => {
    const { graph, alter, cursor } = await started();
    const unfiltered = (await graph.poll({})).cursor;
    await alter(altered);
    for (const other of [undefined, unfiltered])
      expect((await refusal(graph.baseline({ exclude, cursor: other }))).details.reason).toBe("no_such_property");
    const baseline = await graph.baseline({ exclude, cursor });
    expect(await textOf(baseline.records)).toMatch(/^(?!.*s3cret).*"a".*\n.*"b".*\n$/);
    await graph.mutate({ query: 'query q() { delete Item where key = "a" }' });
    const { blocks } = await graph.poll({ exclude, cursor: baseline.handshake().resume_cursor });
    expect(blocks[0].changes).toEqual([expect.stringMatching(/^(?!.*s3cret).*"delete"/)]);
  });

  it("blocks no new start of a sink", async () => {
    const { graph, alter, cursor } = await started();
    await alter(altered);
    const [head, filter] = [await graph.source.head("main"), new Filter({ exclude })];
    const { aliases } = await startPosition(
      graph.source,
      head,
      filter,
      "now",
      readToken(cursor, "cursor", { head, filter }),
    );
    expect(aliases).toHaveLength(altered === RENAMED ? 1 : 0);
  });
});

it("a job through a server takes a baseline although its excluded property has gone", async () => {
  const { graph, alter } = await started();
  const server = await serve(["--store", graph.uri, "--graph", "g", "--unauthenticated"]);
  const folder = tempFolder();
  const job = [
    "--server",
    server.url,
    "--graph",
    "g",
    "--exclude",
    "Item.secret",
    "--cursor-file",
    join(folder, "job"),
  ];
  await graphfeed(["changes", "poll", ...job]);
  await alter(DROPPED);
  const { code, stderr } = await graphfeed(["changes", "baseline", ...job, "--out", join(folder, "all.jsonl")]);
  expect(code, stderr).toBe(0);
  await server.stop();
});
