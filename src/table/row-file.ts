/**
 * Wide rows, written once to a temporary file. Only a small locator for each goes through sorting and into a result,
 * and the rows are gathered again when somebody reads them.
 */
import type { BlockingFile, TempSpill } from "../../connectors/objects/temp-spill.js";
import { item } from "../../feed/item.js";
import type { Change, Row } from "../../feed/source.js";
import { type Column, NO_OFFSETS } from "../../feed/values/column.js";
import { decodeRows, encodedSizes, encodeRows } from "../../feed/values/row-codec.js";
import type { ValueType } from "../../feed/values/value-type.js";

const POSITION: ValueType = { kind: "float", bits: 64 };
const SIZE: ValueType = { kind: "int", bits: 32, signed: false };
/** A locator's columns: where its row is in the file, and how many bytes it has. */
export const LOCATOR_TYPES: readonly ValueType[] = [POSITION, SIZE];

/** Below these sizes, of a row and of all rows, sorting the rows themselves costs less than a read for each. */
const [WIDE_ROW_BYTES, MANY_BYTES] = [512, 4 << 20];
/** Of the rows that are gathered at once. A page that ends among them has gathered the rest in vain. */
const BATCH_BYTES = 512 << 10;
const SHARED_BYTES = 2 << 20;

/** Each use ends before its function returns, so one buffer serves them all. */
let shared: Buffer | undefined;

function scratch(size: number): Buffer {
  return size > SHARED_BYTES ? Buffer.allocUnsafeSlow(size) : (shared ??= Buffer.allocUnsafeSlow(SHARED_BYTES));
}

export function areWide(rows: number, rowBytes: number): boolean {
  return rowBytes >= WIDE_ROW_BYTES && rows * rowBytes >= MANY_BYTES;
}

export class RowFile {
  constructor(private readonly spill: TempSpill) {}

  /** Writes the rows from `start` to `end`, and returns their locators, each at its row's position in the columns. */
  async put(columns: readonly Column[], start: number, end: number): Promise<Column[]> {
    const file = await this.spill.opened();
    const [positions, sizes] = [new Float64Array(end), new Uint32Array(end)];
    sizes.set(encodedSizes(columns, start, end), start);
    const { places, total } = placesOf(sizes.subarray(start));
    places.forEach((place, row) => (positions[start + row] = this.spill.size + place));
    const bytes = scratch(total).subarray(0, total);
    encodeRows(columns, start, bytes, places);
    file.append(bytes);
    return [columnOver(POSITION, positions), columnOver(SIZE, sizes)];
  }

  /** The same changes with rows in place of locators, a few at a time. */
  async *gather(
    changes: readonly Change[],
    [beforeTypes, afterTypes]: readonly [readonly ValueType[], readonly ValueType[]],
  ): AsyncGenerator<Change[]> {
    for (let start = 0, end = 0; start < changes.length; start = end) {
      for (let bytes = 0; end < changes.length && bytes < BATCH_BYTES; end++)
        bytes += sizeOf(item(changes, end).before) + sizeOf(item(changes, end).after);
      const part = changes.slice(start, end);
      const before = await this.rows(
        part.map((change) => change.before),
        beforeTypes,
      );
      const after = await this.rows(
        part.map((change) => change.after),
        afterTypes,
      );
      yield part.map(({ id }, at) => ({ id, before: before[at], after: after[at] }));
    }
  }

  private async rows(wanted: readonly (Row | undefined)[], types: readonly ValueType[]): Promise<(Row | undefined)[]> {
    const locators = wanted.filter((locator) => locator !== undefined);
    if (locators.length === 0) return [];
    const file = await this.spill.opened();
    const { places, total } = placesOf(new Uint32Array(locators.map(sizeOf)));
    const bytes = scratch(total);
    readRows(file, locators, places, bytes.subarray(0, total));
    const columns = decodeRows(types, bytes, places);
    let at = 0;
    return wanted.map((locator) => locator && { id: locator.id, columns, at: at++ });
  }
}

/** Rows that lie one after another in the file are read together. */
function readRows(file: BlockingFile, locators: readonly Row[], places: Uint32Array, bytes: Buffer): void {
  for (let first = 0, next = 1; first < locators.length; first = next++) {
    const position = positionOf(item(locators, first));
    const place = item(places, first);
    while (next < locators.length && positionOf(item(locators, next)) - position === item(places, next) - place) next++;
    file.readInto(bytes, place, (next < locators.length ? item(places, next) : bytes.length) - place, position);
  }
}

function positionOf({ columns, at }: Row): number {
  return item(columns, 0).data.readDoubleLE(8 * at);
}

function sizeOf(locator: Row | undefined): number {
  return locator === undefined ? 0 : item(locator.columns, 1).data.readUInt32LE(4 * locator.at);
}

function placesOf(sizes: Uint32Array): { places: Uint32Array; total: number } {
  let total = 0;
  return { places: sizes.map((size) => (total += size) - size), total };
}

function columnOver(type: ValueType, values: Float64Array | Uint32Array): Column {
  const [data, width] = [Buffer.from(values.buffer), values.BYTES_PER_ELEMENT];
  return { type, length: values.length, width, valid: undefined, offsets: NO_OFFSETS, data, children: [] };
}
