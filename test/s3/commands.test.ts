import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { jsonl } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { describeOnS3 } from "../support/s3.js";
import { briefly, configured, items } from "../support/workers.js";

describeOnS3("the commands, on S3", (s3) => {
  it("make a graph, deliver it from machines that share only the bucket, and clean it up", async () => {
    const [store, state, cwd] = [s3.place(), s3.place(), tempFolder()];
    const run = async (line) => {
      const { code, stdout, stderr } = await graphfeed(line.split(" "), { env: s3.env, cwd });
      expect(code, stderr).toBe(0);
      return stdout;
    };
    const load = (keys, text) => {
      writeFileSync(join(cwd, "data.jsonl"), jsonl(items(keys, 0, text)));
      return run(`load --data data.jsonl --mode merge ${store}`);
    };
    const receiver = await startReceiver();
    onTestFinished(receiver.stop);
    const deliver = async () => {
      const hook = { start: "beginning", webhook: { url: receiver.url, secret: SECRET } };
      const { path, folder } = configured({ store }, { hook }, { state });
      expect((await graphfeed(["worker", "--once", "--config", path], { env: s3.env })).code).toBe(0);
      expect(readdirSync(folder)).toEqual(["graphfeed.yaml"]);
    };

    writeFileSync(join(cwd, "schema.pg"), "node Item { key: String @key  n: I64?  text: String? }");
    await run(`init --schema schema.pg ${store}`);
    await load("ab", "x".repeat(200_000));
    await deliver();
    await load("bc", "y");
    await deliver();
    expect(briefly(receiver.requests.flatMap(({ body }) => JSON.parse(body).events))).toEqual([
      "insert a",
      "insert b",
      "update b",
      "insert c",
    ]);

    const cleaned = JSON.parse(await run(`cleanup --keep 1 --confirm --yes --json ${store}`));
    expect(cleaned.found.history.commits).toBe(1);
    expect(JSON.parse(await run(`check --json ${store}`)).ok).toBe(true);
  });
});
