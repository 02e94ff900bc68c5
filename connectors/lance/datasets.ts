import type { Connection, Query, Table } from "@lancedb/lancedb";
import { LRUCache } from "lru-cache";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { Unretained } from "../../feed/source.js";
import type { Column } from "../../feed/values/column.js";
import type { ValueType } from "../../feed/values/value-type.js";
import { isS3, s3Settings } from "../objects/s3-address.js";
import { isTransient } from "../objects/transient.js";
import { fromArrowData, toArrowTable } from "./arrow-columns.js";
import { lance } from "./library.js";

export interface StoredField {
  readonly name: string;
  readonly type: ValueType;
}

/** Without the version, Lance would open an older one in silence if the newest manifest were lost. */
export interface Dataset {
  readonly name: string;
  readonly version: number;
}

export interface DatasetWriter {
  append(columns: NamedColumns): Promise<unknown>;
  index(column: string): Promise<void>;
  /** Answers the final version. */
  close(): Promise<number>;
}

export type NamedColumns = ReadonlyMap<string, Column>;

/** Lance's defaults are several gigabytes. */
const INDEX_CACHE_BYTES = 64n << 20n;
const METADATA_CACHE_BYTES = 32n << 20n;
const OPEN_DATASETS = 128;
/** Stated, so that what we store does not change with Lance's default. */
const FILE_FORMAT = "2.2";
const KEYS_PER_QUERY = 1024;

/** The Lance datasets of one folder. Each is written once, by one writer, under a name that is never used again. */
export class Datasets {
  private connection: Promise<Connection> | undefined;
  // An evicted handle is left to the garbage collector, since a query may still be using it.
  private readonly tables = new LRUCache<string, Promise<Table>>({ max: OPEN_DATASETS });

  /** Lance takes a relative path for its cloud service. */
  constructor(private readonly absolutePath: string) {}

  async create(name: string, columns: NamedColumns): Promise<DatasetWriter> {
    const storageOptions = { new_table_data_storage_version: FILE_FORMAT };
    const table = await (await this.connect()).createTable(name, toArrowTable(columns), { storageOptions });
    return {
      append: (more) => table.add(toArrowTable(more)),
      index: (column) => table.createIndex(column, { config: lance().Index.btree() }),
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
        query.where(oneOf(column, keys.slice(start, start + KEYS_PER_QUERY))),
      );
    }
  }

  private async *read(
    dataset: Dataset,
    fields: readonly StoredField[],
    narrow: (query: Query) => Query,
    maxBatchLength?: number,
  ): AsyncGenerator<NamedColumns> {
    try {
      const query = (await this.open(dataset)).query().select(fields.map((field) => field.name));
      const batches =
        maxBatchLength === undefined ? narrow(query) : (await narrow(query).toArrow({ maxBatchLength })).batches;
      for await (const { data } of batches) {
        yield new Map(
          fields.map((field, index) => [field.name, fromArrowData(field.type, item(data.children, index))]),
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

/** A filter. The column's name is ours, and the texts are anyone's. */
export function oneOf(column: string, texts: readonly string[]): string {
  return `\`${column}\` IN (${texts.map((text) => `'${text.replaceAll("'", "''")}'`).join(",")})`;
}

export function connectTo(absolutePath: string): Promise<Connection> {
  const { connect, Session } = lance();
  const { endpoint, region } = isS3(absolutePath) ? s3Settings() : {};
  const storageOptions = {
    ...(region !== undefined && { aws_region: region }),
    ...(endpoint !== undefined && { aws_endpoint: endpoint, allow_http: String(endpoint.startsWith("http:")) }),
  };
  return connect(absolutePath, { session: new Session(INDEX_CACHE_BYTES, METADATA_CACHE_BYTES), storageOptions });
}

/** Lance's errors have no codes. A denied or timed-out read must not match. */
export function isMissingFile(error: unknown): boolean {
  return !isTransient(error) && /\bNot found: |\bwas not found\b|No such file or directory/.test(messageOf(error));
}
