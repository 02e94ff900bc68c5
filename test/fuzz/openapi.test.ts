/** schemathesis makes requests from our OpenAPI document, and checks the answers against it. */
import { execFile } from "node:child_process";
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { describeNeeding } from "../rig/needs.js";
import { item, newShop, SCHEMA } from "../server/shop.js";
import { ROOT, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { jsonl, put } from "../support/graphs.js";
import { seeds } from "../support/random.js";
import { oneTestIn, sized } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";

const TOOL = `${ROOT}.cache/schemathesis`;
const TOKEN = "fuzzer-token";
const EXAMPLES = Number(process.env.GRAPHFEED_EXAMPLES ?? 12);
const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
];
const ACTIONS =
  "read export change branch_create branch_delete branch_merge schema_apply commit_publish commit_drop".split(" ");

const policy = (actions) =>
  JSON.stringify({
    version: 1,
    groups: { all: ["fuzzer"] },
    rules: [{ id: "all", allow: { actors: { group: "all" }, actions } }],
  });

/** A graph with history and branches, a table, and for each the names that lead a request past its 404. */
async function startWorld(folder) {
  const { graph, commits } = await newShop();
  const branches = ["draft", "team/review", "spare"];
  for (const name of branches) {
    await graph.createBranch({ name });
    await put(graph, [item(name), item("a", { note: name })], "upsert", { branch: name });
  }
  const proposals = [];
  for (const branch of branches) {
    const { commit } = await graph.mutate({ query: 'query q() as commit { insert Item { sku: "p" } }', branch });
    proposals.push(commit.graph_commit_id);
  }
  const table = await newTable(docs([1, 2, 3]));
  await table.upsert(docs([2, 4], "b"));
  await table.owner.delete("id = 1");

  const files = {
    "graph.yaml": policy(ACTIONS),
    "server.yaml": policy(["graph_list"]),
    "tokens.json": JSON.stringify({ fuzzer: TOKEN }),
    "config.yaml": JSON.stringify({
      sources: {
        shop: { store: graph.uri, policy: "graph.yaml" },
        docs: { lancedb: table.db, table: "docs", policy: "graph.yaml" },
      },
      server: { tokens_file: "tokens.json", policy: "server.yaml" },
      state: "state",
      sinks: { copy: { source: "shop", file: { path: "copy.ndjson" } } },
    }),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const server = await serve(["--config", join(folder, "config.yaml")]);
  const sources = {
    shop: {
      commits,
      proposals,
      branches: ["main", ...branches],
      types: ["Item", "Sits"],
      hidden: ["Item.note", "*.price"],
      where: ['Item: sku != "a"'],
    },
    docs: { commits: ["v2", "v3"], branches: ["main"], types: ["docs"], hidden: ["docs.text"], where: ["id > 1"] },
  };
  return { server, sources };
}

/** By the name of the parameter or key that they go into. */
function realNames(id, { commits, branches, types, hidden, where, proposals = [] }) {
  return {
    graph_id: [id],
    type_names: types,
    commit_id: [...commits, ...proposals],
    until: commits,
    from_commit: commits,
    branch: branches,
    source: branches,
    target: branches,
    from: [...branches, ...commits],
    to: [...branches, ...commits],
    start: ["beginning", "now", `after:${commits[0]}`],
    type: types,
    exclude: hidden,
    include: hidden,
    where,
    limit: [1, 2, 1000],
    mode: ["append", "merge", "overwrite", "upsert"],
    name: ["spare", "made", "made/too"],
    data: [jsonl([item("loaded")]), jsonl([item("a", { count: 1 })]), ""],
    schema_source: [SCHEMA, `${SCHEMA} node Extra { n: I32? }`],
    query: [
      "branch list",
      "branch diff draft limit 1",
      "branch merge draft dry run",
      "branch create stated",
      'query q() { insert Item { sku: "stated" } }',
      'query q() as commit { insert Item { sku: "proposed" } }',
    ],
  };
}

function schemathesis(folder, args) {
  // No proxy or setting of the machine's reaches it.
  const env = { HOME: folder, PYTHONHASHSEED: "0", PYTHONPATH: folder, SCHEMATHESIS_HOOKS: "real_names" };
  copyFileSync(`${ROOT}test/fuzz/real_names.py`, join(folder, "real_names.py"));
  const options = { cwd: folder, env, maxBuffer: 64 << 20 };
  return new Promise((resolve) => {
    const child = execFile(`${TOOL}/bin/st`, args, options, (error, stdout, stderr) =>
      resolve({ failed: error !== null, output: stdout + stderr }),
    );
    onTestFinished(() => void child.kill());
  });
}

const missing = existsSync(`${TOOL}/installed`) ? [] : ["schemathesis (run test/rig/fetch-pylance.sh)"];

describeNeeding(missing, "requests that schemathesis makes from the OpenAPI document", () => {
  const runs = seeds(1).flatMap((seed) => ["docs", "shop"].map((id) => [id, seed]));
  oneTestIn(2).each(runs)(
    "of %s get no 5xx and only answers that it describes (seed %i)",
    async (id, seed) => {
      const folder = tempFolder();
      const { server, sources } = await startWorld(folder);
      writeFileSync(join(folder, "words.json"), JSON.stringify(realNames(id, sources[id])));
      const { failed, output } = await schemathesis(folder, [
        ...["run", `${server.url}/openapi.json`, "--header", `Authorization: Bearer ${TOKEN}`],
        ...[
          "--phases",
          sized("fuzzing", "coverage,fuzzing"),
          "--checks",
          CHECKS.join(),
          "--max-examples",
          `${EXAMPLES}`,
          "--seed",
          `${seed}`,
        ],
        ...["--generation-database", "none", "--generation-with-security-parameters", "false"],
        ...[
          "--request-timeout",
          "60",
          "--max-redirects",
          "0",
          "--suppress-health-check",
          "all",
          "--no-color",
          "--warnings",
          "off",
        ],
        ...(id === "docs" ? ["--include-path-regex", "changes|diff|export|snapshot|commits$|schema$|base$"] : []),
      ]);
      const { code, stderr } = await server.stop();
      expect(failed, output).toBe(false);
      expect(code).toBe(0);

      const log = stderr.split("\n").flatMap((line) => (line === "" ? [] : JSON.parse(line)));
      expect(log.filter(({ err }) => err !== undefined)).toEqual([]);
      const answered = log.filter(({ status, path }) => status === 200 && path.startsWith(`/graphs/${id}/`));
      const routes = new Set(
        answered.map(
          ({ method, path }) => `${method} ${path.replace(/(?<=commits\/)[^/]+|(?<=branches\/)(?!diff|merge).+/, "*")}`,
        ),
      );
      expect(answered.length / log.length).toBeGreaterThan(0.15);
      expect(routes.size, [...routes].join("\n")).toBeGreaterThanOrEqual(id === "docs" ? 10 : 22);
    },
    1_800_000,
  );
});
