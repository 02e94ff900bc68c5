import { expect, it, onTestFinished } from "vitest";
import { newGraph, put } from "../support/graphs.js";
import { describeInChromium, link, serveConfig, sourcesOf, visit } from "./browser.js";

describeInChromium("the console's review of branches with several merge bases", () => {
  it("lists and counts only what the branch did, and says where the bases disagree", async () => {
    const graph = await newGraph("node Item { key: String @key  n: I32? }");
    const write = (branch, key, n = 0) => put(graph, [{ type: "Item", data: { key, n } }], "merge", { branch });
    await graph.createBranch({ name: "dev" });
    for (const key of ["a", "b"]) await write("main", key, 1);
    for (const key of ["b", "c"]) await write("dev", key, 2);
    for (const from of ["main", "dev"]) await graph.createBranch({ name: `was-${from}`, from });
    await write("main", "b", 2);
    await write("dev", "b", 1);
    await graph.merge({ source: "was-dev" });
    await graph.merge({ source: "was-main", target: "dev" });
    const server = await serveConfig({ sources: sourcesOf({ g: graph }) });
    onTestFinished(() => server.stop());

    const { page, shows, sees } = await visit(link(server, "g", "review", { source: "dev" }));
    await shows("[aria-label=Changes] .entity", ["b"]);
    await shows("[aria-label=Summary] li", ["Item ~1"]);
    await sees("Dry run: 1 conflict");
    expect(await page.locator("td.absent").allTextContents()).toEqual(["the merge bases disagree"]);
  });
});
