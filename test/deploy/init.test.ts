import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newItems } from "../support/workers.js";

it("init --if-missing leaves a graph as it is, and still refuses a folder of other files", async () => {
  const [graph, cwd] = [await newItems(), tempFolder()];
  writeFileSync(join(cwd, "other.pg"), "node Other { key: String @key }");
  const init = (place) => graphfeed(["init", "--if-missing", "--schema", "other.pg", place], { cwd });
  const before = filesOf(graph.uri);
  expect(await init(graph.uri)).toMatchObject({ code: 0, stdout: expect.stringContaining("stays as it is") });
  expect(filesOf(graph.uri)).toEqual(before);
  expect(await init(".")).toMatchObject({ code: 1, stderr: expect.stringContaining("is not empty") });
});
