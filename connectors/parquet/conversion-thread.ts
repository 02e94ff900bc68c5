/**
 * Converts between Parquet and Arrow's stream format, from one open file to another. parquet-wasm runs on a thread of its
 * own: it would block a worker's other sinks, and on some damaged files it panics where no caller can catch that.
 */
import { once } from "node:events";
import type * as Files from "node:fs";
import { type MessagePort, Worker } from "node:worker_threads";
import type * as Parquet from "parquet-wasm/node";
import { messageOf } from "../../feed/errors.js";

/** The files are given by their descriptors, and the output is written from its start. */
export type Conversion = { readonly input: number; readonly output: number } &
  /** The input is a row of whole Arrow streams of these sizes, which have one schema. */
  (
    | { readonly to: "parquet"; readonly sizes: readonly number[] }
    | { readonly to: "arrow"; readonly columns?: string[] | undefined }
  );

/** `system` has the error's own members, such as `errno`, which a message between threads would drop. */
type Outcome = { readonly rows: number } | { readonly error: unknown; readonly system: object };

/** The library has refused the input. */
export class ParquetFault extends Error {}

/** Beside the work on this many rows, starting the thread again costs little. */
const MANY_ROWS = 2_000_000;

let worker: Worker | undefined;
let last: Promise<unknown> = Promise.resolve();

/** It returns the number of rows. */
export function convert(conversion: Conversion): Promise<number> {
  const converted = last.then(() => run(conversion));
  last = converted.catch(() => undefined);
  return converted;
}

async function run(conversion: Conversion): Promise<number> {
  const thread = (worker ??= startThread());
  thread.ref();
  thread.postMessage(conversion);
  const [outcome] = (await once(thread, "message").catch((error: unknown) => [{ error, system: {} }])) as [Outcome];
  thread.unref();
  if ("rows" in outcome && outcome.rows < MANY_ROWS) return outcome.rows;
  // The library's memory never shrinks, and is not to be trusted after a failure.
  worker = undefined;
  await thread.terminate();
  if ("rows" in outcome) return outcome.rows;
  const { error, system } = outcome;
  if ("errno" in system) throw Object.assign(new Error(messageOf(error)), system);
  if (error instanceof Error && error.name === "RuntimeError") throw new ParquetFault("a page cannot be decoded");
  throw new ParquetFault(messageOf(error).replace(/^((Parquet|Arrow|External|EOF)( argument)?( error)?: )+/, ""));
}

function startThread(): Worker {
  const text = `import("node:module").then(({ createRequire }) => {
    const load = createRequire(${JSON.stringify(import.meta.url)});
    (${serve.toString()})(load("node:worker_threads").parentPort, load("parquet-wasm/node"), load("node:fs"));
  })`;
  return new Worker(text, { eval: true, execArgv: [] }).on("error", () => undefined);
}

/** A thread runs this function's text, since it could not load a TypeScript file. So it may use nothing of this module. */
function serve(port: MessagePort, parquet: typeof Parquet, files: typeof Files): void {
  const [GROUP_BYTES, BATCH_BYTES, END_BYTES] = [32 << 20, 8 << 20, 8];

  function read(file: number, start: number, size: number): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(size);
    if (files.readSync(file, bytes, 0, size, start) !== size) throw new Error("a part lies beyond the file's end");
    return bytes;
  }

  function appender(file: number): (bytes: Uint8Array) => void {
    let end = 0;
    return (bytes) => {
      for (let at = 0; at < bytes.length;) at += files.writeSync(file, bytes, at, bytes.length - at, end + at);
      end += bytes.length;
    };
  }

  /** As much of a `Blob` as the library uses. A real one needs a file that has a name. */
  function blobOf(file: number, start: number, end: number): Blob {
    const part: Pick<Blob, "size" | "slice" | "arrayBuffer"> = {
      size: end - start,
      slice: (from = 0, to = end - start) => blobOf(file, start + from, start + to),
      arrayBuffer: () => Promise.resolve(read(file, start, end - start).buffer),
    };
    return part as Blob;
  }

  function open(file: number): Promise<Parquet.ParquetFile> {
    return parquet.ParquetFile.fromFile(blobOf(file, 0, files.fstatSync(file).size));
  }

  async function toParquet(input: number, sizes: readonly number[], output: number): Promise<number> {
    let [index, start] = [0, 0];
    const batches = new ReadableStream<Parquet.RecordBatch>({
      pull(controller) {
        const size = sizes[index++];
        if (size === undefined) {
          controller.close();
          return;
        }
        const table = parquet.Table.fromIPCStream(read(input, (start += size) - size, size));
        for (const batch of table.recordBatches()) controller.enqueue(batch);
        table.free();
      },
    });
    const properties = new parquet.WriterPropertiesBuilder()
      .setCompression(parquet.Compression.ZSTD)
      .setMaxRowGroupBytes(GROUP_BYTES)
      .build();
    const append = appender(output);
    const pieces: AsyncIterable<Uint8Array> = await parquet.transformParquetStream(batches, properties);
    for await (const piece of pieces) append(piece);
    const written = await open(output);
    const rows = written.metadata().fileMetadata().numRows();
    written.free();
    return rows;
  }

  async function toArrow(input: number, columns: string[] | undefined, output: number): Promise<number> {
    const [file, append] = [await open(input), appender(output)];
    const groups = file.metadata().rowGroups();
    const rowBytes = groups.reduce((most, group) => Math.max(most, group.totalByteSize() / (group.numRows() || 1)), 1);
    const batchSize = Math.min(8192, Math.ceil(BATCH_BYTES / rowBytes));
    const batches: AsyncIterable<Parquet.RecordBatch> = await file.stream({ batchSize, columns, concurrency: 1 });
    let rows = 0;
    for await (const batch of batches) {
      const isFirst = rows === 0;
      rows += batch.numRows;
      // Each comes as a stream of its own, and only the first keeps its schema.
      const stream = Buffer.from(batch.intoIPCStream().buffer);
      append(stream.subarray(isFirst ? 0 : 8 + stream.readInt32LE(4), -END_BYTES));
    }
    append(
      file
        .schema()
        .intoIPCStream()
        .subarray(rows === 0 ? 0 : -END_BYTES),
    );
    if (rows !== file.metadata().fileMetadata().numRows())
      throw new Error("it has not as many rows as its footer says");
    file.free();
    return rows;
  }

  port.on("message", (job: Conversion) => {
    (job.to === "parquet"
      ? toParquet(job.input, job.sizes, job.output)
      : toArrow(job.input, job.columns, job.output)
    ).then(
      (rows) => port.postMessage({ rows }),
      (error: unknown) => port.postMessage({ error, system: Object.fromEntries(Object.entries(error ?? {})) }),
    );
  });
}
