import { crc32 } from "node:zlib";
import { LRUCache } from "lru-cache";
import { Datasets } from "../../../connectors/lance/datasets.js";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { isS3 } from "../../../connectors/objects/s3-address.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change } from "../../../feed/source.js";
import { decodeColumns } from "../../../feed/values/column-codec.js";
import type { Column } from "../../../feed/values/column.js";
import type { GraphType } from "../schema/catalog.js";
import {
  type CheckedRecord,
  CHECKSUMS_VERSION,
  fileSums,
  INLINE_TABLE_BYTES,
  TABLE_FILE,
  tableOf,
} from "./checksums.js";
import type { CommitLog, GraphCommit } from "./commit-log.js";
import { folderKey, recordKey, SegmentGone, throwUnexplained } from "./damage.js";
import { DatasetBytes } from "./dataset-bytes.js";
import { DatasetStorage, type DatasetStore } from "./dataset-segment.js";
import { type Frame, Frames } from "./frame.js";
import type { IdFilter } from "./id-filter.js";
import type { DatasetRecord, InlineRef, SegmentRef, SegmentShape } from "./records.js";
import { Scratch } from "./scratch.js";
import { type Seam, seams } from "./seams.js";
import { afterFields, beforeFields, segmentFields } from "./segment-columns.js";
import { Segment, Slice } from "./segment.js";
import { VerifiedFiles } from "./verified-files.js";
import { WindowCache } from "./window-cache.js";

const OPEN_SEGMENT_BYTES = 16 << 20;
const FILTER_BYTES = 8 << 20;

/** Opens segments, wherever they are stored, and keeps the datasets' side of the store. */
export class Segments {
  readonly datasets: Datasets;
  private readonly records: Frames<CheckedRecord>;
  private readonly opened = new LRUCache<string, Segment>({ maxSize: OPEN_SEGMENT_BYTES });
  private readonly shared: DatasetStore;
  private readonly filters = new LRUCache<string, (id: string) => boolean>({ maxSize: FILTER_BYTES });

  constructor(
    private readonly objects: ObjectStore,
    private readonly commits: CommitLog,
  ) {
    this.datasets = new Datasets(objects.locate("data"));
    this.records = new Frames(objects, "a segment's record");
    const { datasets, filters } = this;
    this.shared = { objects, datasets, cache: new WindowCache(), filterOf: (name) => filters.get(name) };
  }

  async open(type: GraphType, ref: SegmentRef): Promise<Segment> {
    const key = "dataset" in ref ? ref.dataset : `${ref.commit}/${type.key}`;
    const known = this.opened.get(key);
    if (known !== undefined) return known;
    if ("dataset" in ref) {
      const record = await this.records.read(recordKey(ref.dataset));
      if (record === undefined) throw new SegmentGone(recordKey(ref.dataset));
      const { header, payload } = record;
      const storage = new DatasetStorage(this.shared, ref.dataset, header, await this.filesOf(ref.dataset, record));
      return this.keep(key, new Segment(storage), 256 * header.windows.length + payload.length);
    }

    const commit = await this.commits.require(ref.commit);
    const { shape, bytes } = inlineBytes(commit, type, ref);
    const segment = inlineSegment(commit.catalog.type(type.key), shape, bytes);
    return this.keep(key, segment, commit.payload.length + 2 * ref.bytes);
  }

  /** For a dataset of one chunk. Undefined when Lance is to write it in its place. */
  async scratch(): Promise<Scratch | undefined> {
    return isS3(this.objects.locate("")) ? Scratch.make() : undefined;
  }

