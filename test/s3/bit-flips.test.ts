import { describe, expect, it } from "vitest";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { describeDamage } from "../support/damage.js";
import { put, refusal } from "../support/graphs.js";
import { textOf } from "../support/replay.js";
import { describeOnS3, s3Error } from "../support/s3.js";
import { FULL } from "../support/sample.js";
import { range } from "../support/tables.js";

describeOnS3("a damaged graph on S3", (s3) => {
  // A quick run has the same suite on a disk.
  describe.runIf(FULL)("at rest", () => describeDamage(s3.place, 1500));

  it("is not what a fault on the way is taken for", async () => {
    const place = s3.place();
    const open = () => LocalGraph.open(objectsAt(place));
    const item = (n, score = Math.sqrt(n + 0.5)) => ({ type: "Item", data: { key: `k${n}`, score } });
    await LocalGraph.init(objectsAt(place), "node Item { key: String @key  score: F64 }");
    await put(
      await open(),
      range(20_000).map((n) => item(n)),
    );
    const exported = async () => textOf(await (await open()).export({}));
    const rows = await exported();

    /** Changes a number in one of the answers that hold it. */
    const spoil = (nth) => {
      const state = { left: nth };
      s3.meddle = async (_line, forward) => {
        const answer = await forward();
        const at = answer.body.indexOf(Buffer.from(Float64Array.of(item(4321).data.score).buffer));
        if (at >= 0 && --state.left === 0) answer.body[at] ^= 1;
        return answer;
      };
      return state;
    };
    // The first is our own read of the file, and the second is Lance's.
    for (const nth of [1, 2]) {
      const state = spoil(nth);
      expect([(await exported()) === rows, state.left < 0]).toEqual([true, true]);
    }
    spoil(1);
    expect((await check((await open()).store)).problems).toEqual([]);
    spoil(1);
    const graph = await open();
    const [change] = (await graph.commitChanges(await put(graph, [item(4321, 0)]), {})).changes;
    expect(JSON.parse(change).before.properties).toEqual(item(4321).data);

    s3.meddle = (line) => (line.includes(".lance/data/") ? s3Error(503, "SlowDown") : undefined);
    const failures = [exported(), put(await open(), [item(1, 0)]), check((await open()).store)].map(refusal);
    expect((await Promise.all(failures)).map(({ code }) => code)).toEqual(Array(3).fill("service_unavailable"));
  });
});
