import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { missingForKafka } from "../rig/kafka.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPostgres, PASSWORD, startPostgres } from "../rig/postgres.js";
import { missingForRedis, startRedis } from "../rig/redis.js";
import { sharedKafka } from "../rig/shared-kafka.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { oneTestIn } from "../support/sample.js";
import { configured, items, newItems } from "../support/workers.js";
import { api, describeInChromium, eventually, link, serveConfig, sourcesOf, visit } from "./browser.js";

const itOnSample = oneTestIn(2);

const OPEN = { server: { unauthenticated: true } };
const fact = (sink, name) => `.sink[aria-label=${sink}] dt:text-is("${name}") + dd`;

describeInChromium("the console's sinks", () => {
  describeNeeding([...missingForKafka(), ...missingForPostgres(), ...missingForRedis()], "on real servers", () => {
    let kafka, postgres, redis;
    beforeAll(async () => {
      [kafka, postgres, redis] = await Promise.all([sharedKafka(), startPostgres(), startRedis()]);
    });
    afterAll(() => Promise.all([kafka?.stop(), postgres?.stop(), redis?.stop()]));

    it("shows where each writes, which of two workers has it, its verification, and what a merge would send it", async () => {
      const [graph, database] = [await newItems(), await postgres.newDatabase()];
      await put(graph, items("ab", 1, "plain"));
      const sinks = {
        pg: { where: ["Item: n > 0"], postgres: { url: database.url, schema: "public" } },
        topics: {
          mask: ["Item.text"],
          mask_secret: SECRET,
          kafka: { brokers: kafka.brokers, topic_prefix: "console" },
        },
      };
      const config = configured(graph, sinks, { ...OPEN, coordination: { redis: redis.url, lease_ms: 3000 } });
      const [server, ...workers] = await Promise.all(["serve", "worker", "worker"].map((verb) => config.launch(verb)));
      const { page, shows, texts, sees } = await visit(link(server, "g", "sinks"));
      const pids = async () =>
        (await texts('dt:text-is("Worker") + dd')).map((text) => Number(text.split(":")[1])).sort();
      await eventually(pids).toEqual(workers.map(({ child }) => child.pid).sort());
      await shows(".state, dt:text-is('Lag') + dd", ["streaming", "caught up", "streaming", "caught up"]);
      expect(await texts("dt:text-is('Writes to') + dd")).toEqual([
        `${database.url.split("@")[1]}, schema public`,
        `${kafka.brokers.join(", ")}, topics console.{kind}.{type}`,
      ]);
      expect(JSON.stringify(await api(server, "g", "sinks"))).not.toContain(PASSWORD);

      await shows(fact("pg", "Verified"), ["never"]);
      await database.sql(`delete from "Item" where key = 'a'`);
      await Promise.all(["pg", "topics"].map((name) => config.run("sink", "verify", name)));
      await shows(`${fact("pg", "Verified")} .bad`, ["1 missing, 0 extra, 0 different"]);
      await shows(fact("topics", "Verified"), [expect.stringMatching(/^2 rows, equal to the source at \w{7}, 20/)]);

      await workers[0].stop();
      await eventually(pids).toEqual([workers[1].child.pid, workers[1].child.pid]);

      await put(graph, [...items("b", 0, "other"), ...items("c", 0)], "merge", { branch: "next", from: "main" });
      await page.goto(link(server, "g", "review", { source: "next" }));
      await shows(".preview .counts", ["Item −1", "Item +1 ~1"]);
      await page.getByText("Show 2 changes").click();
      await sees(/^"[0-9a-f]{64}"$/);
      expect((await texts(".preview[aria-label=topics]")).join()).not.toMatch(/plain|other/);
    });
  });

  itOnSample("counts a proposal's lag from its publication, on this server and on one that follows it", async () => {
    const file = () => ({ out: { start: "beginning", file: { path: join(tempFolder(), "out") } } });
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 3_600_000 });
    const graph = await newItems();
    await put(graph, items("a"), "merge", { branch: "next", from: "main" });
    const { commit } = await graph.merge({ source: "next", as_commit: true }).finally(() => vi.useRealTimers());
    const near = configured(graph, file(), OPEN);
    const [server] = await Promise.all([near.launch("serve"), near.once()]);
    const far = configured({ server: server.url, graph: "g" }, file());
    await far.once();
    await graph.publishCommit(commit.graph_commit_id);
    const { shows } = await visit(link(server, "g", "sinks"));
    await shows(fact("out", "Lag"), [expect.stringMatching(/^1 commit, [\d.]+ s$/)]);
    expect(await far.status("out")).toMatchObject({
      lag_commits: 1,
      lag_seconds: expect.toSatisfy((age) => age < 1800),
    });
  });

  itOnSample("gives the cause of an error and the next step, and shows one that has passed as past", async () => {
    const [graph, folder] = [await newItems(), tempFolder()];
    await put(graph, items("a"));
    let status = 503;
    const receiver = await startReceiver(({ path }) => (path === "/gone" ? 410 : status));
    onTestFinished(receiver.stop);
    writeFileSync(join(folder, "plain"), "");
    const hook = (path) => ({ source: "g", webhook: { url: receiver.url + path, secret: SECRET } });
    const sinks = {
      gone: hook("/gone"),
      shaky: hook("/secret-path"),
      lost: { source: "g", file: { path: "plain/out" } },
    };
    const server = await serveConfig({ sources: sourcesOf({ g: graph }), sinks }, { args: ["--worker"], folder });
    const { page, shows, texts } = await visit(link(server, "g", "sinks"));
    const trouble = (sink, part) => `.sink[aria-label=${sink}] .trouble ${part}`;
    await shows(trouble("gone", ".step"), [expect.stringMatching(/^Make the receiver accept .* restart the worker/)]);
    await shows(
      trouble("lost", ".said"),
      expect.arrayContaining([expect.stringMatching(/not a directory \(ENOTDIR\)/)]),
    );
    expect((await texts(trouble("lost", ""))).join()).not.toContain("internal");
    await shows(trouble("shaky", "strong.warn"), ["The last attempt failed"]);
    status = 204;
    await shows(trouble("shaky", "strong.muted"), ["An earlier error, which has passed"]);
    expect(await page.locator(trouble("shaky", ":is(.bad, .warn, .step)")).count()).toBe(0);
    expect(await texts(fact("shaky", "Writes to"))).toEqual([receiver.url]);
  });

  itOnSample("says in every view that a server which hangs is not answering, until it is back", async () => {
    const graph = await newItems();
    const sinks = { out: { source: "g", file: { path: "out" } } };
    const server = await serveConfig({ sources: sourcesOf({ g: graph }), sinks }, { args: ["--worker"] });
    const [status, feed] = [await visit(link(server, "g", "sinks")), await visit(link(server, "g", "feed"))];
    const healthy = () => Promise.all([status.shows(".state", ["streaming"]), feed.shows(".state", ["Live"])]);
    await healthy();
    server.child.kill("SIGSTOP");
    await Promise.all([status.shows(".state", ["not known"]), feed.shows(".state", ["Not answering"])]);
    expect(await status.texts(fact("out", "Lag"))).toEqual(["not known"]);
    for (const key of "2346") {
      await feed.page.keyboard.press(key);
      await feed.shows(".silence strong", ["Not answering."]);
    }
    await feed.page.keyboard.press("1");
    server.child.kill("SIGCONT");
    await healthy();
    await status.shows(".silence", []);
  });
});
