import type { SortSpace } from "../../../feed/changes/sorter.js";
import type { Catalog, GraphType } from "../schema/catalog.js";
import { TypeIntents } from "./intents.js";
import type { JsonRecord } from "./json-records.js";
import { type InputRecord, type ReadOptions, RecordReader } from "./record-reader.js";

/** Takes a load's records, whatever format they came in, checks each, and keeps them by type. */
export class Intake {
  /** By type key. */
  readonly intents = new Map<string, TypeIntents>();
  private readonly reader: RecordReader;

  constructor(
    catalog: Catalog,
    private readonly space: SortSpace,
    private readonly options: ReadOptions,
    private readonly onProgress: (records: number) => void,
  ) {
    this.reader = new RecordReader(catalog, options);
  }

  get total(): number {
    return [...this.intents.values()].reduce((sum, { records }) => sum + records, 0);
  }

  of(type: GraphType): TypeIntents {
    let intents = this.intents.get(type.key);
    if (intents === undefined)
      this.intents.set(type.key, (intents = new TypeIntents(type, this.space, this.options.partial)));
    return intents;
  }

  add(json: JsonRecord): InputRecord {
    const record = this.reader.read(json);
    this.of(record.type).add(json.line, record);
    return record;
  }

  async addAll(batches: Iterable<Iterable<JsonRecord>>): Promise<void> {
    for (const batch of batches) {
      for (const json of batch) this.add(json);
      await this.endBatch();
    }
  }

  /** Keeps memory bounded. */
  async endBatch(): Promise<void> {
    this.onProgress(this.total);
    await this.space.relieve();
  }
}
