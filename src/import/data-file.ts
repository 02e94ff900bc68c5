/** Any data file to the JSONL that a load takes. A folder and a server are given the same records, and so do the same. */
import { type ErrorDetails, GraphfeedError, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { ByteStream } from "../../feed/values/byte-stream.js";
import { isArrow, isParquet, notText, SIGNATURE_BYTES } from "../../feed/values/file-kinds.js";
import { restated } from "../client/protocol.js";
import { parseSchema } from "../graph/schema/parse-schema.js";
import { BatchedJsonl, type RowBatch } from "../graph/write/row-batches.js";
import type { Seekable } from "./arrow/messages.js";
import type { FileOptions } from "./file-options.js";
import { fileFault, gunzipped, inUtf8 } from "./unpacking.js";

export interface DataInput {
  readonly name: string;
  readonly chunks: AsyncIterable<Buffer>;
  /** For a file on a disk. */
  readonly seekable?: Seekable | undefined;
}

const LENT_BYTES = 1 << 20;
const NEEDS_TYPE = "name the type of its rows with --type";

export class DataFile {
  /** Its faults are placed by row, and not by line. */
  private hasRows = false;
  private isTable = false;
  private isPacked = false;

  constructor(
    private readonly input: DataInput,
    private readonly options: FileOptions,
    private readonly schema: () => Promise<string>,
    private readonly warn: (text: string) => void,
  ) {}

  /** A chunk may be overwritten once the next one is asked for. */
  jsonl(): AsyncIterable<Buffer> {
    return new BatchedJsonl(this.parts());
  }

  private async *parts(): AsyncGenerator<Buffer | RowBatch> {
    const raw = new ByteStream(this.input.chunks);
    const packed = (await raw.peek(2)).toString("hex") === "1f8b";
    this.isPacked = packed;
    yield* this.records(packed ? new ByteStream(gunzipped(raw)) : raw, packed ? undefined : this.input.seekable);
  }

  /** A load knows only the JSONL that it was given. This says its refusal in terms of the file and its flags. */
  reworded(error: unknown): Error {
    if (!(error instanceof GraphfeedError)) return error instanceof Error ? error : new Error(String(error));
    const message = (this.hasRows ? byRow(error.details) : undefined) ?? error.message;
    const hint = this.hintFor(error.details);
    return message === error.message && hint === "" ? error : restated(error, message + hint);
  }

  private hintFor({ reason, resource_limit }: ErrorDetails): string {
    if (resource_limit?.resource === "request_body_bytes" && (this.isTable || this.isPacked))
      return ". The limit counts the rows as they are sent, in plain JSONL";
    if (reason === "not_utf8") return ", or name its encoding, as in --encoding windows-1252";
    if (reason === "id_differs_from_key" && this.isTable)
      return "; --ignore-unknown-columns leaves out a column of other ids";
    return "";
  }

  private async *records(bytes: ByteStream, seekable: Seekable | undefined): AsyncGenerator<Buffer | RowBatch> {
    const { options, warn } = this;
    const start = await bytes.peek(SIGNATURE_BYTES);
    const unreadable = isArrow(start) || isParquet(start) ? undefined : notText(start);
    if (unreadable !== undefined) throw fileFault(unreadable);
    const format = this.formatOf(start);
    const text = options.encoding === undefined ? bytes : inUtf8(bytes, options.encoding);
    if (format === "jsonl") {
      if (options.type !== undefined)
        throw fileFault(
          "the file is JSON, whose records name their own types; --type is for CSV, TSV, Arrow and Parquet",
        );
      yield* text === bytes && seekable !== undefined && seekable.size > LENT_BYTES ? lentChunks(seekable) : text;
      return;
    }
    if (options.type === undefined)
      throw fileFault(
        format === "Arrow" || format === "Parquet"
          ? `the file is ${format}; ${NEEDS_TYPE}`
          : `the file is not JSONL; for CSV or TSV, ${NEEDS_TYPE}`,
      );
    // The readers of tables would add a tenth to the time of a small JSONL load.
    const { TableTarget } = await import("./table-target.js");
    const target = TableTarget.named(parseSchema(await this.schema()).types, options.type, options.rename);
    this.isTable = true;
    this.hasRows = format === "Arrow" || format === "Parquet";
    if (this.hasRows && options.columns !== undefined)
      throw fileFault(`the file is ${format}, and names its columns; use --rename in place of --columns`);
    if (this.hasRows) {
      const { arrowRecords, parquetRecords } = await import("./arrow/arrow-records.js");
      yield* format === "Arrow"
        ? arrowRecords(bytes, seekable, target, options, warn)
        : parquetRecords(bytes, target, options, warn);
    } else {
      const { csvRecords } = await import("./csv/csv-records.js");
      yield* csvRecords(text, target, options, format === "tsv" ? "\t" : ",", warn);
    }
  }

  private formatOf(start: Buffer): "jsonl" | "csv" | "tsv" | "Arrow" | "Parquet" {
    if (isArrow(start)) return "Arrow";
    if (isParquet(start)) return "Parquet";
    // Without a byte-order mark and UTF-16's zeros, the first characters are ASCII in every encoding.
    const text = Buffer.from(start.filter((byte) => byte > 0 && byte < 0x80))
      .toString()
      .trimStart();
    if (/^\[?\s*\{\s*"/.test(text)) return "jsonl";
    const extension = /\.(\w+)(?:\.gz)?$/.exec(this.input.name.toLowerCase())?.[1] ?? "";
    if (extension === "tsv" || extension === "tab") return "tsv";
    const isTable = extension === "csv" || (!extension.includes("json") && /^[^{[\n][^{\n]*[,;\t]/.test(text));
    return this.options.type !== undefined || isTable ? "csv" : "jsonl";
  }
}

/** A stream would make a buffer for each chunk, and collecting those takes a tenth of a large load's time. */
async function* lentChunks({ read }: Seekable): AsyncGenerator<Buffer> {
  const rooms = [Buffer.allocUnsafe(LENT_BYTES), Buffer.allocUnsafe(LENT_BYTES)];
  const readAhead = (start: number): Promise<Buffer> => {
    const chunk = read(start, LENT_BYTES, () => item(rooms.reverse(), 0));
    // A load that is refused never asks for it.
    chunk.catch(() => undefined);
    return chunk;
  };
  for (let position = 0, chunk = await readAhead(0); chunk.length > 0;) {
    const next = readAhead((position += chunk.length));
    yield chunk;
    chunk = await next;
  }
}

/** An Arrow or Parquet file has no lines. Its rows are the lines of the JSONL. */
function byRow({ input_error, record_problem, repeated_id }: ErrorDetails): string | undefined {
  if (input_error === undefined || record_problem === undefined) return undefined;
  const { line, type_name = "" } = input_error;
  if (repeated_id === undefined) return `row ${line}: ${record_problem}`;
  const { id, first_line } = repeated_id;
  return `row ${line}: ${type_name}: the id ${quote(id)} is in row ${first_line} too; a load may name it once`;
}
