/** graphfeed in a process of its own, answering the calls of `Contender` through the code that its command runs. */
import { closeSync, openSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { pagesOf, subscribe } from "../../feed/subscription.js";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { LocalTable } from "../../src/api/local-table.js";
import type { SourceApi } from "../../src/api/source-api.js";
import { ChangeFiles } from "../../src/cli/files/change-files.js";
import { EventPrinter } from "../../src/cli/jobs/event-printer.js";
import { writerOf } from "../../src/client/api.js";
import { ARROW_STREAM } from "../../src/client/protocol.js";
import { DataFile } from "../../src/import/data-file.js";
import { openInput } from "../../src/import/open-input.js";
import { blockAnswer } from "../../src/server/arrow-answers.js";

const handles = new Map<string, Promise<SourceApi>>();

function kept(key: string, open: () => Promise<SourceApi>): Promise<SourceApi> {
  const handle = handles.get(key) ?? open();
  handles.set(key, handle);
  return handle;
}

const openGraph = (store: string): Promise<SourceApi> => LocalGraph.open(objectsAt(store));

async function commit(store: string, input: AsyncIterable<Buffer> | Buffer[]): Promise<string | undefined> {
  const graph = await kept(store, () => openGraph(store));
  // As in a server or a library handle.
  graph.writer?.store.upkeep.moveToBackground((error) => {
    throw error;
  });
  return (await writerOf(graph).load(input, {})).commit?.graph_commit_id;
}

async function loadFile(store: string, path: string, type: string | undefined): Promise<string | undefined> {
  const [graph, input] = await Promise.all([kept(store, () => openGraph(store)), openInput(path)]);
  const schema = async (): Promise<string> => (await graph.schema()).schema_source;
  const file = new DataFile(input, { mode: "merge", type }, schema, console.error);
  return commit(store, file.jsonl()).finally(() => input.close());
}

/** The Arrow stream with which a server answers `GET /commits/{id}/changes`. */
async function read(source: Promise<SourceApi>, type: string, id: string): Promise<Buffer> {
  return blockAnswer(ARROW_STREAM, (await source).feed, { type: [type] }, (feed, asked) =>
    feed.commitChanges(id, asked),
  );
}

/** A new handle, so that nothing comes from an earlier round. */
async function writeArrow(source: Promise<SourceApi>, after: string, out: string): Promise<void> {
  const files = await ChangeFiles.in({ format: "arrow", folder: out }, () => Promise.resolve());
  await subscribe((await source).feed, { start: `after:${after}`, changed: true, limit: MAX_LIMIT }, files, {});
}

const CALLS = {
  writeArrow: (store: string, after: string, out: string) => writeArrow(openGraph(store), after, out),
  writeTableArrow: (folder: string, name: string, after: string, out: string) =>
    writeArrow(LocalTable.open(folder, name, { key: ["id"] }), after, out),
  load: (store: string, path: string, type?: string) => loadFile(store, path, type),
  edit: (store: string, jsonl: string) => commit(store, [Buffer.from(jsonl)]),
  // Not the writer's handle, which has the commit in memory.
  read: (store: string, id: string) =>
    read(
      kept(`${store} to read`, () => openGraph(store)),
      "Person",
      id,
    ),
  readTable: (folder: string, name: string, assume_unique_keys: boolean, version: number) =>
    read(
      kept(`${folder}/${name} ${String(assume_unique_keys)}`, () =>
        LocalTable.open(folder, name, { key: ["key"], assume_unique_keys }),
      ),
      name,
      `v${version}`,
    ),
  // A new handle, so that nothing comes from an earlier round.
  writeNdjson: async (store: string, after: string, out: string) => {
    const file = openSync(out, "w");
    const printer = new EventPrinter((text) => {
      writeFileSync(file, text);
      return Promise.resolve();
    });
    for await (const page of pagesOf((await openGraph(store)).feed, { start: `after:${after}`, limit: MAX_LIMIT }))
      await printer.page(page);
    closeSync(file);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const answers = [];
  const calls = JSON.parse(line) as [keyof typeof CALLS, ...never[]][];
  for (const [index, [name, ...args]] of calls.entries()) {
    const call: (...given: never[]) => Promise<unknown> = CALLS[name];
    const start = performance.now();
    const answer = await call(...args);
    // Folds that are still running count toward the last commit, and must not slow the next contender.
    if (name === "edit" && index === calls.length - 1)
      for (const handle of handles.values()) await (await handle).writer?.store.upkeep.idle();
    const milliseconds = performance.now() - start;
    answers.push({ milliseconds, answer });
  }
  // Bytes become text only after the last call, as the peers' tables do.
  const plain = (answer: unknown): unknown => (Buffer.isBuffer(answer) ? answer.toString("base64") : answer);
  console.log(JSON.stringify(answers.map(({ milliseconds, answer }) => ({ milliseconds, answer: plain(answer) }))));
}
