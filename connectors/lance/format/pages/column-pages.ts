/** A column's list of pages, in a data file's metadata. Field numbers are those of Lance's `file2.proto`. */
import { LRUCache } from "lru-cache";
import { item } from "../../../../feed/item.js";
import { expect, Malformed } from "../../../../feed/malformed.js";
import { Message } from "../message.js";
import { ConstantPage, NestedConstantPage } from "./constant.js";
import { FullZipPage } from "./full-zip.js";
import { MiniBlockPage } from "./mini-block.js";
import type { OpenFile } from "./open-file.js";
import { type Cell, lastAtMost, only, type Page, type RowReader, type Shape } from "./page.js";

const COLUMN = { encoding: 1, pages: 2 };
const PAGE = { positions: 1, lengths: 2, rows: 3, encoding: 4, priority: 5 };
const LAYOUT = { miniBlock: 1, constant: 2, fullZip: 3 };
const [COLUMN_FIELDS, PAGE_FIELDS] = [Object.values(COLUMN), Object.values(PAGE)];
const PAGE_TYPE = Buffer.from("/lance.encodings21.PageLayout");
/** The encoding of a column that is just its pages: no zone index and no blobs. */
const PLAIN_COLUMN = Buffer.from("\x12\x27\n\x25\n\x1f/lance.encodings.ColumnEncoding\x12\x02\n\x00", "latin1");

const decoded = new LRUCache<number, Page>({ maxSize: 24 << 20, sizeCalculation: ({ bytes }) => 1024 + bytes });
let pagesSeen = 0;

export class ColumnPages {
  /** No other page of any file has the number of one of these. */
  readonly firstNumber = pagesSeen;
  /** Each page's first row, and then the number of rows. */
  readonly pageRows = [0];
  private readonly pages: readonly Message[];

  constructor(
    column: Message,
    readonly shape: Shape,
  ) {
    expect(only(column, COLUMN_FIELDS).bytes(COLUMN.encoding).equals(PLAIN_COLUMN), "a column's encoding is not known");
    this.pages = column.messages(COLUMN.pages);
    pagesSeen += this.pages.length;
    let total = 0;
    for (const page of this.pages) {
      const rows = only(page, PAGE_FIELDS).number(PAGE.rows);
      expect(rows > 0, "a page is empty");
      this.pageRows.push((total += rows));
    }
  }

  page(index: number, file: OpenFile): Page {
    let page = decoded.get(this.firstNumber + index);
    if (page === undefined) decoded.set(this.firstNumber + index, (page = this.decode(item(this.pages, index), file)));
    return page;
  }

  private decode(page: Message, file: OpenFile): Page {
    const [positions, lengths] = [page.integers(PAGE.positions), page.integers(PAGE.lengths)];
    const buffers = positions.map((position, index) => ({ position, length: item(lengths, index) }));
    expect(
      positions.length === lengths.length &&
        buffers.every(({ position, length }) => position >= 0 && length >= 0 && position + length <= file.size),
      "a page is out of bounds",
    );
    // The layout is stated in place, as a protobuf `Any`.
    const any = only(only(only(page.message(PAGE.encoding), [2]).message(2), [1]).message(1), [1, 2]);
    const layouts = any.message(2);
    const { fields } = layouts;
    expect(fields.length === 1 && any.bytes(1).equals(PAGE_TYPE), "a page's layout is not known");
    const stored = { rows: page.number(PAGE.rows), buffers };
    switch (fields[0]) {
      case LAYOUT.miniBlock:
        return new MiniBlockPage(layouts.message(LAYOUT.miniBlock), stored, this.shape, file);
      case LAYOUT.constant:
        return new (this.shape.parents ? NestedConstantPage : ConstantPage)(
          layouts.message(LAYOUT.constant),
          stored,
          this.shape,
          file,
        );
      case LAYOUT.fullZip:
        return new FullZipPage(layouts.message(LAYOUT.fullZip), stored, this.shape, file);
      default:
        throw new Malformed("a page's layout is not known");
    }
  }
}

/** Reads the rows of one column of an open file, in any order. Neighbours cost one read. */
export class ColumnCursor {
  private first = 0;
  private end = 0;
  private chunkRows: Page["chunkRows"];
  private reader: RowReader = () => false;

  constructor(
    private readonly pages: ColumnPages,
    private readonly file: OpenFile,
  ) {}

  /** Differs for another column, another file, and a file that was replaced. */
  get identity(): number {
    return this.pages.firstNumber;
  }

  /** Puts the value in the cell, or answers false for a null. */
  read(row: number, cell: Cell): boolean {
    this.seek(row);
    return this.reader(row - this.first, cell);
  }

  /** The first of the rows that are read together with this one. */
  chunkStart(row: number): number {
    this.seek(row);
    if (this.chunkRows === undefined) return row;
    return this.first + (this.chunkRows[lastAtMost(this.chunkRows, row - this.first)] ?? 0);
  }

  chunkEnd(row: number): number {
    this.seek(row);
    if (this.chunkRows === undefined) return row + 1;
    return this.first + (this.chunkRows[lastAtMost(this.chunkRows, row - this.first) + 1] ?? 0);
  }

  private seek(row: number): void {
    if (row >= this.first && row < this.end) return;
    const { pageRows } = this.pages;
    const index = lastAtMost(pageRows, row);
    expect(row >= 0 && index < pageRows.length - 1, "a row is outside its file");
    const page = this.pages.page(index, this.file);
    this.first = item(pageRows, index);
    this.end = item(pageRows, index + 1);
    this.chunkRows = page.chunkRows;
    this.reader = page.reader(this.file);
  }
}
