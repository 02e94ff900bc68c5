import { expect } from "../../../../feed/malformed.js";
import { ownCopy } from "./open-file.js";
import type { Cell } from "./page.js";

export const SYMBOL_TABLE_BYTES = 8 + 256 * 9;
const MAGIC = 0x46535354;
const ESCAPE = 255;

/** FSST: each byte of a value stands for a symbol of up to eight, or says that the next stands for itself. */
export class SymbolTable {
  /** Undefined when the writer left the values as they were. */
  static read(table: Buffer): SymbolTable | undefined {
    expect(table.length === SYMBOL_TABLE_BYTES && table.readUInt32LE(4) === MAGIC, "a symbol table is not valid");
    const [count, inUse] = [table.readUInt8(0), table.readUInt8(3)];
    expect(inUse <= 1, "a symbol table has an unknown flag");
    return inUse === 1 ? new SymbolTable(ownCopy(table.subarray(8)), count) : undefined;
  }

  /** Eight bytes for each symbol, and then each one's length. */
  private constructor(
    private readonly table: Buffer,
    private readonly count: number,
  ) {}

  expand(source: Buffer, start: number, end: number, cell: Cell): void {
    const { table, count } = this;
    const data = cell.resize(8 * (end - start));
    let used = 0;
    for (let at = start; at < end; at++) {
      const code = source[at] ?? 0;
      if (code === ESCAPE) {
        expect(++at < end, "a value ends in an escape");
        data[used++] = source[at] ?? 0;
        continue;
      }
      const length = table[8 * count + code] ?? 0;
      expect(code < count && length > 0 && length <= 8, "a value has an unknown symbol");
      for (let byte = 0; byte < length; byte++) data[used++] = table[8 * code + byte] ?? 0;
    }
    cell.length = used;
  }
}
