import { expect, it } from "vitest";
import { Ledger } from "../../bench/soak/ledger.js";
import { FAULTS } from "../../bench/soak/stage.js";
import { missingForKafka } from "../rig/kafka.js";
import { missingForMinio } from "../rig/minio.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPostgres } from "../rig/postgres.js";
import { missingForPylance } from "../rig/pylance.js";
import { missingForRedis } from "../rig/redis.js";
import { missingForRegistry } from "../rig/registry.js";
import { ROOT, startNode } from "../support/command.js";
import { FULL } from "../support/sample.js";

it("the soak's judge finds an event that is lost, doubled, out of order or wrong", async () => {
  const ledger = new Ledger();
  for (let n = 1; n <= 3; n++) ledger.next("A", "k", "");
  const event = (n, was = n - 1) =>
    JSON.stringify({
      ...{ type: { name: "A" }, id: "k", op: n === 1 ? "insert" : "update", after: { properties: { n } } },
      ...(n > 1 && { before: { properties: { n: was } } }),
    });
  const flaws = async (...lines) =>
    Object.keys(
      Object.fromEntries(
        Object.entries(await ledger.judge(lines))
          .slice(1)
          .filter(([, count]) => count),
      ),
    );
  expect(await flaws(event(1), event(2), event(3))).toEqual([]);
  expect(await flaws(event(1), event(3))).toEqual(["lost"]);
  expect(await flaws(event(1), event(2), event(2), event(3))).toEqual(["duplicated"]);
  expect(await flaws(event(1), event(3), event(2))).toEqual(["reordered"]);
  expect(await flaws(event(1), event(2), event(3, 1))).toEqual(["lost", "wrong"]);
  expect(ledger.judgeRows(["A/k|3", "A/k|3"])).toMatchObject({ lost: 0, duplicated: 1, wrong: 0 });
  expect(ledger.judgeRows(["A/k|2"])).toMatchObject({ lost: 1, duplicated: 0, wrong: 1 });
});

const missing = [
  missingForKafka,
  missingForRegistry,
  missingForMinio,
  missingForRedis,
  missingForPostgres,
  missingForPylance,
];

describeNeeding(
  missing.flatMap((find) => find()),
  "a short soak",
  () => {
    it.runIf(FULL)("loses, repeats and reorders nothing through every kind of fault", async () => {
      const [rounds, least] = [FAULTS.length + 3, 20_000];
      const args = ["dist/bench/soak/run.js", "--faults", `${rounds}`, "--events", `${least}`, "--seed", "3"];
      const { code, stdout, stderr } = await startNode(args, { cwd: ROOT }).ended;
      expect(code, stdout + stderr).toBe(0);
      const { events, faults, kafka, avro, flat, redis, file, parquet, postgres, lancedb } = JSON.parse(stdout);
      expect([events >= least, Object.keys(faults).length]).toEqual([true, FAULTS.length]);
      const flawless = { lost: 0, duplicated: 0, reordered: 0, wrong: 0 };
      expect([kafka, avro, flat, redis, file, parquet]).toEqual(Array(6).fill({ read: events, ...flawless }));
      expect([postgres, lancedb]).toMatchObject([flawless, flawless]);
    });
  },
);
