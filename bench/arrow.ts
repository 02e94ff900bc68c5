/** A table of text, tags and vectors, and a graph's large commit, written as Arrow and as NDJSON. */
import { deepStrictEqual } from "node:assert";
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { item } from "../feed/item.js";
import { makeLargeCommit } from "./backlog.js";
import { type Call, Contender } from "./contender.js";
import {
  atMost,
  type Benchmark,
  beside,
  coldPair,
  command,
  commandInto,
  faster,
  inMemory,
  type Result,
  type Run,
  Timings,
} from "./measure.js";

const ROWS = 100_000;
/** Every fifth row is updated. */
const STEP = 5;
const ROUNDS = 3;
const WARM_ROUNDS = 7;

const tableIn = (folder: string): string[] => ["--lancedb", folder, "--table", "docs", "--key", "id"];
const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

/** Processor time is that of a whole process, with all of its threads. */
export const documentBenchmark: Benchmark = async function* (folder) {
  const [root, delta, out] = [join(folder, "docs.lance"), join(folder, "delta"), join(folder, "out")];
  const [arrow, ndjson] = [join(folder, "theirs.arrow"), join(folder, "theirs.ndjson")];
  const [table, owner] = [tableIn(folder), Contender.python()];
  const poll = ["changes", "poll", ...table, "--start", "beginning"];
  const toArrow = ["--format", "arrow", "--out", out];
  const check = async (...call: Call): Promise<void> => deepStrictEqual(await owner.call(...call), true);
  await owner.call("documents.create", root, ROWS);

  const scan: Call = ["documents.scan_to_arrow", root, arrow];
  const changes = await inTurns(out, () => command(...poll, ...toArrow), scan);
  await check("documents.has_rows", out, arrow);
  yield atMost("100,000 documents to Arrow change files, processor time against pylance's scan", 3, ...changes.times);
  yield inMemory("The same", changes.largest);

  const exported = await inTurns(out, () => command("export", ...table, ...toArrow), scan);
  await check("documents.has_rows", out, arrow);
  yield atMost("The same by export", 2, ...exported.times);
  const share = (await stat(join(out, item(await readdir(out), 0)))).size / (await stat(arrow)).size;
  yield { work: "Its bytes", measured: `${share.toFixed(3)}×`, target: "at most 1.1×", met: share <= 1.1 };

  const toEvents = (...flags: string[]): Promise<Run> => commandInto(out, ...poll, "--format", "ndjson", ...flags);
  const events = await inTurns(out, toEvents, ["documents.scan_to_ndjson", root, ndjson]);
  await check("documents.has_events", out, ndjson);
  yield atMost("The same to NDJSON, against pylance and polars", 2, ...events.times);
  const digests = await inTurns(out, () => toEvents("--vectors", "digest"), scan);
  await check("documents.has_events", out, ndjson);
  yield atMost("The same with digests, against pylance's scan", 3, ...digests.times);

  await owner.call("documents.update", root, ROWS, STEP);
  await owner.call("documents.create_delta", delta, ROWS, STEP);
  await owner.close();
  const summary = await inTurns(
    out,
    () => command("diff", "--from", "v1", "--to", "v2", ...table, "--summary", "--json"),
    scan,
  );
  deepStrictEqual(summary.largest.stdout.includes(`"updated":${ROWS / STEP}`), true);
  yield atMost("The summary of a version that updates 20,000, against that scan", 1, ...summary.times);
  yield* againstDelta(
    "That version to Arrow",
    folder,
    "id",
    delta,
    ["writeTableArrow", folder, "docs", "v1"],
    [...table, "--start", "after:v1"],
  );
};

export const manyDocumentsBenchmark: Benchmark = async function* (folder) {
  const [out, owner] = [join(folder, "out"), Contender.python()];
  await owner.call("documents.create", join(folder, "docs.lance"), 10 * ROWS);
  const run = await command(
    "changes",
    "poll",
    ...tableIn(folder),
    "--start",
    "beginning",
    "--format",
    "arrow",
    "--out",
    out,
  );
  deepStrictEqual(await owner.call("documents.count_rows", out), 10 * ROWS);
  await owner.close();
  yield inMemory("1M documents to Arrow change files", run);
};

export const graphArrowBenchmark: Benchmark = async function* (folder) {
  const { store, root: delta, after } = await makeLargeCommit(folder);
  yield* againstDelta(
    "A graph's 100,000-update commit to Arrow",
    folder,
    "key",
    delta,
    ["writeArrow", store, after],
    ["--store", store, "--start", `after:${after}`],
  );
};

/** `flags` make the command do what the call does. */
async function* againstDelta(
  work: string,
  folder: string,
  key: string,
  delta: string,
  call: Call,
  flags: readonly string[],
): AsyncGenerator<Result> {
  const [out, theirFile] = [join(folder, "out"), join(folder, "delta.arrow")];
  const theirCall: Call = ["documents.delta_to_arrow", delta, theirFile];
  const clear = (): Promise<unknown> => Promise.all([out, theirFile].map(remove));
  const [us, peer] = [Contender.graphfeed(), Contender.python()];
  const [ours, theirs, ourCold, theirCold] = [new Timings(), new Timings(), new Timings(), new Timings()];
  for (let round = 0; round < ROUNDS; round++) {
    await clear();
    await ourCold.time(() => command("changes", "poll", ...flags, "--format", "arrow", "--out", out));
    await Contender.coldPython(theirCold, theirCall);
  }
  for (let round = 0; round <= WARM_ROUNDS; round++) {
    await clear();
    await us.timed(round > 0 ? ours : undefined, [...call, out]);
    await peer.timed(round > 0 ? theirs : undefined, theirCall);
  }
  yield beside(faster(`${work}, against Delta's feed`, 1, ours, theirs), us, peer);
  yield coldPair(ourCold, theirCold);
  deepStrictEqual(await peer.call("documents.has_updates", out, theirFile, key), true);
  await Promise.all([us.close(), peer.close()]);
}

/** The processor times of our command and of their call, and our run that took the most memory. */
export async function inTurns(
  out: string,
  run: () => Promise<Run>,
  call: Call,
): Promise<{ times: [ours: Timings, theirs: Timings]; largest: Run }> {
  const [ours, theirs, runs]: [Timings, Timings, Run[]] = [new Timings(), new Timings(), []];
  while (runs.length < ROUNDS) {
    await Promise.all([out, String(call.at(-1))].map(remove));
    const peer = Contender.python();
    await peer.call(...call);
    theirs.add(peer.busyMilliseconds);
    await peer.close();
    runs.push(await run());
    ours.add(item(runs, runs.length - 1).busyMilliseconds);
  }
  return {
    times: [ours, theirs],
    largest: runs.reduce((most, one) => (one.peakMegabytes > most.peakMegabytes ? one : most)),
  };
}
