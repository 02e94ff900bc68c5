import type { DatasetWriter, StoredField } from "../../../connectors/lance/datasets.js";
import { blockBytes, liesAfter, type RowBlock } from "../../../feed/changes/row-buffer.js";
import { overLimit } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Change, Row } from "../../../feed/source.js";
import { builtBytes, ColumnBuilder } from "../../../feed/values/column-builder.js";
import { encodeColumns } from "../../../feed/values/column-codec.js";
import { textAt } from "../../../feed/values/column.js";
import type { GraphType } from "../schema/catalog.js";
import { uniqueText } from "../schema/entity-id.js";
import { ContentSum } from "./checksums.js";
import { newId } from "./new-id.js";
import type { DatasetRef, SegmentShape, Window } from "./records.js";
import type { Scratch } from "./scratch.js";
import type { Seam } from "./seams.js";
import { HAS_AFTER, HAS_BEFORE, indexedColumns, segmentFields } from "./segment-columns.js";
import type { Segments } from "./segments.js";

const WINDOW_ROWS = 8192;

/** Each column of a window has a fixed cost in Lance, so wide rows get larger windows. */
export function windowBytes(columns: number): number {
  return Math.min(4 << 20, Math.max(1 << 20, 2048 * columns));
}

export interface InlineSegment {
  readonly shape: SegmentShape;
  readonly encoded: Buffer;
}

/** Writes changes, which arrive in id order, as one segment. Nothing can read it until a commit or a fold names it. */
export class SegmentWriter {
  /** Each link rewrites a manifest that lists all the earlier ones. */
  static readonly maxLinks: number = 8192;
  static readonly linkBytes: number = 8 << 20;
  private readonly name = newId();
  private readonly fields: readonly StoredField[];
  private builders: readonly ColumnBuilder[];
  /** Those of the latest link, which are filled again once it is written. */
  private lent: readonly ColumnBuilder[] | undefined;
  private readonly windows: Window[] = [];
  /** For each window that is in a link, the checksum of each column. */
  private readonly windowSums: number[] = [];
  private scratch: Scratch | undefined;
  private window = { floor: "", offset: 0, rows: 0, bytes: 0 };
  private linkBytes = 0;
  private links = 0;
  /** Once the links that have been started are written. */
  private dataset: Promise<DatasetWriter | undefined> | undefined;
  private lastId = "";

  /** Without `segments` it stores nothing, and only finds out whether the changes would fit. */
  constructor(
    private readonly segments: Segments | undefined,
    private readonly type: GraphType,
    private readonly shape: SegmentShape,
  ) {
    this.fields = segmentFields(type, shape);
    this.builders = this.newBuilders();
  }

  async write(changes: readonly Change[]): Promise<void> {
    for (let start = 0; start < changes.length;) {
      if (this.windowIsFull) await this.startWindow(item(changes, start).id);
      const end = this.runEnd(changes, start);
      this.append(changes, start, end);
      start = end;
    }
  }

  /** Inserts, without an object for each. The block must have all of the segment's columns. */
  async writeBlock(block: RowBlock): Promise<void> {
    if (block.length !== this.fields.length) throw new RangeError("a block has other columns than its segment");
    const ids = item(block, 0);
    for (let start = 0, count: number; start < ids.length; start += count) {
      if (this.windowIsFull) await this.startWindow(textAt(ids, start));
      const room = windowBytes(this.fields.length) - this.window.bytes;
      count = Math.min(ids.length - start, WINDOW_ROWS - this.window.rows);
      while (count > 1 && blockBytes(block, start, start + count) > room) count >>= 1;
      for (const [index, column] of block.entries()) item(this.builders, index).copyRange(column, start, start + count);
      this.appended(count, textAt(ids, start + count - 1));
    }
  }

  /** The segment as bytes for a commit's payload, if it has rows and fits. Otherwise call `finish`. */
  inline(maxBytes: number): InlineSegment | undefined {
    if (this.links > 0 || this.window.rows === 0 || this.linkBytes > maxBytes) return undefined;
    return { shape: this.shape, encoded: encodeColumns(this.builders.map((builder) => builder.finish())) };
  }

  /** Undefined when nothing was written. `fold` is the key of the fold's record that will name it, for cleanup to see. */
  async finish(fold?: string): Promise<DatasetRef | undefined> {
    if (this.window.rows === 0) return undefined;
    const { windows, segments } = this;
    windows.push(this.window);
    if (this.links === 0) this.scratch = await segments?.scratch();
    try {
      await this.startLink();
      const dataset = await this.dataset;
      // A write keeps its writers to its end, and should not keep their memory.
      [this.builders, this.lent, this.dataset] = [[], undefined, undefined];
      if (dataset === undefined) return undefined;
      const indexed = windows.length > 1;
      if (indexed) for (const column of indexedColumns(this.type)) await dataset.index(column);
      const columns = this.fields.map((field) => field.name);
      const version = await dataset.close();
      const record = { version, columns, indexed, ...(indexed && { seekable: indexed }), fold, windows };
      await segments?.seal(this.name, record, this.windowSums, this.scratch);
    } finally {
      await this.scratch?.remove();
    }
    await segments?.seam("chained");
    const bytes = windows.reduce((sum, window) => sum + window.bytes, 0);
    return { dataset: this.name, rows: this.window.offset + this.window.rows, bytes };
  }

