import { execFile } from "node:child_process";
import { beforeAll, describe, expect, test } from "vitest";
import { didYouMean } from "../../feed/suggest.js";
import { TOPICS } from "../../src/cli/help.js";
import { newShop, served } from "../server/shop.js";
import { graphfeed, MAIN } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { sample } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";

/** The help of a command, and of every command under it. */
async function helps(words = []) {
  const { stdout } = await graphfeed([...words, "--help"]);
  const listing = stdout.split(/^(?:Example|Arguments):$/m)[0];
  const found = [[words.join(" "), stdout]];
  for (const [, verb] of listing.matchAll(/^ {2}(\w[\w-]*)/gm)) found.push(...(await helps([...words, verb])));
  return found;
}

let reading;
const allHelps = () => (reading ??= helps());
const headingsOf = (help) => help.match(/^[A-Z].*:$/gm).filter((line) => !/^(Arguments|Example):$/.test(line));

test("the help lists every command under a job, and a table's jobs first", async () => {
  const headings = headingsOf(new Map(await allHelps()).get(""));
  expect(headings).toEqual([
    "Keep a copy:",
    "Read changes:",
    "Run as a service:",
    "Work on a graph:",
    "Maintain a graph:",
    ...Object.values(TOPICS).filter((topic) => topic !== TOPICS.filters),
  ]);
});

test("a command that groups its options leaves none without a named group", async () => {
  const global = [TOPICS.table, TOPICS.graph, TOPICS.output, TOPICS.general];
  const grouped = (await allHelps()).filter(
    ([command, help]) =>
      command !== "" && headingsOf(help).some((heading) => ![...global, "Commands:", "Options:"].includes(heading)),
  );
  expect(grouped.map(([command]) => command)).toEqual(
    expect.arrayContaining(["sync", "changes poll", "changes follow", "changes baseline", "diff", "load", "export"]),
  );
  for (const [command, help] of grouped) expect(headingsOf(help), command).not.toContain("Options:");
});

test("a command's help shows the global options that it has a use for", async () => {
  const all = new Map(await allHelps());
  const shown = (command) =>
    ["--lancedb", "--store", "--server", "--yes"].filter((flag) => all.get(command).includes(`\n  ${flag} `));
  expect(["changes poll", "tables", "load", "optimize", "sink status"].map(shown)).toEqual([
    ["--lancedb", "--store", "--server"],
    ["--lancedb"],
    ["--store", "--server", "--yes"],
    ["--store"],
    [],
  ]);
});

test("every command's help has an example of it, whose flags the command takes", async () => {
  const cwd = tempFolder();
  const all = await allHelps();
  expect(all.length).toBeGreaterThan(35);
  const examples = new Set();
  for (const [command, help] of all) {
    const lines = help.split(/^Example:$/m)[1]?.match(/graphfeed .*/g) ?? [];
    expect(lines[0] ?? "", command).toContain(`graphfeed ${command}`);
    for (const line of lines) examples.add(line);
  }
  // In an empty folder a line that is well formed fails on its first file, with 1. Any other exits 64.
  for (const line of sample([...examples], 10)) {
    // An example must neither reach a server that happens to run on this machine, nor wait for its source to be made.
    const local = line
      .replace("<id>", "x")
      .replace(" --follow", "")
      .replace(/--to \w+:\/\/\S+/, "--to lancedb:./copy");
    expect(local).not.toContain("://");
    const script = `graphfeed() { "${process.execPath}" "${MAIN}" "$@" </dev/null; }; ${local}`;
    const failure = await new Promise((resolve) => execFile("sh", ["-c", script], { cwd }, resolve));
    expect(failure?.code, failure?.message ?? line).toBe(1);
  }
});

describe("a suggestion", () => {
  let shop, url;
  beforeAll(async () => {
    shop = await newShop();
    await shop.graph.createBranch({ name: "team/draft" });
    ({ url } = await served(shop.graph));
  });

  test.each([
    ["chnages poll", 'there is no command "chnages" (did you mean "changes"?)'],
    ["merge draft", '(did you mean "branch merge"?)'],
    ["list", '(did you mean "branch list" or "commit list"?)'],
    ["changes pol", "Did you mean poll?"],
    ["changes poll --stat now", "Did you mean --start?"],
  ])("follows the command line %j", async (line, hint) => {
    expect(await graphfeed(line.split(" "))).toMatchObject({ code: 64, stderr: expect.stringContaining(hint) });
  });

  test.each([
    ["changes poll --branch mian", 'there is no branch "mian" (did you mean "main"?)', 1],
    ["branch merge team/darft --json", '(did you mean \\"team/draft\\"?)', 1],
    ["diff --from main --to Team/Draft", '"Team/Draft" (did you mean "team/draft"?); the newest commit', 1],
    ["export --type Shlef", 'there is no type "Shlef" (did you mean "Shelf"?)', 1],
    ["export --exclude Item.pirce", '(did you mean "Item.price"?)', 1],
    ["branch diff team/draft --type item --summary", 'warning: there is no type "item" now (did you mean "Item"?)', 0],
  ])("follows %j, directly and through a server", async (line, hint, code) => {
    for (const source of [
      ["--store", shop.path],
      ["--server", url, "--graph", "shop"],
    ]) {
      const ran = await graphfeed([...line.split(" "), ...source]);
      expect([ran.code, ran.stdout + ran.stderr]).toEqual([code, expect.stringContaining(hint)]);
    }
  });

  test("follows a path or a file in the wrong place", async () => {
    const failure = async (...args) => (await graphfeed(args)).stderr;
    expect(await failure("changes", "poll", shop.path)).toContain(`name the graph with --store "${shop.path}"`);
    expect(await graphfeed(["branch", "list", "x", "--store", shop.path])).toMatchObject({ code: 64, stdout: "" });
    expect(await failure("changes", "poll", "--store", shop.path, "--cursor", MAIN)).toContain("use --cursor-file");
    expect(await failure("export", (await newTable(docs([1]))).root)).toContain("--lancedb <its folder>");
    expect(await failure("export", "--server", url)).toContain("add --graph <id>");
  });

  test("explains a commit that seems empty, and is silent when the type is right", async () => {
    const changes = (type) => graphfeed(["commit", "changes", shop.commits[1], "--store", shop.path, "--type", type]);
    expect((await changes("Itme")).stderr).toContain('(did you mean "Item"?)');
    expect(await changes("Shelf")).toMatchObject({ code: 0, stderr: "" });
  });

  test("follows a table's name and its key", async () => {
    const { db } = await newTable(docs([1]));
    const exported = async (...flags) => (await graphfeed(["export", "--lancedb", db, ...flags])).stderr;
    expect(await exported("--table", "dcos")).toContain('(did you mean "docs"?)');
    expect(await exported("--table", "docs", "--key", "ID")).toContain('(did you mean "id"?)');
  });

  test("is the nearest name, and none when all are far", () => {
    const known = ["mail", "main", "maintenance"];
    expect(
      ["mian", "MAIN", "maintenence", "draft", "x", "m".repeat(1e6)].map((name) => didYouMean(name, known)),
    ).toEqual([' (did you mean "main"?)', ' (did you mean "main"?)', ' (did you mean "maintenance"?)', "", "", ""]);
  });
});
