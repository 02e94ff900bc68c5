/** Finds the untouched rows that share a key with a touched one. Without them, deleting one of two would read as a delete. */
import { crc32 } from "node:zlib";
import { liveRowsIn } from "../../connectors/lance/format/fragments.js";
import { literalOf } from "../../connectors/lance/sql.js";
import { addressAt, type StoredRows } from "../../connectors/lance/stored-rows.js";
import { hasCode } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { type Row, Unretained } from "../../feed/source.js";
import type { KeyDigests } from "./key-digests.js";
import { includes } from "./offsets.js";
import { PinRows, rowsIn, type Selection } from "./pin-rows.js";
import { keyIndexesOf, type TablePin } from "./table-pin.js";
import { entityId } from "./table-type.js";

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
  ) {
    this.literals = keyIndexesOf(pin).map(() => new Set());
  }

  note({ id, columns, at }: Row, keyIndexes: readonly number[]): void {
    if (this.bits !== undefined) {
      setBit(this.bits, id);
      return;
    }
    this.ids.add(id);
    keyIndexes.forEach((index, member) => {
      const literal = literalOf(item(columns, index), at);
      if (literal === undefined) this.literals[member] = undefined;
      else this.literals[member]?.add(literal);
    });
    if (this.ids.size <= LISTED_KEYS && (this.units += id.length) <= LISTED_UNITS) return;
    this.bits = new Uint8Array(BITS / 8);
    for (const known of this.ids) setBit(this.bits, known);
    this.ids.clear();
    this.literals.fill(undefined);
  }

  /**
   * The offsets by fragment of the rows, other than those that `came`, that have one of the keys. There may be a few
   * more, which is harmless: they are on both sides, and cancel.
   */
  async namesakes(came: readonly Selection[]): Promise<Map<number, number[]>> {
    const { pin } = this;
    const untouched = liveRowsIn(pin.manifest.fragments) - rowsIn(came);
    if (untouched === 0 || (this.ids.size === 0 && this.bits === undefined)) return new Map();
    const cameBy = new Map(came.map((selection) => [selection.fragment.id, selection]));
    const whole = new Set(came.flatMap(({ fragment, offsets }) => (offsets === undefined ? fragment.id : [])));
    const digested = this.bits === undefined ? await this.digests.find(pin, this.ids, whole) : undefined;
    if (digested !== undefined) {
      const others = [...digested].map(
        ([id, offsets]) => [id, offsets.filter((offset) => !hasCome(cameBy.get(id), offset))] as const,
      );
      return new Map(others.filter(([, offsets]) => offsets.length > 0));
    }

    const keys = new PinRows(pin, keyIndexesOf(pin));
    const literals = new Map(
      pin.type.keyNames.flatMap((name, member): [string, string[]][] => {
        const values = this.literals[member];
        return values === undefined ? [] : [[name, [...values]]];
      }),
    );
    if (literals.size > 0) {
      // An index may be missing, damaged or stale. The rows that came are known, so it must find at least those.
      const found = await this.search(keys.matching(literals), cameBy).catch((error: unknown) => {
        if (error instanceof Unretained || hasCode(error, "internal")) return undefined;
        throw error;
      });
      if (found?.cameRows === rowsIn(came)) return found.others;
    }
    return (await this.search(keys.all(), cameBy)).others;
  }

  private async search(
    stream: AsyncIterable<StoredRows>,
    cameBy: ReadonlyMap<number, Selection>,
  ): Promise<{ cameRows: number; others: Map<number, number[]> }> {
    const keyIndexes = keyIndexesOf(this.pin);
    const others = new Map<number, number[]>();
    let cameRows = 0;
    for await (const { columns, addresses, start, end } of stream) {
      for (let at = start; at < end; at++) {
        const { fragment, offset } = addressAt(addresses, at);
        if (hasCome(cameBy.get(fragment), offset)) cameRows++;
        else if (this.has(entityId(columns, keyIndexes, at)) && others.get(fragment)?.push(offset) === undefined)
          others.set(fragment, [offset]);
      }
    }
    return { cameRows, others };
  }

  private has(id: string | undefined): boolean {
    if (id === undefined) return false;
    if (this.bits === undefined) return this.ids.has(id);
    const bit = crc32(id) % BITS;
    return (item(this.bits, bit >> 3) & (1 << (bit & 7))) !== 0;
  }
}

function hasCome(selection: Selection | undefined, offset: number): boolean {
  return selection !== undefined && (selection.offsets === undefined || includes(selection.offsets, offset));
}

function setBit(bits: Uint8Array, id: string): void {
  const bit = crc32(id) % BITS;
  bits[bit >> 3] = item(bits, bit >> 3) | (1 << (bit & 7));
}
