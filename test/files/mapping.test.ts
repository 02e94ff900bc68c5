/** `load --rename`, `--columns` and `--max-deletes`. */
import { describe, expect, it } from "vitest";
import { graphfeed, serve } from "../support/command.js";
import { newGraph, put } from "../support/graphs.js";
import { linesOf, textOf } from "../support/replay.js";

const SCHEMA = "node Rock { name: String @key  mass: F64?  year: I32? }";
const rocks = async (graph) => linesOf(await textOf(await graph.export({}))).map((line) => JSON.parse(line).data);
const load = (graph, input, ...flags) =>
  graphfeed(["load", graph.uri, "--quiet", "--data", "-", "--type", "Rock", ...flags], { input });

describe("naming a file's columns", () => {
  const RENAMES = ["--rename", "Mass (g)=mass", "--rename", "Année=year"];
  const COLUMNS = ["--columns", "name,mass,year"];

  it.each([
    ["renamed headers", "name,Mass (g),Année\nAachen,21.5,1880\n", RENAMES],
    [
      "those in another case and form, under a title",
      "Finds\n\nName;MASS (G);Anne\u0301e\nAachen;21,5;1880\n",
      RENAMES,
    ],
    ["two headers that swap", "name,year,mass\nAachen,21.5,1880\n", ["--rename", "year=mass", "--rename", "mass=year"]],
    ["a header with an equals sign", "name,m=g,year\nAachen,21.5,1880\n", ["--rename", "m=g=mass"]],
    ["no header", "Aachen,21.5,1880\n", COLUMNS],
    ["no header, a byte-order mark, an empty row and semicolons", "\uFEFF\r\nAachen;21,5;1880\r\n", COLUMNS],
    [
      "no header, and a column to leave out",
      "sep=|\nAachen|x|21.5|1880\n",
      ["--columns", "name,,mass,year", "--ignore-unknown-columns"],
    ],
  ])("loads %s", async (_, text, flags) => {
    const graph = await newGraph(SCHEMA);
    expect(await load(graph, text, ...flags)).toMatchObject({ code: 0 });
    expect(await rocks(graph)).toEqual([{ name: "Aachen", mass: 21.5, year: 1880 }]);
  });

  it.each([
    ["name,Mass (g)\nA,1\n", [], "--rename <column>=<property>"],
    ["name,Mass (g)\nA,1\n", ["--rename", "Mass (g)=mas"], 'no property "mas" (did you mean "mass"?)'],
    ["name,Mass (g)\nA,1\n", ["--rename", "Mass (kg)=mass"], 'the file has no column "Mass (kg)"'],
    ["name,Mass (g)\nA,1\n", ["--rename", "mass"], "--rename takes <column>=<property>"],
    ["Aachen,21.5,1880\n", [], "name the columns with --columns"],
    ["name,mass,year\nA,1,2\n", COLUMNS, "line 1: this is a header, so leave out --columns"],
    ["A,1,2\nB,1\n", COLUMNS, "line 2: this row has 2 cells and --columns has 3"],
    ["A,1,2\nB,x,3\n", COLUMNS, 'line 2, column "mass"'],
  ])("refuses %j with %j", async (text, flags, words) => {
    const graph = await newGraph(SCHEMA);
    expect(await load(graph, text, ...flags)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
    expect(await rocks(graph)).toEqual([]);
  });
});

describe("--max-deletes", () => {
  it("refuses an overwrite that deletes more, directly and through a server", async () => {
    const graph = await newGraph(SCHEMA);
    await put(
      graph,
      [..."abcdefghij"].map((name) => ({ type: "Rock", data: { name } })),
    );
    const server = await serve(["--store", graph.uri, "--graph", "g", "--unauthenticated"]);
    const input = `name,mass,year\n${[..."abcdefgxyz"].map((name) => `${name},,\n`).join("")}`;
    const overwrite = (limit, ...target) =>
      graphfeed(
        ["load", ...target, "--data", "-", "--type", "Rock", "--mode", "overwrite", "--yes", "--max-deletes", limit],
        { input },
      );
    const refused = { code: 1, stderr: expect.stringContaining("would delete 3 of the 10 rows of Rock") };
    expect(await overwrite("2", graph.uri)).toMatchObject(refused);
    expect(await overwrite("29.9%", "--server", server.url, "--graph", "g")).toMatchObject(refused);
    expect((await overwrite("a few", graph.uri)).stderr).toContain("a count or a share");
    expect((await load(graph, input, "--max-deletes", "3")).stderr).toContain("applies only to --mode overwrite");
    expect((await rocks(graph)).at(-1).name).toBe("j");
    expect(await overwrite("30%", graph.uri)).toMatchObject({ code: 0 });
    expect((await rocks(graph)).at(-1).name).toBe("z");
    await server.stop();
  });
});
