import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { createClient } from "../../src/client/index.js";
import { openGraph } from "../../src/api/library.js";
import { graphfeed, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";

const SCHEMA = "node Book { isbn: String @key  title: String? }\n";
const NEXT = 'node Book { isbn: String @key  heading: String? @rename_from("title")  pages: I32? }\n';
const STEPS = "  rename property: node Book title → heading\n  add property: node Book pages I32?\n";
const POLICY = `version: 1
groups: { designers: [ines], clerks: [wren] }
protected_branches: [main]
rules:
  - id: design
    allow: { actors: { group: designers }, actions: [schema_apply], target_branch_scope: unprotected }
  - id: edit
    allow: { actors: { group: clerks }, actions: [read, change], branch_scope: unprotected }
`;

function file(name, content) {
  const path = join(tempFolder(), name);
  writeFileSync(path, content);
  return path;
}

async function books() {
  const graph = await newGraph(SCHEMA);
  await put(graph, [{ type: "Book", data: { isbn: "a", title: "A" } }]);
  await graph.createBranch({ name: "draft" });
  return graph;
}

it("schema plan, apply and show work on a branch", async () => {
  const graph = await books();
  const schema = (...args) => graphfeed(["schema", ...args, "--branch", "draft", graph.uri]);
  const next = ["--schema", file("next.pg", NEXT)];
  expect(await schema("plan", ...next)).toMatchObject({ code: 0, stdout: `${STEPS}supported\n` });
  const { stdout } = await schema("apply", ...next);
  expect(stdout).toBe(`${STEPS}applied as commit ${(await graph.source.head("draft")).commit.id}\n`);
  expect((await schema("show")).stdout).toBe(NEXT);
  expect(await graph.schema()).toEqual({ schema_source: SCHEMA });
});

it("schema apply fails with the reason, and with the file and line of a mistake", async () => {
  const { uri } = await books();
  const apply = (text) => graphfeed(["schema", "apply", "--schema", file("next.pg", text), uri]);
  expect(await apply(SCHEMA.replace("String?", "I32?"))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/node:Book.title: .*OG-MF-106/),
  });
  expect(await apply("node Book {\n isbn String }")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("next.pg: line 2"),
  });
});

it("the library plans and applies", async () => {
  const graph = await openGraph((await books()).uri, { actor: "ines" });
  const { steps } = await graph.planSchema({ schema_source: NEXT });
  expect(await graph.applySchema({ schema_source: NEXT })).toMatchObject({ steps, commit: { actor_id: "ines" } });
  expect(await graph.schema()).toEqual({ schema_source: NEXT });
});

it("over HTTP, applying needs schema_apply on the branch, and planning needs read", async () => {
  const graph = await books();
  const env = { GRAPHFEED_SERVER_BEARER_TOKENS_JSON: '{"ines":"ines","wren":"wren"}' };
  const { url } = await serve(["--store", graph.uri, "--graph", "shop", "--policy", file("p.yaml", POLICY)], { env });
  const [ines, wren] = ["ines", "wren"].map((token) => createClient({ url, graph: "shop", token }));
  const [onMain, onDraft] = [{ schema_source: NEXT }, { schema_source: NEXT, branch: "draft" }];
  for (const ask of [
    () => ines.applySchema(onMain),
    () => ines.planSchema(onDraft),
    () => wren.applySchema(onDraft),
    () => wren.planSchema(onMain),
    () => wren.schema({ branch: "main" }),
  ])
    expect((await refusal(ask())).code).toBe("forbidden");

  const plan = await wren.planSchema(onDraft);
  expect(plan).toEqual(await graph.planSchema(onDraft));
  const { cursor } = await wren.poll({ branch: "draft" });
  expect(await ines.applySchema(onDraft)).toMatchObject({ ...plan, applied: true, commit: { actor_id: "ines" } });
  expect(await wren.schema({ branch: "draft" })).toEqual({ schema_source: NEXT });
  expect(await graph.schema()).toEqual({ schema_source: SCHEMA });
  const { details } = await refusal(wren.poll({ branch: "draft", cursor }));
  expect(details.change_diff_refusal.reason).toBe("schema_boundary");
  const { blocks } = await wren.poll({ branch: "draft", cursor, schema_changes: "emit" });
  expect(blocks).toMatchObject([{ schema: plan.steps, changes: [] }]);
});
