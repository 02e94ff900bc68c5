/** The layout of large values: each row whole, after a byte that says whether it is null if any is. */
import { item } from "../../../../feed/item.js";
import { expect } from "../malformed.js";
import type { Message } from "../message.js";
import { type Encoding, giving, readEncoding } from "./encoding.js";
import { SYMBOL_TABLE_BYTES } from "./fsst.js";
import type { OpenFile } from "./open-file.js";
import {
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
const FIELDS = Object.values(LAYOUT);

export class FullZipPage implements Page {
  readonly bytes = SYMBOL_TABLE_BYTES;
  private readonly rows: number;
  private readonly values: Encoding;
  private readonly levelBytes: number;
  private readonly data: Extent;
  /** Where each row starts, and where the last ends. Rows of one size need none. */
  private readonly starts: { readonly position: number; readonly width: number } | undefined;

  constructor(layout: Message, { rows, buffers }: StoredPage, shape: Shape) {
    const values = giving(shape, readEncoding(only(layout, FIELDS).message(LAYOUT.values)));
    this.values = values;
    this.rows = rows;
    this.levelBytes = hasNulls(layout, LAYOUT.layers) ? 1 : 0;
    this.data = item(buffers, 0);
    const fits =
      values.kind === "variable"
        ? buffers.length === 2 &&
          layout.number(LAYOUT.lengthBits) === 8 * values.offsetBytes &&
          !layout.has(LAYOUT.valueBits)
        : values.kind === "flat" &&
          buffers.length === 1 &&
          shape.bits % 8 === 0 &&
          layout.number(LAYOUT.valueBits) === shape.bits &&
          !layout.has(LAYOUT.lengthBits) &&
          this.data.length === rows * (this.levelBytes + shape.bits / 8);
    expect(
      fits &&
        layout.number(LAYOUT.levelBits) === this.levelBytes &&
        layout.number(LAYOUT.items) === rows &&
        layout.number(LAYOUT.visibleItems) === rows,
      "a page's layout does not agree with itself",
    );
    const [, starts] = buffers;
    this.starts = starts && { position: starts.position, width: starts.length / (rows + 1) };
    expect([1, 2, 4, 8].includes(this.starts?.width ?? 1), "a page's index of rows has the wrong size");
  }

  reader(file: OpenFile): RowReader {
    const { values, levelBytes, data, starts } = this;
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
      if (!isValid(unsignedAt(bytes, at, levelBytes))) {
        expect(starts === undefined || to - from === levelBytes, "a null has a value");
        return false;
      }
      if (values.kind !== "variable") {
        cell.set(bytes, at + levelBytes, end);
        return true;
      }
      const start = at + levelBytes + values.offsetBytes;
      expect(unsignedAt(bytes, at + levelBytes, values.offsetBytes) === end - start, "a value does not fill its row");
      if (values.symbols === undefined) cell.set(bytes, start, end);
      else values.symbols.expand(bytes, start, end, cell);
      return true;
    };
  }
}
