import { LRUCache } from "lru-cache";
import { Datasets, type StoredField } from "../../../connectors/lance/datasets.js";
import type { KeyWindow } from "../../../connectors/lance/sorted-dataset.js";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { item } from "../../../feed/item.js";
import { Unretained } from "../../../feed/source.js";
import { decodeColumns } from "../../../feed/values/column-codec.js";
import type { Column } from "../../../feed/values/column.js";
import type { GraphType } from "../schema/catalog.js";
import type { CommitLog } from "./commit-log.js";
import { damagedStore, Frames } from "./frame.js";
import type { IdFilter } from "./id-filter.js";
import type { DatasetRecord, SegmentRef, SegmentShape } from "./records.js";
import { type Seam, seams } from "./seams.js";
import { ID, OP, segmentFields } from "./segment-columns.js";
import { Segment, Slice } from "./segment.js";
import { WindowCache } from "./window-cache.js";

const OPEN_SEGMENT_BYTES = 16 << 20;
const FILTER_BYTES = 8 << 20;

/** Opens segments, wherever they are stored, and keeps the datasets' side of the store. */
export class Segments {
  readonly datasets: Datasets;
  private readonly records: Frames<DatasetRecord>;
  private readonly opened = new LRUCache<string, Segment>({ maxSize: OPEN_SEGMENT_BYTES });
  private readonly windows = new WindowCache();
  private readonly filters = new LRUCache<string, (id: string) => boolean>({ maxSize: FILTER_BYTES });

  constructor(
    private readonly objects: ObjectStore,
    private readonly commits: CommitLog,
  ) {
    this.datasets = new Datasets(objects.locate("data"));
    this.records = new Frames(objects, "a segment's record");
  }

  async open(type: GraphType, ref: SegmentRef): Promise<Segment> {
    const key = "dataset" in ref ? ref.dataset : `${ref.commit}/${type.key}`;
    const known = this.opened.get(key);
    if (known !== undefined) return known;
    if ("dataset" in ref) {
      const record = (await this.records.read(`data/${ref.dataset}.windows`))?.header;
      if (record === undefined) throw new Unretained(`dataset ${ref.dataset} is gone`);
      return this.keep(key, this.datasetSegment(ref.dataset, record), 256 * record.windows.length);
    }

    const { record, catalog, payload } = await this.commits.require(ref.commit);
    const inline = record.changes.find((change) => change.type === type.key)?.inline;
    if (inline === undefined || inline.offset + ref.bytes > payload.length) {
      throw new Unretained(`the inline segments of commit ${ref.commit} are gone`);
    }
    const bytes = payload.subarray(inline.offset, inline.offset + ref.bytes);
    return this.keep(key, inlineSegment(catalog.type(type.key), inline.shape, bytes), payload.length + 2 * ref.bytes);
  }

  /** Makes a written dataset durable and readable. */
  async seal(name: string, record: DatasetRecord): Promise<void> {
    const folder = `data/${name}.lance`;
    await this.objects.persist(folder);
    const files: [string, number, number?][] = [];
    for (const { key, bytes } of await this.objects.walk(folder)) {
      const sum = await this.objects.checksum?.(key);
      files.push(
        sum === undefined ? [key.slice(folder.length + 1), bytes] : [key.slice(folder.length + 1), bytes, sum],
      );
    }
    await this.records.create(`data/${name}.windows`, { ...record, files });
  }

  /** For a dataset that this process has written, with every id in it. */
  noteIds(name: string, ids: IdFilter): void {
    const filter = ids.finish();
    if (filter !== undefined) this.filters.set(name, filter.mayHold, { size: 1024 + filter.bytes });
  }

  async seam(name: Seam): Promise<void> {
    await seams.hook?.(name, this.objects);
  }

