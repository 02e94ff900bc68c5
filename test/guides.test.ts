/** Follows the README and each guide from top to bottom. A `console` block is one that a test cannot run. */
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { render } from "./deploy/chart.js";
import { blocksOf, followPage } from "./manual/pages.js";
import { startOmnigraph } from "./remote/omnigraph-stand-in.js";
import { missingForKafka } from "./rig/kafka.js";
import { missingForDeploy } from "./rig/kubernetes.js";
import { describeNeeding } from "./rig/needs.js";
import { freeAddresses } from "./rig/ports.js";
import { missingForPostgres, startPostgres } from "./rig/postgres.js";
import { missingForRedis, startRedis } from "./rig/redis.js";
import { sharedKafka } from "./rig/shared-kafka.js";
import { ROOT } from "./support/command.js";

const PYTHON = `${ROOT}.cache/python-client`;
const DATABASE_URL = "postgres://app:secret@127.0.0.1:5432/app";

const missingTools = (...tools) => tools.filter((tool) => spawnSync("which", [tool]).status !== 0);
const missing = [
  ...missingTools("bash", "jq"),
  ...(existsSync(`${PYTHON}/installed`) ? [] : ["Python with lancedb (run test/rig/fetch-pylance.sh)"]),
];

function follow(page, options = {}) {
  return followPage(page, {
    path: [`${PYTHON}/bin`, `${ROOT}.cache/postgres/bin`],
    env: { PYTHONPATH: `${ROOT}clients/python/src`, PYTHONPYCACHEPREFIX: `${PYTHON}/compiled` },
    ...options,
  });
}

describeNeeding([...missing, ...missingForKafka(), ...missingTools("kcat")], "a reader with Kafka", () => {
  it("can follow the guide to streaming", async () => {
    const [kafka, omnigraph] = await Promise.all([sharedKafka(), startOmnigraph("0.17", "your-token")]);
    onTestFinished(kafka.stop);
    omnigraph.write({ kettle: { text: "Steel kettle" }, teapot: { text: "Glass teapot" } });
    await follow("docs/guides/stream-to-kafka.md", {
      replace: {
        "127.0.0.1:9092": kafka.brokers[0],
        "http://127.0.0.1:8080": omnigraph.url,
        "graph: shop": `graph: ${omnigraph.source.graph}`,
      },
      before: (script) => {
        if (script.includes("sink verify items")) omnigraph.write({ kettle: { text: "Copper kettle" }, teapot: null });
      },
    });
    expect(omnigraph.refused).toEqual([]);
  });
});

describeNeeding(missing, "a reader without a server", () => {
  it.each(["README.md", "docs/guides/process-changes-in-python.md", "docs/guides/review-and-merge.md"])(
    "can follow %s",
    (page) => follow(page),
  );
});

describeNeeding(
  [...missing, ...missingForPostgres(), ...missingForRedis(), ...missingTools("curl", "openssl")],
  "a reader with PostgreSQL and Redis",
  () => {
    let postgres, redis;
    beforeAll(async () => void ([postgres, redis] = await Promise.all([startPostgres(), startRedis()])));
    afterAll(() => Promise.all([postgres?.stop(), redis?.stop()]));

    it("can follow the guide to mirroring", async () => {
      const { url } = await postgres.newDatabase();
      await follow("docs/guides/mirror-to-postgres.md", { replace: { [DATABASE_URL]: url } });
    });

    it("can follow the guide to production", async () => {
      const [{ url }, [server, first, second]] = await Promise.all([postgres.newDatabase(), freeAddresses(3)]);
      await follow("docs/guides/run-in-production.md", {
        replace: {
          [DATABASE_URL]: url,
          "redis://127.0.0.1:6379": redis.url,
          "127.0.0.1:8080": server,
          "127.0.0.1:8081": first,
          "127.0.0.1:8082": second,
        },
      });
    });
  },
);

describeNeeding(missingForDeploy(), "the Helm values of the guide to production", () => {
  it("give two workers, a server and alerts", async () => {
    const blocks = blocksOf(readFileSync(`${ROOT}docs/guides/run-in-production.md`, "utf8"));
    const values = parse(blocks.findLast(({ language }) => language === "yaml").body);
    const { all } = await render(values, { image: { repository: "graphfeed" } });
    expect(Object.fromEntries(all("Deployment").map(({ metadata, spec }) => [metadata.name, spec.replicas]))).toEqual({
      "shop-graphfeed-server": 1,
      "shop-graphfeed-worker": 2,
    });
    expect(all("PrometheusRule")).toHaveLength(1);
  });
});
