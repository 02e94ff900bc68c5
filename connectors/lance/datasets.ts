import { join } from "node:path";
import type { Connection, Query, Table } from "@lancedb/lancedb";
import { LRUCache } from "lru-cache";
import { GraphfeedError } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { Unretained } from "../../feed/source.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { type Column, nullColumn, textsOf } from "../../feed/values/column.js";
import type { ValueType } from "../../feed/values/value-type.js";
import { isS3 } from "../objects/s3-address.js";
import { isTransient } from "../objects/transient.js";
import { fromArrowData, toArrowTable } from "./arrow-columns.js";
import { connectTo, isMissingFile, lance } from "./library.js";
import { MOST_NAMED } from "./projection.js";
import type { KeyWindow, SortedDataset } from "./sorted-dataset.js";
import { atAddresses, holdsText } from "./sql.js";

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
}

export interface DatasetWriter {
  append(columns: NamedColumns): Promise<unknown>;
  index(column: string): Promise<void>;
  /** Whether `seek` finds keys in this column, which then needs no index. */
  seeks(column: string): Promise<boolean>;
  /** Answers the final version. */
  close(): Promise<number>;
}

export type NamedColumns = ReadonlyMap<string, Column>;

const OPEN_DATASETS = 128;
/** Stated, so that what we store does not change with Lance's default. */
const FILE_FORMAT = "2.2";
const KEYS_PER_QUERY = 1024;

/** The Lance datasets of one folder. Each is written once, by one writer, under a name that is never used again. */
export class Datasets {
  private connection: Promise<Connection> | undefined;
  // An evicted handle is left to the garbage collector, since a query may still be using it.
  private readonly tables = new LRUCache<string, Promise<Table>>({ max: OPEN_DATASETS });
  private readonly direct = new LRUCache<string, SortedDataset>({ max: OPEN_DATASETS });

  /** Lance takes a relative path for its cloud service. */
  constructor(private readonly absolutePath: string) {}

  async create(name: string, columns: NamedColumns): Promise<DatasetWriter> {
    const storageOptions = { new_table_data_storage_version: FILE_FORMAT };
    const table = await (await this.connect()).createTable(name, toArrowTable(columns), { storageOptions });
    return {
      append: (more) => table.add(toArrowTable(more)),
      index: (column) => table.createIndex(column, { config: lance().Index.btree() }),
      seeks: async (column) =>
        (await this.sorted({ name, version: await table.version() }, column))?.readsKeys() === true,
      close: () => table.version().finally(() => table.close()),
    };
  }

  /** Rows in the order in which they were written. */
  range(dataset: Dataset, offset: number, count: number, fields: readonly StoredField[]): AsyncGenerator<NamedColumns> {
    return this.read(dataset, fields, (query) => query.offset(offset).limit(count), count);
  }

  /** The rows whose string column holds one of the keys, in no order. */
  async *matching(
    dataset: Dataset,
    column: string,
    keys: readonly string[],
    fields: readonly StoredField[],
  ): AsyncGenerator<NamedColumns> {
    for (let start = 0; start < keys.length; start += KEYS_PER_QUERY) {
      yield* this.read(dataset, fields, (query) =>
        query.where(holdsText(column, keys.slice(start, start + KEYS_PER_QUERY))),
      );
    }
  }

  /**
   * The rows that have these keys in the column that the dataset is sorted by, in no order, at about one read of the
   * disk for each cell. Undefined when the files cannot be searched without Lance.
   */
  async seek(
    dataset: Dataset,
    key: StoredField,
    wanted: readonly KeyWindow[],
    fields: readonly StoredField[],
  ): Promise<NamedColumns[] | undefined> {
    const sorted = await this.sorted(dataset, key.name);
    const found = sorted?.find(wanted);
    if (sorted === undefined || found === undefined) return undefined;
    const positions = found.filter((position) => position >= 0);
    if (positions.length === 0) return [];
    const isKey = (field: StoredField): boolean => field === key || field.repeatsKey === true;
    const taken = sorted.take(
      positions,
      fields.filter((field) => !isKey(field)),
    );
    if (taken !== undefined) {
      const keys = new ColumnBuilder(key.type);
      for (const [index, { key: text }] of wanted.entries()) if (item(found, index) >= 0) keys.append(text);
      for (const { name } of fields.filter(isKey)) taken.set(name, keys.finish());
      return [taken];
    }
    const filter = atAddresses(sorted.addresses(positions));
    const batches: NamedColumns[] = [];
    for await (const batch of this.read(dataset, fields, (query) => query.where(filter))) batches.push(batch);
    const keys = new Set(batches.flatMap((batch) => textsOf(batch.get(key.name) ?? nullColumn(key.type, 0))));
    return wanted.every(({ key: text }, index) => keys.has(text) === item(found, index) >= 0) ? batches : undefined;
  }

  private async sorted({ name, version }: Dataset, column: string): Promise<SortedDataset | undefined> {
    if (isS3(this.absolutePath)) return undefined;
    const key = `${name} ${version} ${column}`;
    const known = this.direct.get(key);
    if (known !== undefined) return known;
    // A poll has no use for it, and it is many modules.
    const { SortedDataset } = await import("./sorted-dataset.js");
    const opened = SortedDataset.open(join(this.absolutePath, `${name}.lance`), version, column);
    this.direct.set(key, opened);
    return opened;
  }

  private async *read(
    dataset: Dataset,
    fields: readonly StoredField[],
    narrow: (query: Query) => Query,
    maxBatchLength?: number,
  ): AsyncGenerator<NamedColumns> {
    try {
      const all = (await this.open(dataset)).query();
      const query = fields.length > MOST_NAMED ? all : all.select(fields.map((field) => field.name));
      const batches =
        maxBatchLength === undefined ? narrow(query) : (await narrow(query).toArrow({ maxBatchLength })).batches;
      for await (const { data, schema } of batches) {
        const positions = new Map(schema.fields.map(({ name }, index) => [name, index]));
        yield new Map(
          fields.map(({ name, type }) => [name, fromArrowData(type, item(data.children, positions.get(name) ?? -1))]),
        );
      }
    } catch (error) {
      this.tables.delete(dataset.name);
      if (isTransient(error))
        throw new GraphfeedError(
          "service_unavailable",
          "the graph's data cannot be read just now",
          {},
          { cause: error },
        );
      throw isMissingFile(error)
        ? new Unretained(`a file of dataset ${dataset.name} is gone`, { cause: error })
        : error;
    }
  }

  private open({ name, version }: Dataset): Promise<Table> {
    const table =
      this.tables.get(name) ?? this.connect().then((connection) => connection.openTable(name, undefined, { version }));
    this.tables.set(name, table);
    return table;
  }

  private connect(): Promise<Connection> {
    this.connection ??= connectTo(this.absolutePath).catch((error: unknown) => {
      this.connection = undefined;
      throw error;
    });
    return this.connection;
  }
}
