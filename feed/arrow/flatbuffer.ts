import { expect } from "../malformed.js";

/** A FlatBuffers table, read by slot. Unlike the generated readers, it throws on any read out of bounds. */
export class FlatTable {
  static root(bytes: Buffer): FlatTable {
    return new FlatTable(bytes, bytes.readUInt32LE(0));
  }

  private constructor(
    private readonly bytes: Buffer,
    private readonly start: number,
  ) {}

  /** A signed integer of 1, 2 or 4 bytes, or the low six bytes of a longer one. */
  int(slot: number, width: number, absent = 0): number {
    const at = this.locate(slot);
    return at === undefined ? absent : this.bytes.readIntLE(at, Math.min(width, 6));
  }

  table(slot: number): FlatTable | undefined {
    const at = this.locate(slot);
    return at === undefined ? undefined : new FlatTable(this.bytes, this.follow(at));
  }

  text(slot: number): string {
    const [first] = this.elements(slot, 1);
    return first === undefined ? "" : this.bytes.toString("utf8", first, first + this.bytes.readUInt32LE(first - 4));
  }

  tables(slot: number): FlatTable[] {
    return this.elements(slot, 4).map((at) => new FlatTable(this.bytes, this.follow(at)));
  }

  /** A vector of structs of `size` bytes each. */
  structs(slot: number, size: number): Buffer[] {
    return this.elements(slot, size).map((at) => this.bytes.subarray(at, at + size));
  }

  /** Where each element of a vector lies. */
  elements(slot: number, size: number): number[] {
    const at = this.locate(slot);
    if (at === undefined) return [];
    const vector = this.follow(at);
    const length = this.bytes.readUInt32LE(vector);
    expect(vector + 4 + length * size <= this.bytes.length, "a vector runs past the end of its message");
    return Array.from({ length }, (_, index) => vector + 4 + index * size);
  }

  private follow(at: number): number {
    return at + this.bytes.readUInt32LE(at);
  }

  /** Where a slot's value lies. Undefined for one that is left out. */
  locate(slot: number): number | undefined {
    const layout = this.start - this.bytes.readInt32LE(this.start);
    const entry = 4 + slot * 2;
    const offset = entry < this.bytes.readUInt16LE(layout) ? this.bytes.readUInt16LE(layout + entry) : 0;
    return offset === 0 ? undefined : this.start + offset;
  }
}
