import type { Table } from "@lancedb/lancedb";
import { item } from "../../feed/item.js";
import { Arena } from "../../feed/values/arena.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import type { Column } from "../../feed/values/column.js";
import { BYTE, type ValueType } from "../../feed/values/value-type.js";
import type { IndexRange } from "./btree-index.js";
import { type DatasetFiles, Suspect } from "./dataset-files.js";
import { lance, LanceFailure } from "./library.js";
import { batchesOf, createTable, nativeTable } from "./native-calls.js";
import { OpenTables } from "./open-tables.js";
import { MOST_NAMED } from "./projection.js";
import type { KeyWindow, SortedDataset } from "./sorted-dataset.js";

export interface StoredField {
  readonly name: string;
  readonly type: ValueType;
  /** Wherever it counts, it holds the same text as the column that the dataset is sorted by. */
  readonly repeatsKey?: boolean;
}

/** Without the version, Lance would open an older one in silence if the newest manifest were lost. */
export interface Dataset {
  readonly name: string;
  readonly version: number;
  readonly files: DatasetFiles;
  /** All of it is cheap to read a cell at a time. */
  readonly small?: boolean;
}

export interface DatasetWriter {
  /** One at a time, since each overwrites the memory that the last one gave to Lance. */
  append(columns: NamedColumns): Promise<unknown>;
  index(column: string): Promise<void>;
  /** Answers the final version. */
  close(): Promise<number>;
}

export type NamedColumns = ReadonlyMap<string, Column>;

const OPEN_DATASETS = 128;
/** Stated, so that what we store does not change with Lance's default. */
const FILE_FORMAT = "2.2";
/** What is fetched for one read stays in memory until the read ends, and each cell may take a request of its own. */
const REMOTE_CELLS = 1024;
const MATCHES_AT_ONCE = 4096;

/**
 * The Lance datasets of one folder. Each is written once, by one writer, under a name that is never used again.
 * Lance writes and scans them. Look-ups go straight to their files, since only then can just what is read be verified.
 * A read that may have met damage throws `Suspect`.
 */
export class Datasets {
  private readonly tables: OpenTables;
  private readonly direct = new WeakMap<DatasetFiles, SortedDataset>();

  constructor(absolutePath: string) {
    this.tables = new OpenTables(absolutePath, OPEN_DATASETS);
  }

  async create(name: string, columns: NamedColumns): Promise<DatasetWriter> {
    // A poll has no use for it, and its library takes long to load.
    const { arrowFile } = await import("../../feed/arrow/writer.js");
    const arena = new Arena();
    const fileOf = (named: NamedColumns): Buffer => {
      arena.reset();
      return arrowFile(
        Array.from(named, ([field, { type }]) => ({ name: field, type: storedType(type) })),
        [...named.values()],
        arena.allocate,
      );
    };
    const key = `writing ${name}`;
    await createTable(await this.tables.connection(), name, fileOf(columns), FILE_FORMAT);
    // A large load can outlast its credentials.
    const table = (): Promise<Table> => this.tables.table(key, (lanceDb) => lanceDb.openTable(name));
    return {
      append: async (more) => nativeTable(await table()).add(fileOf(more), "append"),
      index: async (column) => (await table()).createIndex(column, { config: lance().Index.btree() }),
      close: async () => {
        const written = await table();
        this.tables.forget(key);
        return written.version().finally(() => written.close());
      },
    };
  }

  /** Rows in the order in which they were written. */
  async *range(
    dataset: Dataset,
    offset: number,
    count: number,
    fields: readonly StoredField[],
  ): AsyncGenerator<NamedColumns> {
    const { files, small } = dataset;
    const sorted = await this.sorted(dataset);
    if (offset + count > sorted.rows) throw new Suspect([sorted.manifestFile], "it has lost rows");
    // Lance would need several requests for what has taken one.
    if (files.remote && small === true) {
      const positions = Array.from({ length: count }, (_, at) => offset + at);
      const taken = await files.reading(() => sorted.take(positions, fields));
      if (taken !== undefined) {
        yield taken;
        return;
      }
    }

    // Lance may take the process down on a damaged file, so it is shown only sound ones.
    const names = sorted.dataFiles(offset, offset + count);
    for (const name of names) await files.verify(name);
    try {
      yield* this.read(dataset, sorted.manifestFile, offset, count, fields);
    } catch (error) {
      if (error instanceof Suspect) throw error;
      if (error instanceof LanceFailure && ["denied", "unavailable"].includes(error.kind)) {
        this.tables.forget(dataset.name);
        throw error;
      }
      this.forget();
      throw new Suspect([...names, sorted.manifestFile], undefined, { cause: error });
    }
  }

  /** Drops what Lance has cached, which it may have read wrongly. */
  forget(): void {
    this.tables.forgetAll();
  }

