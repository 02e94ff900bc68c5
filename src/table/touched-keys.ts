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
      setBit(this.bits, id);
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
    for (const known of this.ids) setBit(this.bits, known);
    this.ids.clear();
    this.literals.fill(undefined);
  }

  /**
   * The offsets by fragment of the rows, other than those that `came`, that have one of the keys. There may be a few
   * more, which is harmless: they are on both sides, and cancel. `cameKeyed` is how many of those that came have a key.
   */
  async otherRows(came: readonly Selection[], cameKeyed: number): Promise<Map<number, number[]>> {
    const { pin } = this;
    const untouched = liveRowsIn(pin.manifest.fragments) - rowsIn(came);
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
    const { keyMembers } = this.pin.type;
    const others = new Map<number, number[]>();
    let cameRows = 0;
    for await (const { columns, addresses, start, end } of stream) {
      for (let at = start; at < end; at++) {
        const { fragment, offset } = addressAt(addresses, at);
        const id = entityId(columns, keyMembers, at);
        if (id === undefined) continue;
        if (hasCome(cameBy.get(fragment), offset)) cameRows++;
        else if (this.has(id) && others.get(fragment)?.push(offset) === undefined) others.set(fragment, [offset]);
      }
    }
    return { cameRows, others };
  }

  private has(id: string): boolean {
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
