/** Finds the untouched rows that share a key with a touched one. Without them, deleting one of two would read as a delete. */
import { literalOf } from "../../connectors/lance/sql.js";
import { addressAt, type StoredRows } from "../../connectors/lance/stored-rows.js";
import { hasCode } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { type Row, Unretained } from "../../feed/source.js";
import { type Column, startOf } from "../../feed/values/column.js";
import type { KeyDigests } from "./key-digests.js";
import { includes } from "./offsets.js";
import { PinRows, rowsIn, type Selection } from "./pin-rows.js";
import { entityId, type KeyMember, memberColumn } from "./table-key.js";
import { keyIndexesOf, type TablePin } from "./table-pin.js";

/** Past these, the keys go into a bit set and the key columns are scanned. */
const LISTED_KEYS = 16_384;
const LISTED_UNITS = 4 << 20;
const BITS = 1 << 27;

export class TouchedKeys {
  private readonly ids = new Set<string>();
  private units = 0;
  private bits: Uint8Array | undefined;
  /** For each member of the key, its values in SQL, while they all have an exact literal. */
  private readonly literals: (Set<string> | undefined)[];

  constructor(
    private readonly pin: TablePin,
    private readonly digests: KeyDigests,
    private readonly believesIndex: () => Promise<boolean>,
  ) {
    this.literals = pin.type.keyMembers.map(({ index }) =>
      item(pin.type.columns, index).filterable ? new Set() : undefined,
    );
  }

  note({ id, columns, at }: Row, key: readonly KeyMember[]): void {
    if (this.bits !== undefined) {
      setBit(this.bits, this.bitAt(columns, at) ?? 0);
      return;
    }
    this.ids.add(id);
    key.forEach((member, place) => {
      const column = memberColumn(columns, member, at);
      const literal = column && literalOf(column, at);
      if (literal === undefined) this.literals[place] = undefined;
      else this.literals[place]?.add(literal);
    });
    if (this.ids.size <= LISTED_KEYS && (this.units += id.length) <= LISTED_UNITS) return;
    this.bits = new Uint8Array(BITS / 8);
    for (const known of this.ids) setBit(this.bits, bitOfText(known));
    this.ids.clear();
    this.literals.fill(undefined);
  }

  /**
   * The offsets by fragment of the rows, other than those that `came`, that have one of the keys. There may be a few
   * more, which is harmless: they are on both sides, and cancel. `cameKeyed` is how many of those that came have a key.
   */
  async otherRows(came: readonly Selection[], cameKeyed: number): Promise<Map<number, number[]>> {
    const { pin } = this;
    const untouched = pin.manifest.liveRows - rowsIn(came);
    if (untouched === 0 || (this.ids.size === 0 && this.bits === undefined)) return new Map();
    const cameBy = new Map(came.map((selection) => [selection.fragment.id, selection]));
    const whole = new Set(came.flatMap(({ fragment, offsets }) => (offsets === undefined ? fragment.id : [])));
    const indexed = await this.believesIndex();
    const digested = this.bits === undefined ? await this.digests.find(pin, this.ids, whole, indexed) : undefined;
    if (digested !== undefined) {
      const others = [...digested].map(
        ([id, offsets]) => [id, offsets.filter((offset) => !hasCome(cameBy.get(id), offset))] as const,
      );
      return new Map(others.filter(([, offsets]) => offsets.length > 0));
    }

    const keys = new PinRows(pin, keyIndexesOf(pin));
    const tests = pin.type.keyMembers.flatMap(({ index, path }, place) => {
      const values = this.literals[place];
      return values === undefined
        ? []
        : { column: item(pin.type.columns, index), nested: path.slice(1), literals: [...values] };
    });
    if (tests.length > 0) {
      // An index's files may be missing or damaged. The rows that came are known, so it must find at least those.
      const found = await this.search(keys.matching(tests, indexed), cameBy).catch((error: unknown) => {
        if (error instanceof Unretained || hasCode(error, "internal")) return undefined;
        throw error;
      });
      if (found?.cameRows === cameKeyed) return found.others;
    }
    return (await this.search(keys.all(), cameBy)).others;
  }

  private async search(
    stream: AsyncIterable<StoredRows>,
    cameBy: ReadonlyMap<number, Selection>,
  ): Promise<{ cameRows: number; others: Map<number, number[]> }> {
    const others = new Map<number, number[]>();
    let cameRows = 0;
    for await (const { columns, addresses, start, end } of stream) {
      for (let at = start; at < end; at++) {
        if (!this.mayHave(columns, at)) continue;
        const { fragment, offset } = addressAt(addresses, at);
        if (hasCome(cameBy.get(fragment), offset)) cameRows++;
        else if (others.get(fragment)?.push(offset) === undefined) others.set(fragment, [offset]);
      }
    }
    return { cameRows, others };
  }

  private mayHave(columns: readonly Column[], at: number): boolean {
    const { bits } = this;
    if (bits === undefined) {
      const id = entityId(columns, this.pin.type.keyMembers, at);
      return id !== undefined && this.ids.has(id);
    }
    const bit = this.bitAt(columns, at);
    return bit !== undefined && (item(bits, bit >> 3) & (1 << (bit & 7))) !== 0;
  }

  /** Undefined for a null key. A text key is hashed where it lies, since making its id would be most of a scan's cost. */
  private bitAt(columns: readonly Column[], at: number): number | undefined {
    const { keyMembers } = this.pin.type;
    const only = keyMembers.length === 1 ? memberColumn(columns, item(keyMembers, 0), at) : undefined;
    if (only?.type.kind === "string") return bitOf(only.data, startOf(only, at), startOf(only, at + 1));
    const id = entityId(columns, keyMembers, at);
    return id === undefined ? undefined : bitOfText(id);
  }
}

function hasCome(selection: Selection | undefined, offset: number): boolean {
  return selection !== undefined && (selection.offsets === undefined || includes(selection.offsets, offset));
}

function setBit(bits: Uint8Array, bit: number): void {
  bits[bit >> 3] = item(bits, bit >> 3) | (1 << (bit & 7));
}

function bitOfText(id: string): number {
  const bytes = Buffer.from(id);
  return bitOf(bytes, 0, bytes.length);
}

/** FNV-1a. A call of the native CRC costs more than this loop does for a key. */
function bitOf(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ (bytes[at] ?? 0), 0x01000193);
  return (hash >>> 0) % BITS;
}
