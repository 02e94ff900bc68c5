/** A segment that is stored as a dataset. Whatever is read from it has been verified. */
import { Suspect } from "../../../connectors/lance/dataset-files.js";
import type { Dataset, Datasets, NamedColumns, StoredField } from "../../../connectors/lance/datasets.js";
import type { KeyWindow } from "../../../connectors/lance/sorted-dataset.js";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { item } from "../../../feed/item.js";
import { ContentSum } from "./checksums.js";
import { diagnosed } from "./damage.js";
import type { DatasetRecord, Window } from "./records.js";
import { ID, OP } from "./segment-columns.js";
import { type SegmentStorage, Slice } from "./segment.js";
import type { VerifiedFiles } from "./verified-files.js";
import type { WindowCache } from "./window-cache.js";

const SMALL_DATASET_BYTES = 64 << 10;

/** What the datasets of one graph share. */
export interface DatasetStore {
  readonly objects: ObjectStore;
  readonly datasets: Datasets;
  readonly cache: WindowCache;
  filterOf(name: string): ((id: string) => boolean) | undefined;
}

export class DatasetStorage implements SegmentStorage {
  readonly columns: readonly string[];
  readonly windows: readonly Window[];
  readonly hasChecksums: boolean;
  private readonly dataset: Dataset;
  private readonly places: ReadonlyMap<string, number>;
  private readonly indexed: boolean;
  private readonly ahead = { index: 0, coming: false };

  constructor(
    private readonly store: DatasetStore,
    name: string,
    { version, columns, windows, indexed }: DatasetRecord,
    private readonly files: VerifiedFiles,
  ) {
    const small = windows.length === 1 && item(windows, 0).bytes <= SMALL_DATASET_BYTES;
    this.dataset = { name, version, files, small };
    this.columns = columns;
    this.places = new Map(columns.map((column, index) => [column, index]));
    this.windows = windows;
    this.indexed = indexed;
    this.hasChecksums = files.hasTable;
  }

  window(index: number, fields: readonly StoredField[]): Promise<readonly Slice[]> {
    const wanted = this.stored(fields);
    return this.store.cache.get(`${this.dataset.name}/${index}/${wanted.map((field) => field.name).join()}`, async () =>
      (await this.diagnosed(() => this.readWindow(index, wanted))).map((batch) => new Slice(batch)),
    );
  }

  async readAhead(index: number, fields: readonly StoredField[]): Promise<void> {
    const { ahead } = this;
    if (index !== ahead.index) {
      [ahead.index, ahead.coming] = [index, true];
      // A failure is for whoever needs the window to meet.
      const came = (): void => void (ahead.coming = false);
      this.window(index, fields).then(came, came);
    }
    // Each step of Lance's answer waits for a turn of the event loop, which a busy reader would never give.
    if (ahead.coming) await new Promise(setImmediate);
  }

  async seek(ids: readonly KeyWindow[], fields: readonly StoredField[]): Promise<Slice[] | undefined> {
    const batches = await this.diagnosed(() => this.store.datasets.seek(this.dataset, ID, ids, this.stored(fields)));
    return batches?.map((batch) => new Slice(batch, "any"));
  }

  filter(): ((id: string) => boolean) | undefined {
    return this.store.filterOf(this.dataset.name);
  }

  async matching(field: StoredField, keys: readonly string[]): Promise<AsyncIterable<Slice> | undefined> {
    if (!this.indexed) return undefined;
    const steps = await this.diagnosed(() => this.store.datasets.matching(this.dataset, field.name, keys));
    return steps && this.rowsOf(steps, [field]);
  }

  private async *rowsOf(
    steps: Iterable<() => Promise<number[]>>,
    fields: readonly StoredField[],
  ): AsyncGenerator<Slice> {
    for (const step of steps) {
      const positions = await this.diagnosed(step);
      const taken = await this.diagnosed(() => this.store.datasets.take(this.dataset, positions, this.stored(fields)));
      yield* taken?.map((batch) => new Slice(batch, "any")) ?? this.fromWindows(positions, fields);
    }
  }

  private async *fromWindows(positions: readonly number[], fields: readonly StoredField[]): AsyncGenerator<Slice> {
    const within = (start: number, rows: number): number[] =>
      positions.map((position) => position - start).filter((at) => at >= 0 && at < rows);
    for (const [index, { offset, rows }] of this.windows.entries()) {
      if (within(offset, rows).length === 0) continue;
      let start = offset;
      for (const slice of await this.window(index, fields)) {
        yield slice.picked(within(start, slice.ids.length));
        start += slice.ids.length;
      }
    }
  }

  /** Lance reads the files again after they were verified, so what it gives is verified too. */
  private async readWindow(index: number, fields: readonly StoredField[]): Promise<NamedColumns[]> {
    const { offset, rows } = item(this.windows, index);
    const batches: NamedColumns[] = [];
    for await (const batch of this.store.datasets.range(this.dataset, offset, rows, fields)) batches.push(batch);
    if (batches.reduce((sum, batch) => sum + (batch.get(ID.name)?.length ?? 0), 0) !== rows)
      throw new Suspect([], "it has lost rows");

    const first = index * this.columns.length;
    const sums = await this.files.windowSums(fields.map(({ name }) => first + (this.places.get(name) ?? 0)));
    for (const [at, expected] of sums?.entries() ?? []) {
      const sum = new ContentSum();
      for (const column of batches.flatMap((batch) => batch.get(item(fields, at).name) ?? [])) sum.add(column);
      if (sum.value === expected) continue;
      this.store.datasets.forget();
      throw new Suspect([], `some rows have the checksum ${sum.value}, not ${expected}`);
    }
    return batches;
  }

  private stored(fields: readonly StoredField[]): StoredField[] {
    return [ID, OP, ...fields].filter((field) => this.places.has(field.name));
  }

  private diagnosed<T>(read: () => Promise<T>): Promise<T> {
    return diagnosed(this.store.objects, this.dataset.name, this.files, read);
  }
}
