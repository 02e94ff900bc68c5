import { expect, it } from "vitest";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { put } from "../support/graphs.js";
import { racedBy, randomRaces, SCHEMA } from "../support/races.js";
import { seeds } from "../support/random.js";
import { parseExact } from "../support/replay.js";
import { describeOnS3 } from "../support/s3.js";
import { sized } from "../support/sample.js";

const item = (key, n) => ({ type: "Item", data: { key, n, tag: key } });

describeOnS3("races on S3", (s3) => {
  it("a large load uploads one dataset however often it loses, and has exact before images", async () => {
    const place = s3.place();
    await LocalGraph.init(objectsAt(place), SCHEMA);
    const [graph, rival] = [await LocalGraph.open(objectsAt(place)), await LocalGraph.open(objectsAt(place))];
    racedBy(
      graph,
      [1, 2, 3].map((n) => () => put(rival, [item("k0", n), item("other", n)])),
    );
    const rows = Array.from({ length: 9000 }, (_, index) => item(`k${index}`, 0));
    let id;
    const requests = await s3.counted(async () => (id = await put(graph, rows)));
    expect(new Set(requests.flatMap((line) => /^PUT .*\/data\/(\w+)\.lance\//.exec(line)?.[1] ?? [])).size).toBe(1);
    const { changes } = await rival.commitChanges(id, { limit: 2 });
    expect(changes.map(parseExact).map(({ before }) => before?.properties.n)).toEqual(["#3", undefined]);
  });

  it.each(seeds(sized(1, 3)))("random races end as a serial model says, with seed %i", (seed) =>
    randomRaces(seed, s3.place(), sized(3, 25)),
  );
});
