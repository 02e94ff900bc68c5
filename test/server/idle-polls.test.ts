import { rmSync } from "node:fs";
import { describe, expect, it, vi } from "vitest";
import { IdlePolls } from "../../src/server/idle-polls.js";
import { newGraph, put, reopen } from "../support/graphs.js";
import { item, newShop, SCHEMA, served } from "./shop.js";

async function idle(graph, query = "", tokens = {}, init = undefined) {
  const server = await served(await reopen(graph.uri), tokens);
  const path = `changes?cursor=${(await server.ask(`changes?${query}`, init)).body.cursor}&${query}`;
  const first = await server.ask(path, init);
  expect(first.body).toMatchObject({ blocks: [], caught_up: true });
  return { ...server, path, first };
}

describe("an idle poll that is repeated", () => {
  it("gets the same answer and its line in the log, and then another process's commit at once", async () => {
    const { graph } = await newShop();
    const { ask, path, first, logs } = await idle(graph);
    const shortCut = vi.spyOn(IdlePolls.prototype, "markNow");
    const again = await ask(path);
    const shown = ({ status, text, headers }) => [status, text, [...headers].filter(([name]) => name !== "date")];
    expect([shown(again), shortCut.mock.calls.length]).toEqual([shown(first), 1]);
    await expect.poll(() => logs.filter(({ msg }) => msg === "request")).toHaveLength(3);

    await put(graph, [item("new")]);
    for (const { body } of await Promise.all([ask(path), ask(path)])) expect(body.blocks[0].changes[0].id).toBe("new");
  });

  it("still needs its token", async () => {
    const init = { headers: { Authorization: "Bearer secret" } };
    const { ask, path } = await idle((await newShop()).graph, "", { ines: "secret" }, init);
    expect([(await ask(path)).status, (await ask(path, init)).status]).toEqual([401, 200]);
  });

  it("is refused once its branch, or its graph, is another", async () => {
    const { graph } = await newShop();
    await graph.createBranch({ name: "draft" });
    const [main, draft] = [await idle(graph), await idle(graph, "branch=draft")];
    await graph.deleteBranch("draft");
    await graph.createBranch({ name: "draft" });
    expect((await draft.ask(draft.path)).text).toContain("deleted and created again");
    rmSync(graph.uri, { recursive: true });
    expect((await main.ask(main.path)).status).toBe(404);
    await newGraph(SCHEMA, graph.uri);
    expect((await main.ask(main.path)).text).toContain("belongs to another source");
  });

  it("shares a look at the head only with those that came before it began", async () => {
    const heads = [];
    const source = { head: () => new Promise((resolve) => heads.push(resolve)) };
    const [polls, poll] = [new IdlePolls(), { source, branch: "main" }];
    const early = [polls.markNow(poll), polls.markNow(poll)];
    await expect.poll(() => heads).toHaveLength(1);
    const late = polls.markNow(poll);
    await expect.poll(() => heads).toHaveLength(2);
    heads.forEach((resolve, index) => resolve({ source: "s", life: "0", commit: { id: `c${index}` } }));
    expect(await Promise.all([...early, late])).toEqual(["s 0 c0", "s 0 c0", "s 0 c1"]);
  });
});