  /** Each file of a dataset that is not as it was written, and how. */
  async faultsOf(name: string): Promise<[key: string, problem: string][]> {
    const { files = [] } = (await this.records.require(`data/${name}.windows`)).header;
    const sizes = new Map((await this.objects.walk(`data/${name}.lance`)).map(({ key, bytes }) => [key, bytes]));
    const faults: [string, string][] = [];
    for (const [file, bytes, sum] of files) {
      const key = `data/${name}.lance/${file}`;
      const size = sizes.get(key);
      if (size !== bytes)
        faults.push([key, size === undefined ? "it is missing" : `it has ${size} bytes, not ${bytes}`]);
      else if (sum !== undefined && ((await this.objects.checksum?.(key)) ?? sum) !== sum)
        faults.push([key, "it fails its checksum"]);
    }
    return faults;
  }

  /** Its record goes first, so that a reader finds a gap and never half a dataset. */
  async remove(name: string): Promise<void> {
    await this.objects.remove(`data/${name}.windows`);
    await this.objects.remove(`data/${name}.lance`);
  }

  /** Only for a dataset that nothing published names. Failing leaves an unreferenced file, which harms nothing. */
  async discard(name: string): Promise<void> {
    await this.remove(name).catch(() => undefined);
  }

  private keep(key: string, segment: Segment, bytes: number): Segment {
    this.opened.set(key, segment, { size: 8192 + bytes });
    return segment;
  }

  private datasetSegment(name: string, { version, columns, indexed, seekable, windows }: DatasetRecord): Segment {
    const { datasets, windows: cache } = this;
    const storedNames = new Set(columns);
    const stored = (fields: readonly StoredField[]): StoredField[] =>
      [ID, OP, ...fields].filter((field) => storedNames.has(field.name));

    function window(index: number, fields: readonly StoredField[]): Promise<readonly Slice[]> {
      const wanted = stored(fields);
      return cache.get(`${name}/${index}/${wanted.map((field) => field.name).join()}`, async () => {
        const { offset, rows } = item(windows, index);
        const slices: Slice[] = [];
        for await (const batch of datasets.range({ name, version }, offset, rows, wanted))
          slices.push(new Slice(batch));
        if (slices.reduce((sum, slice) => sum + slice.ids.length, 0) !== rows) {
          throw damagedStore("a segment has lost rows", `data/${name}.lance`);
        }
        return slices;
      });
    }

    const ahead = { index: 0, coming: false };
    async function readAhead(index: number, fields: readonly StoredField[]): Promise<void> {
      if (index !== ahead.index) {
        [ahead.index, ahead.coming] = [index, true];
        // A failure is for whoever needs the window to meet.
        const came = (): void => void (ahead.coming = false);
        window(index, fields).then(came, came);
      }
      // Each step of Lance's answer waits for a turn of the event loop, which a busy reader would never give.
      if (ahead.coming) await new Promise(setImmediate);
    }

    async function* matching(
      column: string,
      keys: readonly string[],
      fields: readonly StoredField[],
    ): AsyncGenerator<Slice> {
      for await (const batch of datasets.matching({ name, version }, column, keys, stored(fields)))
        yield new Slice(batch, "any");
    }

    async function seek(ids: readonly KeyWindow[], fields: readonly StoredField[]): Promise<Slice[] | undefined> {
      return (await datasets.seek({ name, version }, ID, ids, stored(fields)))?.map((batch) => new Slice(batch, "any"));
    }

    const indexesId = indexed && seekable !== true;
    return new Segment({
      columns,
      windows,
      window,
      readAhead,
      seek,
      filter: () => this.filters.get(name),
      indexesId,
      ...(indexed && { matching }),
    });
  }
}

/** `type` is as the schema of the writing commit has it. */
export function inlineSegment(type: GraphType, shape: SegmentShape, bytes: Buffer): Segment {
  const fields = segmentFields(type, shape);
  const columns = decodeColumns(
    fields.map((field) => field.type),
    bytes,
  );
  const named = new Map<string, Column>();
  fields.forEach((field, index) => named.set(field.name, item(columns, index)));
  const slice = new Slice(named);
  return new Segment({
    columns: fields.map((field) => field.name),
    windows: [{ floor: "", offset: 0, rows: slice.ids.length, bytes: bytes.length }],
    window: () => Promise.resolve([slice]),
  });
}
