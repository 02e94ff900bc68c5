/** The layout of large values: each row whole, after a byte that says whether it is null if any is. */
import { decompress } from "fzstd";
import { item } from "../../../../feed/item.js";
import { expect } from "../../../../feed/malformed.js";
import type { Message } from "../message.js";
import { type Encoding, giving, readEncoding, underZstd } from "./encoding.js";
import { SYMBOL_TABLE_BYTES } from "./fsst.js";
import { Nesting } from "./nesting.js";
import type { OpenFile } from "./open-file.js";
import {
  type Cell,
  type Extent,
  hasNulls,
  isValid,
  only,
  type Page,
  type RowReader,
  type Shape,
  type StoredPage,
  unsignedAt,
} from "./page.js";

const LAYOUT = { levelBits: 2, valueBits: 3, lengthBits: 4, items: 5, visibleItems: 6, values: 7, layers: 8 };
const REPETITION_BITS = 1;
const FIELDS = Object.values(LAYOUT);

export class FullZipPage implements Page {
  readonly bytes = SYMBOL_TABLE_BYTES;
  private readonly rows: number;
  private readonly values: Encoding;
  private readonly zstd: boolean;
  private readonly levelBytes: number;
  private readonly nesting: Nesting | undefined;
  /** Each entry of a nested row has a byte before it, with the repetition level above these bits of the definition level. */
  private readonly levelBits: number;
  private readonly data: Extent;
  /** Where each row starts, and where the last ends. Rows of one size need none. */
  private readonly starts: { readonly position: number; readonly width: number } | undefined;

  constructor(layout: Message, { rows, buffers }: StoredPage, shape: Shape, file: OpenFile) {
    const nesting = (this.nesting = shape.parents && new Nesting(layout.integers(LAYOUT.layers), shape.parents));
    const hasLists = nesting !== undefined && nesting.rowStart > 0;
    const stored = only(layout, hasLists ? [...FIELDS, REPETITION_BITS] : FIELDS).message(LAYOUT.values);
    // The decompressor allocates whatever a frame's header asks for.
    const compressed = file.verified ? underZstd(stored) : undefined;
    const values = giving(shape, readEncoding(compressed ?? stored));
    const levelBits = (this.levelBits = layout.number(LAYOUT.levelBits));
    const repetitionBits = layout.number(REPETITION_BITS);
    this.zstd = compressed !== undefined;
    this.values = values;
    this.rows = rows;
    this.levelBytes = Number(nesting ? levelBits + repetitionBits > 0 : hasNulls(layout, LAYOUT.layers));
    this.data = item(buffers, 0);
    const fits =
      values.kind === "variable"
        ? buffers.length === 2 &&
          layout.number(LAYOUT.lengthBits) === 8 * values.offsetBytes &&
          !layout.has(LAYOUT.valueBits)
        : values.kind === "flat" &&
          buffers.length === (hasLists ? 2 : 1) &&
          shape.bits % 8 === 0 &&
          layout.number(LAYOUT.valueBits) === shape.bits &&
          !layout.has(LAYOUT.lengthBits) &&
          (hasLists || this.data.length === rows * (this.levelBytes + shape.bits / 8));
    const levelsFit = nesting
      ? levelBits + repetitionBits <= 8 && levelBits > 0 === nesting.lastLevel > 0 && repetitionBits > 0 === hasLists
      : levelBits === this.levelBytes;
    const counts = hasLists || (layout.number(LAYOUT.items) === rows && layout.number(LAYOUT.visibleItems) === rows);
    expect(fits && levelsFit && counts, "a page's layout does not agree with itself");
    const [, starts] = buffers;
    this.starts = starts && { position: starts.position, width: starts.length / (rows + 1) };
    expect([1, 2, 4, 8].includes(this.starts?.width ?? 1), "a page's index of rows has the wrong size");
  }

  reader(file: OpenFile): RowReader {
    const { values, levelBytes, data, starts, nesting } = this;
    const stride = data.length / this.rows;
    return (row, cell) => {
      let [from, to] = [row * stride, (row + 1) * stride];
      if (starts !== undefined) {
        const at = file.load(starts.position + row * starts.width, 2 * starts.width);
        [from, to] = [
          unsignedAt(file.window, at, starts.width),
          unsignedAt(file.window, at + starts.width, starts.width),
        ];
      }
      expect(from < to && to <= data.length, "a row is out of bounds");
      const at = file.load(data.position + from, to - from);
      const [bytes, end] = [file.window, at + to - from];
      if (nesting !== undefined) {
        this.entries(nesting, bytes, at, end, cell);
        return true;
      }
      if (!isValid(unsignedAt(bytes, at, levelBytes))) {
        expect(starts === undefined || to - from === levelBytes, "a null has a value");
        return false;
      }
      if (values.kind !== "variable") cell.set(bytes, at + levelBytes, end);
      else expect(this.variable(bytes, at + levelBytes, end, cell) === end, "a value does not fill its row");
      return true;
    };
  }

  /** A null that takes a place among the values has bytes only if all values have one size. */
  private entries(nesting: Nesting, bytes: Buffer, start: number, end: number, cell: Cell): void {
    const { values, levelBytes, levelBits } = this;
    const size = values.kind === "flat" ? values.bits / 8 : 0;
    for (let at = start; at < end;) {
      const levels = unsignedAt(bytes, at, levelBytes);
      const [repetition, level] = [levels >> levelBits, levels & ((1 << levelBits) - 1)];
      expect((repetition === nesting.rowStart) === (at === start), "a row's entries do not fit it");
      at += levelBytes;
      if (level === 0 && size === 0) at = this.variable(bytes, at, end, cell);
      else if (level <= nesting.lastStored) cell.set(bytes, at, (at += size));
      expect(at <= end, "a value is out of bounds");
      nesting.enter(repetition, level, cell);
    }
  }

  /** Reads a value that follows its length, and answers where it ends. */
  private variable(bytes: Buffer, at: number, rowEnd: number, cell: Cell): number {
    const { values } = this;
    expect(values.kind === "variable", "a page holds values of another type");
    const start = at + values.offsetBytes;
    const end = start + unsignedAt(bytes, at, values.offsetBytes);
    expect(end <= rowEnd, "a value is out of bounds");
    if (this.zstd) {
      // The frame follows its expanded size.
      const size = unsignedAt(bytes, start, 8);
      const room = cell.resize(size);
      const expanded = decompress(bytes.subarray(start + 8, end));
      expect(expanded.length === size, "a compressed value has the wrong size");
      room.set(expanded);
    } else if (values.symbols === undefined) cell.set(bytes, start, end);
    else values.symbols.expand(bytes, start, end, cell);
    return end;
  }
}
