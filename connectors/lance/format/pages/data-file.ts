/** A data file of format 2.1 or 2.2. Whatever is not known or does not add up throws. */
import type { Stats } from "node:fs";
import { LRUCache } from "lru-cache";
import { expect } from "../../../../feed/malformed.js";
import { Message } from "../message.js";
import { ColumnCursor, ColumnPages } from "./column-pages.js";
import type { FileSource } from "./file-source.js";
import { OpenFile, ownCopy } from "./open-file.js";
import { type Shape, unsignedAt } from "./page.js";

const FOOTER = { bytes: 40, metadata: 0, columnTable: 8, columns: 28, major: 32, minor: 34, magic: 36 };
const MAGIC = Buffer.from("LANC").readUInt32LE();
/** Well above a tick of the clock that gave a file its times, with a fraction of a second or without. */
const SETTLED_MS = { fine: 25, coarse: 3000 };

/** What a manifest says about a file. */
export interface ExpectedFile {
  /** A path on a local disk, or another source of its bytes. */
  readonly source: string | FileSource;
  readonly rows: number;
  /** 0 when it does not say. */
  readonly bytes: number;
}

export type ColumnOpener = (index: number, shape: Shape) => ColumnCursor;

const known = new LRUCache<string, Metadata>({ maxSize: 16 << 20, sizeCalculation: ({ bytes }) => bytes });

/** The cursors last as long as the call. */
export function withDataFile<T>({ source, rows, bytes }: ExpectedFile, use: (column: ColumnOpener) => T): T {
  const opened = (file: OpenFile, metadata: Metadata): T => {
    expect(bytes === 0 || bytes === file.size, "a data file has another size than its manifest says");
    return use((index, shape) => {
      const pages = metadata.column(index, shape);
      expect(pages.pageRows.at(-1) === rows, "a column has other rows than its fragment");
      return new ColumnCursor(pages, file);
    });
  };
  return typeof source === "string"
    ? OpenFile.during(source, (file, stat) => opened(file, metadataAt(source, file, stat)))
    : source.during((read) => OpenFile.over(read, source, (file) => opened(file, metadataOf(source, file))));
}

function metadataOf({ identity }: FileSource, file: OpenFile): Metadata {
  let metadata = known.get(identity);
  if (metadata === undefined) known.set(identity, (metadata = new Metadata(file)));
  return metadata;
}

function metadataAt(path: string, file: OpenFile, stat: Stats): Metadata {
  const { ino, size, mtimeMs, ctimeMs } = stat;
  const cached = known.get(path);
  if (
    cached?.stat?.ino === ino &&
    cached.stat.size === size &&
    cached.stat.mtimeMs === mtimeMs &&
    cached.stat.ctimeMs === ctimeMs
  )
    return cached;
  // A file that is replaced within one tick can have its predecessor's inode and times.
  const settled = Math.abs(Date.now() - ctimeMs) > (ctimeMs % 1000 === 0 ? SETTLED_MS.coarse : SETTLED_MS.fine);
  const metadata = new Metadata(file, stat);
  if (settled) known.set(path, metadata);
  return metadata;
}

function sameShape(a: Shape, b: Shape): boolean {
  return a.bits === b.bits && a.items === b.items && a.parents?.join() === b.parents?.join();
}

class Metadata {
  /** From the first column's metadata to the end of the table of their places. */
  private readonly encoded: Buffer;
  private readonly position: number;
  private readonly count: number;
  private readonly columns = new Map<number, ColumnPages>();

  constructor(
    file: OpenFile,
    readonly stat?: Stats,
  ) {
    const at = file.load(file.size - FOOTER.bytes, FOOTER.bytes);
    const field = (offset: number, width: number): number => unsignedAt(file.window, at + offset, width);
    expect(
      field(FOOTER.magic, 4) === MAGIC && field(FOOTER.major, 2) === 2 && [1, 2].includes(field(FOOTER.minor, 2)),
      "a data file's format is not known",
    );
    this.position = field(FOOTER.metadata, 8);
    this.count = field(FOOTER.columns, 4);
    const table = field(FOOTER.columnTable, 8) - this.position;
    expect(table >= 0, "a data file's footer is not valid");
    this.encoded = ownCopy(file.view(this.position, table + 16 * this.count));
  }

  /** With room for the columns' lists of pages, once they are decoded. */
  get bytes(): number {
    return 1024 + 6 * this.encoded.length;
  }

  column(index: number, shape: Shape): ColumnPages {
    const { encoded, count } = this;
    let pages = this.columns.get(index);
    if (pages !== undefined && sameShape(pages.shape, shape)) return pages;
    const table = encoded.length - 16 * count;
    const start = unsignedAt(encoded, table + 16 * index, 8) - this.position;
    const end = start + unsignedAt(encoded, table + 16 * index + 8, 8);
    expect(index >= 0 && index < count && start >= 0 && end <= table, "a column is outside its file");
    this.columns.set(index, (pages = new ColumnPages(new Message(encoded, start, end), shape)));
    return pages;
  }
}
