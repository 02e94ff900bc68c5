import { describe, it } from "vitest";
import { missingForKafka } from "./kafka.js";
import { missingForPostgres } from "./postgres.js";
import { missingForRedis } from "./redis.js";

/** A suite that needs tools. Without them it is skipped, except in CI, where a skip would pass unseen. */
export function describeNeeding(missing: string[], name: string, suite: () => void): void {
  if (missing.length === 0) {
    describe(name, suite);
    return;
  }
  const reason = `needs ${missing.join(" and ")}`;
  if (process.env.CI === "true") {
    describe(name, () => {
      it("has its tools", () => {
        throw new Error(`${name} ${reason}`);
      });
    });
    return;
  }
  // The default reporter prints neither the names of skipped suites nor their console output.
  process.stderr.write(`Skipped "${name}": ${reason}\n`);
  describe.skip(`${name} (${reason})`, suite);
}

export function describeWithKafka(name: string, suite: () => void): void {
  describeNeeding(missingForKafka(), name, suite);
}

export function describeWithRedis(name: string, suite: () => void): void {
  describeNeeding(missingForRedis(), name, suite);
}

export function describeWithPostgres(name: string, suite: () => void): void {
  describeNeeding(missingForPostgres(), name, suite);
}