  async discard(): Promise<void> {
    await this.dataset?.catch(() => undefined);
    if (this.links > 0) await this.segments?.discard(this.name);
  }

  private get windowIsFull(): boolean {
    return this.window.rows >= WINDOW_ROWS || this.window.bytes >= windowBytes(this.fields.length);
  }

  private async startWindow(firstId: string): Promise<void> {
    this.windows.push(this.window);
    const offset = this.window.offset + this.window.rows;
    this.window = { floor: separator(this.lastId, firstId), offset, rows: 0, bytes: 0 };
    if (this.linkBytes >= SegmentWriter.linkBytes) await this.startLink("chunk");
  }

  /** Where the changes end whose images lie side by side, as far as the window has room for them. */
  private runEnd(changes: readonly Change[], start: number): number {
    const { before, after } = item(changes, start);
    const most = Math.min(changes.length - start, WINDOW_ROWS - this.window.rows);
    let count = 1;
    for (; count < most; count++) {
      const next = changes[start + count];
      if (!liesAfter(next?.after, after, count) || !liesAfter(next?.before, before, count)) break;
    }
    const bytes = (row: Row | undefined): number =>
      row === undefined ? 0 : blockBytes(row.columns, row.at, row.at + count);
    const room = windowBytes(this.fields.length) - this.window.bytes;
    while (count > 1 && bytes(before) + bytes(after) > room) count >>= 1;
    return start + count;
  }

  /** In the order of `segmentFields`. */
  private append(changes: readonly Change[], start: number, end: number): void {
    const { builders, type, shape } = this;
    const { before, after } = item(changes, start);
    const ids = item(builders, 0);
    for (let at = start; at < end; at++) ids.append(changes[at]?.id ?? "");
    let next = this.appendImages(1, after, end - start);
    for (const key of type.uniqueKeys) {
      const texts = item(builders, next++);
      for (const { after: row } of changes.slice(start, end)) texts.append((row && uniqueText(key, row)) ?? null);
    }
    if (shape !== "rows") {
      const ops = item(builders, next++);
      for (let at = start; at < end; at++) ops.appendNumber((before ? HAS_BEFORE : 0) + (after ? HAS_AFTER : 0));
    }
    if (shape === "changes") this.appendImages(next, before, end - start);
    this.appended(end - start, item(changes, end - 1).id);
  }

  private appended(rows: number, lastId: string): void {
    const bytes = builtBytes(this.builders);
    this.window.rows += rows;
    this.window.bytes += bytes - this.linkBytes;
    this.linkBytes = bytes;
    this.lastId = lastId;
  }

  private appendImages(first: number, row: Row | undefined, rows: number): number {
    const count = this.type.fields.length;
    for (let index = 0; index < count; index++) {
      const builder = item(this.builders, first + index);
      if (row === undefined) builder.appendNulls(rows);
      else builder.copyRange(item(row.columns, index), row.at, row.at + rows);
    }
    return first + count;
  }

  /** Lance writes it on other threads while the next one is filled. */
  private async startLink(seam?: Seam): Promise<void> {
    const { segments, name } = this;
    const earlier = await this.dataset;
    const { maxLinks } = SegmentWriter;
    if (++this.links > maxLinks) {
      const message = `one write may store at most ${maxLinks} chunks of ${SegmentWriter.linkBytes >> 20} MiB for ${this.type.name}; split it`;
      throw overLimit(message, "segment_links", maxLinks, this.links);
    }
    const columns = new Map(this.fields.map((field, index) => [field.name, item(this.builders, index).finish()]));
    [this.builders, this.lent] = [this.lent ?? this.newBuilders(), this.builders];
    for (const builder of this.builders) builder.clear();
    this.linkBytes = 0;
    let start = 0;
    for (const { rows } of segments === undefined ? [] : this.windows.slice(this.windowSums.length / columns.size)) {
      for (const column of columns.values())
        this.windowSums.push(new ContentSum().add(column, start, start + rows).value);
      start += rows;
    }
    this.dataset = (async () => {
      await earlier?.append(columns);
      const dataset = earlier ?? (await (this.scratch ?? segments)?.datasets.create(name, columns));
      if (seam !== undefined) await segments?.seam(seam);
      return dataset;
    })();
    // The next link, or the end, meets its failure.
    this.dataset.catch(() => undefined);
  }

  private newBuilders(): ColumnBuilder[] {
    return this.fields.map((field) => new ColumnBuilder(field.type));
  }
}

/** The change of a commit that gives a type other columns or another layout, and leaves its rows as they are. */
export function noChange(type: GraphType): InlineSegment {
  const columns = segmentFields(type, "changes").map((field) => new ColumnBuilder(field.type).finish());
  return { shape: "changes", encoded: encodeColumns(columns) };
}

/** The shortest start of `next` that sorts after `last`. */
function separator(last: string, next: string): string {
  let shared = 0;
  while (shared < last.length && last[shared] === next[shared]) shared++;
  return next.slice(0, shared + 1);
}
