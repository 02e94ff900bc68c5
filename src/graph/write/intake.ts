import type { SortSpace } from "../../../feed/changes/sorter.js";
import { Pace } from "../pace.js";
import type { Catalog, GraphType } from "../schema/catalog.js";
import { inputError } from "./input-error.js";
import { TypeIntents } from "./intents.js";
import type { JsonRecord } from "./json-records.js";
import { PatternChecks } from "./pattern-checks.js";
import { type InputRecord, type ReadOptions, RecordReader } from "./record-reader.js";

/** Takes a load's records, whatever format they came in, checks each, and keeps them by type. */
export class Intake {
  /** By type key. */
  readonly intents = new Map<string, TypeIntents>();
  private readonly reader: RecordReader;
  private readonly pace = new Pace();

  constructor(
    readonly catalog: Catalog,
    private readonly space: SortSpace,
    readonly options: ReadOptions,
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
    await this.checkPatterns();
    this.onProgress(this.total);
    await this.space.relieve();
    if (this.pace.due) await this.pace.rest();
  }

  /** For the records since the last call. After a refusal too, since one of them may be the first fault. */
  async checkPatterns(): Promise<void> {
    const checks = new PatternChecks();
    for (const intents of this.intents.values()) intents.offerTo(checks);
    const breach = await checks.firstBreach();
    if (breach !== undefined) throw inputError(breach.at, breach.cause, breach.type, breach.field.name);
  }
}
