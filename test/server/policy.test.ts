import { hash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { YamlFile } from "../../src/config/yaml-file.js";
import { Policy } from "../../src/policy/policy.js";
import { graphfeed, ROOT, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";

const POLICY = `version: 1
groups: { clerks: [ines], curators: [wren] }
protected_branches: [main]
rules:
  - id: edit-drafts
    allow: { actors: { group: clerks }, actions: [read, change], branch_scope: unprotected }
  - id: start-drafts
    allow: { actors: { group: clerks }, actions: [branch_create], target_branch_scope: unprotected }
  - id: read-all
    allow: { actors: { group: curators }, actions: [read, export] }
  - id: land
    allow: { actors: { group: curators }, actions: [branch_merge, commit_publish], target_branch_scope: protected }
`;
const item = (key) => ({ type: "Item", data: { key } });

function file(content) {
  const path = join(tempFolder(), "policy.yaml");
  writeFileSync(path, content);
  return path;
}

let graph, secret, ask;
beforeAll(async () => {
  graph = await newGraph("node Item { key: String @key }");
  for (const name of ["draft", "other"]) await graph.createBranch({ name });
  secret = await put(graph, [item("s1"), item("s2")]);
  await put(graph, [item("d1"), item("d2")], "merge", { branch: "draft" });
  const env = { GRAPHFEED_SERVER_BEARER_TOKENS_JSON: '{"ines":"ines","wren":"wren"}' };
  const { url } = await serve(
    ["--store", graph.uri, "--graph", "shop", "--policy", file(`\uFEFF${POLICY.replaceAll("\n", "\r\n")}`)],
    { env },
  );
  ask = async (actor, path, body?, method = body ? "POST" : "GET") => {
    const headers = { Authorization: `Bearer ${actor}`, ...(body && { "Content-Type": "application/json" }) };
    const response = await fetch(`${url}/graphs/shop/${path}`, { method, headers, body: body && JSON.stringify(body) });
    return { status: response.status, text: await response.text() };
  };
});

const insert = 'query q() { insert Item { key: "new" } }';
it.each([
  ["changes?branch=draft", undefined, 200, 200],
  ["changes", undefined, 403, 200],
  ["commits", undefined, 403, 200],
  ["commits?listing=unpublished", undefined, 403, 200],
  ["snapshot", undefined, 403, 200],
  ["schema", undefined, 403, 200],
  ["branches", undefined, 403, 200],
  ["export", { branch: "draft" }, 403, 200],
  ["changes/baseline", { branch: "draft" }, 403, 200],
  ["diff?from=other&to=draft", undefined, 200, 200],
  ["diff?from=main&to=draft", undefined, 404, 200],
  ["branches/diff?source=draft&target=other", undefined, 200, 200],
  ["branches/diff?source=draft", undefined, 403, 200],
  ["branches/merge-base?source=draft", undefined, 403, 200],
  ["branches/merge", { source: "draft", dry_run: true }, 403, 200],
  ["branches/merge", { source: "draft", target: "other" }, 403, 403],
  ["query", { query: "branch diff draft" }, 403, 200],
  ["query", { query: "branch diff draft to main" }, 404, 200],
  ["mutate", { query: insert }, 403, 403],
  ["mutate", { query: insert, branch: "other" }, 200, 403],
  ["mutate", { query: "branch delete other" }, 403, 403],
  ["load", { data: "" }, 403, 403],
  ["load", { data: "", branch: "forked", from: "draft" }, 200, 403],
  ["branches", { name: "made" }, 200, 403],
])("%s %j is %i for a clerk and %i for a curator", async (path, body, clerk, curator) => {
  expect([(await ask("ines", path, body)).status, (await ask("wren", path, body)).status]).toEqual([clerk, curator]);
});

it("a denied commit cannot be told from an unknown one", async () => {
  const unknown = "01ARZ3NDEKTSV4RRFFQ69G5FAV";
  for (const call of [
    (id) => [`diff?from=${id}&to=draft`],
    (id) => [`commits/${id}/changes`],
    (id) => ["branches", { name: "x", from_commit: id }],
  ]) {
    const [denied, absent] = [await ask("ines", ...call(secret)), await ask("ines", ...call(unknown))];
    expect([denied.status, denied.text.replaceAll(secret, unknown)]).toEqual([404, absent.text]);
  }
});

it("a page token opens nothing that its bearer may not read, as it is or edited", async () => {
  for (const [path, status] of [
    ["diff?from=draft&to=main", 404],
    ["branches/diff?source=main&target=draft", 403],
  ]) {
    const token = JSON.parse((await ask("wren", `${path}&limit=1`)).text).next_page_token;
    expect((await ask("ines", `${path}&page_token=${token}`)).status).toBe(status);
  }
  const path = "diff?from=other&to=draft";
  const token = JSON.parse((await ask("ines", `${path}&limit=1`)).text).next_page_token;
  const body = Buffer.from(
    JSON.stringify({ ...JSON.parse(Buffer.from(token, "base64url").subarray(0, -6).toString()), from: [secret, 1] }),
  );
  const edited = Buffer.concat([body, hash("sha256", body, "buffer").subarray(0, 6)]).toString("base64url");
  expect((await ask("ines", `${path}&page_token=${edited}`)).text).toMatch(/change cursor rejected: it names a commit/);
});

it("a merge stands when its deleting the branch is denied, and records the token's actor", async () => {
  const merged = JSON.parse((await ask("wren", "branches/merge", { source: "draft", delete_branch: true })).text);
  expect(merged).toMatchObject({
    commit: { actor_id: "wren" },
    branch_deleted: false,
    branch_delete_error_details: { code: "forbidden" },
  });
});

it.each([
  ["version: 1", "version: 2", /line 1.*version/],
  ["id: land", "id: read-all", /line 11.*repeated/],
  ["group: curators }, actions: [read", "group: nobody }, actions: [read", /no group "nobody"/],
  ["[ines]", "[]", /must not be empty/],
  ["[read, export]", "[read, graph_list]", /does not belong/],
  ["[read, export]", "[reed]", /must be one of.*did you mean "read"/],
  ["version: 1", 'version: "1"', /without quotes/],
  ["version: 1", "version: 1\u00a0# first", /non-breaking/],
  ["[ines]", "[“ines”]", /typographic quote/],
  ["[ines]", "[ana,\u00a0ines]", /non-breaking/],
  ["change], branch_scope", "change], target_branch_scope", /read takes branch_scope/],
  ["protected_branches", "protected", /unknown key/],
])("a policy with %j as %j is refused", async (good, bad, cause) => {
  expect((await refusal(Policy.read(file(POLICY.replace(good, bad)), "source"))).message).toMatch(cause);
});

it("typographic quotes and non-breaking spaces are text in a comment, in quotes and within a value", () => {
  const yaml = `# “a”\u00a0\nquoted: "“b”\u00a0" # ‘c’\nname: ’t Hooft\nnote: “d”\u00a0e\n`;
  expect(() => new YamlFile(yaml)).not.toThrow();
});

it("a policy without tokens does not start", async () => {
  const { stderr } = await graphfeed([
    "serve",
    "--store",
    graph.uri,
    "--graph",
    "g",
    "--unauthenticated",
    "--bind",
    "127.0.0.1:0",
    "--policy",
    file(POLICY),
  ]);
  expect(stderr).toMatch(/a policy needs tokens/);
});

it("the server's own policy grants the list of graphs", async () => {
  const policy = file(
    "version: 1\ngroups: { ops: [default] }\nrules: [{ id: list, allow: { actors: { group: ops }, actions: [graph_list] } }]",
  );
  const config = file(JSON.stringify({ sources: { shop: { store: graph.uri } }, server: { policy } }));
  const { url } = await serve(["--config", config], { env: { GRAPHFEED_SERVER_BEARER_TOKEN: "t" } });
  const { graphs } = await (await fetch(`${url}/graphs`, { headers: { Authorization: "Bearer t" } })).json();
  expect(graphs).toMatchObject([{ graph_id: "shop", uri: graph.uri, write_available: true }]);
});

it("the manual's policy lets an editor prepare a branch, and only a reviewer land it", async () => {
  const [, policy] = /```yaml\n([^`]*)/.exec(readFileSync(`${ROOT}docs/reference/policy.md`, "utf8"));
  const { uri } = await newGraph("node Item { key: String @key }");
  const env = { GRAPHFEED_SERVER_BEARER_TOKENS_JSON: '{"editor":"editor","reviewer":"reviewer"}' };
  const { url } = await serve(["--store", uri, "--graph", "shop", "--policy", file(policy)], { env });
  const run = (actor, line) =>
    graphfeed([...line.split(" "), "--server", url, "--graph", "shop", "--quiet", "--yes"], {
      env: { GRAPHFEED_BEARER_TOKEN: actor },
      input: "key\na\n",
    });
  expect((await run("editor", "load --data - --type Item --branch night --from main")).code).toBe(0);
  expect((await run("editor", "branch merge night")).stderr).toBe(
    'error: this needs "branch_merge" on branch "main", which no rule of the policy gives "editor"\n',
  );
  expect((await run("reviewer", "branch diff night")).stdout).toContain("+ Item a");
  expect((await run("reviewer", "branch merge night --delete-branch")).stdout).toContain("deleted night");
});
