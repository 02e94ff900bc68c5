/**
 * Columns as bytes with each row in one piece, so that a row can be read back alone. It is for temporary files only.
 *
 * A row has a part for each column, and then for each column nested in it. A part is a byte that tells whether it has
 * nulls, their flags if so, a 32-bit size for each value if the type has offsets, and the values' bytes.
 */
import { type Column, NO_DATA, NO_OFFSETS, viewOf } from "./column.js";
import { copyBytes } from "./concatenate.js";
import { childTypes, hasOffsets, type ValueType, widthOf } from "./value-type.js";

/** Row `n` has the cells, or the bytes, of a column from `bounds[n]` to `bounds[n + 1]`. */
type Bounds = Int32Array;

/** The number of bytes that each of the rows from `start` to `end` takes. */
export function encodedSizes(columns: readonly Column[], start: number, end: number): Uint32Array {
  const sizes = new Uint32Array(end - start);
  const measure = (column: Column, cells: Bounds): void => {
    addSizes(sizes, 1, cells, (column.valid === undefined ? 0 : 1) + (hasOffsets(column.type) ? 4 : 0));
    if (holdsBytes(column.type)) addSizes(sizes, 0, contentBounds(column, cells), 1);
    for (const child of column.children) measure(child, contentBounds(column, cells));
  };
  for (const column of columns) measure(column, rowBounds(start, end));
  return sizes;
}

/** Writes the rows from `start` on, each at its place in `out`. It moves `places` to the rows' ends. */
export function encodeRows(columns: readonly Column[], start: number, out: Buffer, places: Uint32Array): void {
  const put = (column: Column, cells: Bounds): void => {
    putFlags(column.valid, cells, out, places);
    if (hasOffsets(column.type)) putSizes(column.offsets, cells, viewOf(out), places);
    if (holdsBytes(column.type)) putBytes(column.data, contentBounds(column, cells), out, places);
    for (const child of column.children) put(child, contentBounds(column, cells));
  };
  for (const column of columns) put(column, rowBounds(start, start + places.length));
}

/** The rows that begin at these places, in columns that share nothing with `bytes`. It moves `places` too. */
export function decodeRows(types: readonly ValueType[], bytes: Buffer, places: Uint32Array): Column[] {
  const take = (type: ValueType, cells: Bounds): Column => {
    const width = widthOf(type);
    const valid = takeFlags(bytes, places, cells);
    const offsets = hasOffsets(type) ? takeOffsets(viewOf(bytes), places, cells) : NO_OFFSETS;
    const contents = contentBounds({ width, offsets }, cells);
    const data = holdsBytes(type) ? takeBytes(bytes, places, contents) : NO_DATA;
    const children = childTypes(type).map((child) => take(child, contents));
    return { type, length: cells.at(-1) ?? 0, width, valid, offsets, data, children };
  };
  return types.map((type) => take(type, rowBounds(0, places.length)));
}

function holdsBytes({ kind }: ValueType): boolean {
  return kind !== "list" && kind !== "struct";
}

function rowBounds(start: number, end: number): Bounds {
  const bounds = new Int32Array(end - start + 1);
  for (let row = 0; row < bounds.length; row++) bounds[row] = start + row;
  return bounds;
}

/** Of the cells' bytes, or of their cells in a nested column. */
function contentBounds({ width, offsets }: Pick<Column, "width" | "offsets">, cells: Bounds): Bounds {
  if (offsets.length === 0 && width === 0) return cells;
  const bounds = new Int32Array(cells.length);
  for (let row = 0; row < bounds.length; row++)
    bounds[row] = width > 0 ? width * (cells[row] ?? 0) : (offsets[cells[row] ?? 0] ?? 0);
  return bounds;
}

function addSizes(sizes: Uint32Array, perRow: number, bounds: Bounds, perUnit: number): void {
  for (let row = 0; row < sizes.length; row++)
    sizes[row] = (sizes[row] ?? 0) + perRow + perUnit * ((bounds[row + 1] ?? 0) - (bounds[row] ?? 0));
}

function putFlags(valid: Uint8Array | undefined, cells: Bounds, out: Buffer, places: Uint32Array): void {
  const hasNulls = Number(valid !== undefined);
  for (let row = 0; row < places.length; row++) {
    const at = places[row] ?? 0;
    out[at] = hasNulls;
    places[row] = at + 1;
  }
  if (valid !== undefined) putBytes(valid, cells, out, places);
}

function putSizes(offsets: Int32Array, cells: Bounds, out: DataView, places: Uint32Array): void {
  for (let row = 0; row < places.length; row++) {
    let at = places[row] ?? 0;
    for (let cell = cells[row] ?? 0, end = cells[row + 1] ?? 0; cell < end; cell++, at += 4)
      out.setInt32(at, (offsets[cell + 1] ?? 0) - (offsets[cell] ?? 0), true);
    places[row] = at;
  }
}

function putBytes(data: Uint8Array, bounds: Bounds, out: Buffer, places: Uint32Array): void {
  for (let row = 0; row < places.length; row++) {
    const at = places[row] ?? 0;
    places[row] = at + copyBytes(data, bounds[row] ?? 0, bounds[row + 1] ?? 0, out, at);
  }
}

function takeFlags(bytes: Buffer, places: Uint32Array, cells: Bounds): Uint8Array | undefined {
  let valid: Uint8Array | undefined;
  for (let row = 0; row < places.length; row++) {
    let at = places[row] ?? 0;
    if (bytes[at++] === 1) {
      const first = cells[row] ?? 0;
      valid ??= new Uint8Array(cells.at(-1) ?? 0).fill(1);
      at += copyBytes(bytes, at, at + (cells[row + 1] ?? 0) - first, valid, first);
    }
    places[row] = at;
  }
  return valid;
}

function takeOffsets(bytes: DataView, places: Uint32Array, cells: Bounds): Int32Array {
  const offsets = new Int32Array((cells.at(-1) ?? 0) + 1);
  for (let row = 0; row < places.length; row++) {
    let at = places[row] ?? 0;
    for (let cell = cells[row] ?? 0, end = cells[row + 1] ?? 0; cell < end; cell++, at += 4)
      offsets[cell + 1] = (offsets[cell] ?? 0) + bytes.getInt32(at, true);
    places[row] = at;
  }
  return offsets;
}

function takeBytes(bytes: Buffer, places: Uint32Array, bounds: Bounds): Buffer {
  const data = Buffer.allocUnsafe(bounds.at(-1) ?? 0);
  for (let row = 0; row < places.length; row++) {
    const at = places[row] ?? 0;
    const first = bounds[row] ?? 0;
    places[row] = at + copyBytes(bytes, at, at + (bounds[row + 1] ?? 0) - first, data, first);
  }
  return data;
}
