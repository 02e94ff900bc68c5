import type { DatasetWriter, StoredField } from "../../../connectors/lance/datasets.js";
import { overLimit } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Change, Row } from "../../../feed/source.js";
import { builtBytes, ColumnBuilder } from "../../../feed/values/column-builder.js";
import { encodeColumns } from "../../../feed/values/column-codec.js";
import type { GraphType } from "../schema/catalog.js";
import { uniqueText } from "../schema/entity-id.js";
import { newId } from "./new-id.js";
import type { DatasetRef, SegmentShape, Window } from "./records.js";
import { HAS_AFTER, HAS_BEFORE, indexedColumns, segmentFields } from "./segment-columns.js";
import type { Segments } from "./segments.js";

const WINDOW_ROWS = 8192;
const WINDOW_BYTES = 1 << 20;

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
  private readonly windows: Window[] = [];
  private window = { floor: "", offset: 0, rows: 0, bytes: 0 };
  private linkBytes = 0;
  private links = 0;
  private dataset: DatasetWriter | undefined;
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
    for (const change of changes) {
      if (this.window.rows >= WINDOW_ROWS || this.window.bytes >= WINDOW_BYTES) {
        this.windows.push(this.window);
        const offset = this.window.offset + this.window.rows;
        this.window = { floor: separator(this.lastId, change.id), offset, rows: 0, bytes: 0 };
        if (this.linkBytes >= SegmentWriter.linkBytes) await this.writeLink().then(() => this.segments?.seam("chunk"));
      }
      this.append(change);
    }
  }

  /** The segment as bytes for a commit's payload, if it has rows and fits. Otherwise call `finish`. */
  inline(maxBytes: number): InlineSegment | undefined {
    if (this.links > 0 || this.window.rows === 0 || this.linkBytes > maxBytes) return undefined;
    return { shape: this.shape, encoded: encodeColumns(this.builders.map((builder) => builder.finish())) };
  }

  /** Undefined when nothing was written. */
  async finish(): Promise<DatasetRef | undefined> {
    if (this.window.rows === 0) return undefined;
    const windows = [...this.windows, this.window];
    const dataset = await this.writeLink();
    if (dataset === undefined) return undefined;
    const indexed = windows.length > 1;
    if (indexed) for (const column of indexedColumns(this.type)) await dataset.index(column);
    const columns = this.fields.map((field) => field.name);
    await this.segments?.seal(this.name, { version: await dataset.close(), columns, indexed, windows });
    await this.segments?.seam("chained");
    const bytes = windows.reduce((sum, window) => sum + window.bytes, 0);
    return { dataset: this.name, rows: this.window.offset + this.window.rows, bytes };
  }

  async discard(): Promise<void> {
    if (this.links > 0) await this.segments?.discard(this.name);
  }

  /** In the order of `segmentFields`. */
  private append({ id, before, after }: Change): void {
    const { builders, type, shape } = this;
    item(builders, 0).append(id);
    let next = this.appendImage(1, after);
    for (const key of type.uniqueKeys) item(builders, next++).append((after && uniqueText(key, after)) ?? null);
    if (shape !== "rows") item(builders, next++).append((before ? HAS_BEFORE : 0) + (after ? HAS_AFTER : 0));
    if (shape === "changes") this.appendImage(next, before);

    const bytes = builtBytes(builders);
    this.window.rows++;
    this.window.bytes += bytes - this.linkBytes;
    this.linkBytes = bytes;
    this.lastId = id;
  }

  private appendImage(first: number, row: Row | undefined): number {
    const count = this.type.fields.length;
    for (let index = 0; index < count; index++) {
      const builder = item(this.builders, first + index);
      if (row === undefined) builder.append(null);
      else builder.copy(item(row.columns, index), row.at);
    }
    return first + count;
  }

  private async writeLink(): Promise<DatasetWriter | undefined> {
    const { maxLinks } = SegmentWriter;
    if (++this.links > maxLinks) {
      const message = `one write may store at most ${maxLinks} chunks of ${SegmentWriter.linkBytes >> 20} MiB for ${this.type.name}; split it`;
      throw overLimit(message, "segment_links", maxLinks, this.links);
    }
    const columns = new Map(this.fields.map((field, index) => [field.name, item(this.builders, index).finish()]));
    this.builders = this.newBuilders();
    this.linkBytes = 0;
    if (this.dataset === undefined) this.dataset = await this.segments?.datasets.create(this.name, columns);
    else await this.dataset.append(columns);
    return this.dataset;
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