  /** Makes a written dataset durable and readable. `windowSums` has the checksum of each column of each window. */
  async seal(name: string, record: DatasetRecord, windowSums: readonly number[], scratch?: Scratch): Promise<void> {
    const { objects } = this;
    const folder = folderKey(name);
    const written = new DatasetBytes(scratch?.objects ?? objects, folder);
    const files: [name: string, bytes: number, crc32: number][] = [];
    const sums: Uint32Array[] = [];
    await objects.persist(folder);
    for (const [file, bytes] of await written.sizes()) {
      const { crc, blocks } = await fileSums(written.pieces({ name: file, bytes })).catch(throwUnexplained);
      files.push([file, bytes, crc]);
      sums.push(blocks);
      const content = await scratch?.objects.read(`${folder}/${file}`);
      if (content !== undefined) await objects.overwrite(`${folder}/${file}`, content);
    }
    const table = tableOf([...sums, Uint32Array.from(windowSums)]);
    const inline = table.length <= INLINE_TABLE_BYTES;
    if (!inline) {
      await objects.overwrite(`${folder}/${TABLE_FILE}`, table, true);
      files.push([TABLE_FILE, table.length, crc32(table)]);
    }
    const header = { ...record, files, checksums: CHECKSUMS_VERSION };
    await this.records.create(recordKey(name), header, inline ? table : undefined);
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
    const files = await this.filesOf(name, await this.records.require(recordKey(name)));
    const faults = await files.faults().catch(throwUnexplained);
    return faults.map(([file, fault]) => [`${folderKey(name)}/${file}`, `it ${fault}`]);
  }

  /** Its record goes first, so that a reader finds a gap and never half a dataset. */
  async remove(name: string): Promise<void> {
    await this.objects.remove(recordKey(name));
    await this.objects.remove(folderKey(name));
  }

  /** Only for a dataset that nothing published names. Failing leaves an unreferenced file, which harms nothing. */
  async discard(name: string): Promise<void> {
    await this.remove(name).catch(() => undefined);
  }

  private keep(key: string, segment: Segment, bytes: number): Segment {
    this.opened.set(key, segment, { size: 8192 + bytes });
    return segment;
  }

  /** Where the record lists no files, they are taken as they are found. */
  private async filesOf(name: string, { header, payload }: Frame<CheckedRecord>): Promise<VerifiedFiles> {
    const bytes = new DatasetBytes(this.objects, folderKey(name));
    const files = header.files ?? [...(await bytes.sizes())];
    return new VerifiedFiles(bytes, { header: { ...header, files }, payload });
  }
}

function inlineBytes(
  { id, record, payload }: GraphCommit,
  type: GraphType,
  ref: InlineRef,
): { shape: SegmentShape; bytes: Buffer } {
  const inline = record.changes.find((change) => change.type === type.key)?.inline;
  if (inline === undefined || inline.offset + ref.bytes > payload.length) throw new SegmentGone(`commits/${id}`);
  return { shape: inline.shape, bytes: payload.subarray(inline.offset, inline.offset + ref.bytes) };
}

/**
 * The whole change that rides in a commit, with `type` as that commit has it. For a few rows, this costs much less than
 * opening and caching their segment.
 */
// eslint-disable-next-line @typescript-eslint/require-await -- it is read as any other stream of changes
export async function* inlineChanges(commit: GraphCommit, type: GraphType, ref: InlineRef): Batches<Change> {
  const { shape, bytes } = inlineBytes(commit, type, ref);
  const slice = inlineSlice(type, shape, bytes);
  yield slice.changes(0, slice.ids.length, slice.select(beforeFields(type)), slice.select(afterFields(type)));
}

function inlineSlice(type: GraphType, shape: SegmentShape, bytes: Buffer): Slice {
  const fields = segmentFields(type, shape);
  const columns = decodeColumns(
    fields.map((field) => field.type),
    bytes,
  );
  const named = new Map<string, Column>();
  fields.forEach((field, index) => named.set(field.name, item(columns, index)));
  return new Slice(named);
}

/** `type` is as the schema of the writing commit has it. */
export function inlineSegment(type: GraphType, shape: SegmentShape, bytes: Buffer): Segment {
  const slice = inlineSlice(type, shape, bytes);
  return new Segment({
    columns: segmentFields(type, shape).map((field) => field.name),
    windows: [{ floor: "", offset: 0, rows: slice.ids.length, bytes: bytes.length }],
    hasChecksums: true,
    window: () => Promise.resolve([slice]),
  });
}