  /**
   * The rows that have these keys in the column that the dataset is sorted by, in no order, at about one read for each
   * cell. Undefined when the files cannot be searched without Lance.
   */
  async seek(
    dataset: Dataset,
    key: StoredField,
    wanted: readonly KeyWindow[],
    fields: readonly StoredField[],
  ): Promise<NamedColumns[] | undefined> {
    const sorted = await this.sorted(dataset);
    const isKey = (field: StoredField): boolean => field === key || field.repeatsKey === true;
    const others = fields.filter((field) => !isKey(field));
    return inSteps(dataset, wanted, 1 + others.length, (windows) => {
      const found = sorted.find(key.name, windows);
      const positions = found?.filter((position) => position >= 0);
      if (found === undefined || positions === undefined) return undefined;
      if (positions.length === 0) return [];
      const taken = sorted.take(positions, others);
      const keys = new ColumnBuilder(key.type);
      for (const [index, { key: text }] of windows.entries()) if (item(found, index) >= 0) keys.append(text);
      for (const { name } of fields.filter(isKey)) taken?.set(name, keys.finish());
      return taken && [taken];
    });
  }

  /** The rows at these positions. Undefined when only Lance can read them. */
  async take(
    dataset: Dataset,
    positions: readonly number[],
    fields: readonly StoredField[],
  ): Promise<NamedColumns[] | undefined> {
    const sorted = await this.sorted(dataset);
    return inSteps(dataset, positions, fields.length, (some) => {
      const taken = sorted.take(some, fields);
      return taken && [taken];
    });
  }

  /**
   * Finds the rows whose indexed column holds one of the keys. Each step answers the positions of some of them, in
   * rising order. Undefined when the index cannot be read.
   */
  async matching(
    dataset: Dataset,
    column: string,
    keys: readonly string[],
  ): Promise<Iterable<() => Promise<number[]>> | undefined> {
    const sorted = await this.sorted(dataset);
    const ranges = await inSteps(dataset, keys, 2, (some) => sorted.indexRanges(column, some));
    if (ranges === undefined) return undefined;
    const groups = [...grouped(ranges, dataset.files.remote ? REMOTE_CELLS : MATCHES_AT_ONCE)];
    return groups.map((group) => () => dataset.files.reading(() => sorted.indexed(column, group)));
  }

  private async sorted({ files, version }: Dataset): Promise<SortedDataset> {
    const known = this.direct.get(files);
    if (known !== undefined) return known;
    // A poll of small commits has no use for it, and it is many modules.
    const { SortedDataset } = await import("./sorted-dataset.js");
    const opened = await SortedDataset.open(files, version);
    this.direct.set(files, opened);
    return opened;
  }

  private async *read(
    { name, version, files }: Dataset,
    manifestFile: string,
    offset: number,
    count: number,
    fields: readonly StoredField[],
  ): AsyncGenerator<NamedColumns> {
    const table = await this.tables.table(name, async (lanceDb) => {
      await files.verify(manifestFile);
      return lanceDb.openTable(name, undefined, { version });
    });
    const query = fields.length > MOST_NAMED ? table.query() : table.query().select(fields.map((field) => field.name));
    const wanted = new Map(fields.map((field) => [field.name, field.type]));
    const names = [...wanted.keys()];
    for await (const columns of batchesOf(query.offset(offset).limit(count), count, wanted))
      yield new Map(names.map((field, index) => [field, item(columns, index)]));
  }
}

/** Vectors have offsets, so that a null takes no room, and a Bool takes a byte. */
function storedType(type: ValueType): ValueType {
  if (type.kind === "list") return { kind: "list", of: storedType(type.of) };
  return type.kind === "bool" ? BYTE : type;
}

/** Reads for all of the items at once on a disk, and for a bounded number of cells at a time otherwise. */
async function inSteps<T, R>(
  { files }: Dataset,
  items: readonly T[],
  cellsEach: number,
  read: (some: readonly T[]) => readonly R[] | undefined,
): Promise<R[] | undefined> {
  const step = files.remote ? Math.ceil(REMOTE_CELLS / cellsEach) : items.length;
  const results: (readonly R[])[] = [];
  for (let start = 0; start < items.length; start += step) {
    const result = await files.reading(() => read(items.slice(start, start + step)));
    if (result === undefined) return undefined;
    results.push(result);
  }
  return results.flat();
}

/** Cuts and joins ranges into groups of at most so many entries. */
function* grouped(ranges: readonly IndexRange[], most: number): Generator<IndexRange[]> {
  let group: IndexRange[] = [];
  let room = most;
  for (const range of ranges) {
    for (let { start } = range; start < range.end;) {
      const end = Math.min(range.end, start + room);
      group.push({ start, end });
      room -= end - start;
      start = end;
      if (room > 0) continue;
      yield group;
      [group, room] = [[], most];
    }
  }
  if (group.length > 0) yield group;
}
