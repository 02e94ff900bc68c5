/** What Omnigraph's own clients send, beyond the routes' plain forms. */
import { expect, it } from "vitest";
import { put } from "../support/graphs.js";
import { item, json, newShop, served } from "./shop.js";

it("lists branches with their heads and starts", async () => {
  const { graph, commits } = await newShop();
  await graph.createBranch({ name: "dev", from_commit: commits[0] });
  const head = await put(graph, [item("new")], "merge", { branch: "dev" });
  const { ask } = await served(graph);
  const [dev, main] = [await graph.commit(head), await graph.commit(commits[2])];
  expect((await ask("branches?detailed=true")).body).toEqual({
    branches: ["dev", "main"],
    details: [
      { name: "dev", head: dev, from_commit_id: commits[0], updated_at: dev.created_at },
      { name: "main", head: main, updated_at: main.created_at },
    ],
  });
  expect((await ask("branches?detailed=false")).body).toEqual({ branches: ["dev", "main"] });
  const limited = graph.for({ actor: "guest", allows: (_action, branch) => branch !== "dev" });
  expect((await limited.detailedBranches()).details.map(({ name }) => name)).toEqual(["main"]);
});

it("runs a mutation whose text also has settings and read queries, and refuses only to run those", async () => {
  const { ask } = await served((await newShop()).graph);
  const query = `set merge_lineage = verify; set workers = 4; reset all;
    query find($sku: String) @description("by sku") {
      match { $i: Item { sku: $sku, note: "} \\" {" }  $i sits{1,3} $s } // }
      return { $s.name } order { $s.name desc } limit 3
    }
    query add($sku: String) { insert Item { sku: $sku } }`;
  const mutate = (body) => ask("mutate", json({ query, params: { sku: "z" }, ...body }));
  expect((await mutate({ name: "add" })).body).toMatchObject({ query_name: "add", affected_nodes: 1 });
  expect((await mutate({ name: "find" })).body.error).toMatch(/line 3.*does not run GQ's read queries/);
  expect((await mutate({ name: "add", query: "query find() { match { $i: Item }" })).body.error).toContain(
    'expected "}"',
  );
  expect((await ask("mutate", json({ query: "reset merge_lineage;\nbranch create dev" }))).body.outcome.kind).toBe(
    "created",
  );
});
