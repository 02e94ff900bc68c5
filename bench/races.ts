/** A large load, alone and beside another process's stream of one-row writes to the same type. */
import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { atMost, type Benchmark, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";
import { editJsonl, person } from "./people.js";

const ROWS = 100_000;
const ROUNDS = 5;
const STREAMS = [
  { beside: "2 writes a second to another id", pauseMs: 500, index: ROWS },
  { beside: "20 writes a second to one of its ids", pauseMs: 50, index: 7 },
];

export const raceBenchmark: Benchmark = async function* (folder) {
  const store = await emptyGraph(join(folder, "graph"));
  const rival = await openGraph(store);
  const alone = new Timings();
  const streams = STREAMS.map((stream) => ({ ...stream, raced: new Timings() }));
  let revision = 0;
  const load = async (timings: Timings): Promise<void> => {
    const data = await peopleFile(folder, ROWS, ++revision);
    await timings.time(() => loadFile(store, data));
  };

  await load(new Timings());
  for (let round = 0; round < ROUNDS; round++) {
    for (const { pauseMs, index, raced } of streams) {
      await load(alone);
      const landed = new AbortController();
      const write = async (): Promise<void> => {
        for (let step = 1; !landed.signal.aborted; step++) {
          await rival.load([Buffer.from(editJsonl({ puts: [person(index, -step)], deletes: [] }))], {});
          await sleep(pauseMs);
        }
      };
      await Promise.all([write(), load(raced).finally(() => landed.abort())]);
    }
  }
  const { datasets } = await rival.snapshot();
  deepStrictEqual(datasets.find(({ type_name }) => type_name === "Person")?.entity_count, ROWS + 1);
  for (const { beside, raced } of streams)
    yield atMost(`Load 100k rows beside ${beside}, against alone`, 2, raced, alone);
};
