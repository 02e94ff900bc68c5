/** The Python client's own tests, its installation, and the recipes of the manual. */
import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { describeNeeding } from "./rig/needs.js";
import { MAIN, ROOT } from "./support/command.js";
import { tempFolder } from "./support/folders.js";
import { oneTestIn, SEED } from "./support/sample.js";

const TOOLS = `${ROOT}.cache/python-client`;
const CLIENT = `${ROOT}clients/python`;
const missing = existsSync(`${TOOLS}/installed`) ? [] : ["Python with pyarrow (run test/rig/fetch-pylance.sh)"];

function run(program: string, args: string[], cwd: string, more = {}) {
  const env = { ...process.env, PYTHONPATH: `${CLIENT}/src`, PYTHONPYCACHEPREFIX: `${TOOLS}/compiled`, ...more };
  return promisify(execFile)(program, args, { cwd, env }).catch(({ stdout, stderr }) =>
    Promise.reject(new Error(stdout + stderr)),
  );
}

describeNeeding(missing, "the Python client", () => {
  it.each(readdirSync(`${CLIENT}/tests`).filter((name) => name.startsWith("test_")))("passes %s", async (name) => {
    const options = ["-q", "-p", "no:cacheprovider", `--basetemp=${tempFolder()}`];
    const args = ["-m", "pytest", ...options, `tests/${name}`];
    const { stdout } = await run(`${TOOLS}/bin/python`, args, CLIENT, { GRAPHFEED_SAMPLE: String(SEED) });
    expect(stdout).toMatch(/^\d+ passed/m);
  });

  it("installs with pip, with its types and with pyarrow as its only dependency", async () => {
    const target = tempFolder();
    await run(
      `${TOOLS}/bin/python`,
      ["-m", "pip", "install", "--quiet", "--no-deps", "--target", target, CLIENT],
      target,
    );
    const code = "import graphfeed, importlib.metadata as m; print(graphfeed.__file__, *m.requires('graphfeed'))";
    const { stdout } = await run(`${TOOLS}/bin/python`, ["-c", code], target, { PYTHONPATH: target });
    expect([stdout, existsSync(`${target}/graphfeed/py.typed`)]).toEqual([
      `${target}/graphfeed/__init__.py pyarrow>=19\n`,
      true,
    ]);
  });

  /** A page's named blocks are files, and each `text` block is what the `sh` block before it prints. */
  oneTestIn(2).each(["python", "recipes"])("prints what the page %s says", async (page) => {
    const cwd = tempFolder();
    symlinkSync(MAIN, join(cwd, "graphfeed"));
    const PATH = [cwd, `${TOOLS}/bin`, dirname(process.execPath), process.env.PATH].join(":");
    const blocks = [
      ...readFileSync(`${ROOT}docs/reference/${page}.md`, "utf8").matchAll(/^```(\w+) ?(.*)\n([^]*?)^```$/gm),
    ];
    expect(blocks.map(([, language]) => language)).toContain("text");
    for (const [at, [, language, name, body]] of blocks.entries()) {
      if (name !== "") writeFileSync(join(cwd, name), body);
      if (language === "text")
        expect((await run("bash", ["--norc", "-ec", blocks[at - 1][3]], cwd, { PATH })).stdout).toBe(body);
    }
  });
});
