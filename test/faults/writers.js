// The writers of the crash matrix. `parts` is the product: its source in a test, and its build in a child process.
import { Buffer } from "node:buffer";

export const SCHEMA = "node Item { key: String @key  text: String? }\nedge Link: Item -> Item { text: String? }\n";

export const item = (key, text) => ({ type: "Item", data: { key, text } });
export const load = (graph, records, request = {}) =>
  graph.load([Buffer.from(records.map((record) => JSON.stringify(record)).join("\n"))], { mode: "merge", ...request });
/** Two chunks of one type's dataset, and a dataset of another. */
export const large = (name) => [
  item(`${name}1`, "x".repeat(1_050_000)),
  item(`${name}2`, name),
  { edge: "Link", id: name, from: `${name}1`, to: "a", data: { text: "y".repeat(270_000) } },
];

const PUBLISH = ["captured", "validated", "publishing", "published"];
const CHAINS = ["chunk", "chained"];
const PACKING = ["packing", "packed"];
const INSERT = 'insert Item { key: "new" }';

async function diverge(graph) {
  await load(graph, large("side"), { branch: "side", from: "main" });
  await load(graph, [item("ours")]);
}

async function addSegments(graph, count) {
  for (let n = 0; n < count; n++) await load(graph, [item("c", String(n))]);
}

/** Each has the seams that it passes, those of them that come after its commit, and the number of commits that it adds to its branch. */
export function writers({ cleanup, optimize, promote, SegmentWriter, Promoter }) {
  SegmentWriter.linkBytes = 1;
  Promoter.linkRows = 2;
  return {
    load: { seams: [...PUBLISH, ...CHAINS], run: (graph) => load(graph, large("new")) },
    "load that forks": {
      seams: [...PUBLISH, "forked"],
      branch: "fork",
      run: (graph) => load(graph, [item("new")], { branch: "fork", from: "main" }),
    },
    mutation: { seams: PUBLISH, run: (graph) => graph.mutate({ query: `query q() { ${INSERT} }` }) },
    merge: { seams: [...PUBLISH, ...CHAINS], prepare: diverge, run: (graph) => graph.merge({ source: "side" }) },
    proposal: {
      seams: PUBLISH,
      drafts: true,
      run: async (graph) => {
        const { commit } = await graph.mutate({ query: `query q() as commit { ${INSERT} }` });
        await graph.publishCommit(commit.graph_commit_id);
      },
    },
    "schema change": {
      seams: PUBLISH,
      run: (graph) => graph.applySchema({ schema_source: SCHEMA.replace("@key", "@key  n: I32?") }),
    },
    fold: {
      seams: [...PUBLISH, "chained"],
      prepare: (graph) => addSegments(graph, 30),
      run: (graph) => load(graph, [item("new")]),
    },
    "fold in the background": {
      seams: [...PUBLISH, "chained"],
      late: ["published", "chained"],
      prepare: (graph) => addSegments(graph, 29),
      run: async (graph) => {
        graph.store.upkeep.moveToBackground(() => undefined);
        await load(graph, [item("new")]);
        await graph.store.upkeep.idle();
      },
    },
    // The commit that takes slot 39 makes the first pack.
    packing: {
      late: ["published", ...PACKING, "freed"],
      seams: [...PUBLISH, ...PACKING, "freed"],
      prepare: (graph) => addSegments(graph, 36),
      run: (graph) => load(graph, [item("new")]),
    },
    "cleanup of a pack": {
      seams: ["captured", "publishing", "published", "chunk", ...PACKING],
      commits: 0,
      prepare: async (graph) => {
        await addSegments(graph, 38);
        await optimize(graph.store, undefined);
        await cleanup(graph.store, { graceMs: 0, confirm: true });
      },
      run: (graph) => cleanup(graph.store, { graceMs: 0, confirm: true }),
    },
    optimize: { seams: [...PUBLISH, "chained"], run: (graph) => optimize(graph.store, undefined) },
    cleanup: {
      seams: ["captured", "publishing", "published", "chunk"],
      commits: 0,
      prepare: async (graph) => {
        await optimize(graph.store, undefined);
        await load(graph, [item("gone", "z".repeat(270_000))], { branch: "side", from: "main" });
        await graph.deleteBranch("side");
        await cleanup(graph.store, { graceMs: 0, confirm: true });
      },
      run: (graph) => cleanup(graph.store, { graceMs: 0, confirm: true }),
    },
    promotion: {
      seams: ["captured", "link", "forked"],
      commits: 0,
      branch: "side",
      prepare: (graph) => load(graph, [item("c"), item("a", "side")], { branch: "side", from: "main" }),
      run: (graph) => promote(graph.store, "side"),
    },
  };
}
