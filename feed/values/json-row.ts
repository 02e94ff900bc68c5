/** Writes many rows of one batch as JSON. What depends only on a column is worked out once, and not for each cell. */
import { type Column, viewOf } from "./column.js";
import { type JsonBytes, type Literal, NULL, putLiteral } from "./json-bytes.js";
import { DECLINED, putFloat, putInteger, putPlainText, SCALAR_BYTES } from "./json-scalars.js";

const [TEXT, INT32, DOUBLE, OTHER] = [0, 1, 2, 3];

class Member {
  readonly kind: number;
  readonly valid: Uint8Array | undefined;
  readonly offsets: Int32Array;
  readonly data: DataView;
  /** Texts are read four bytes at a time, so one that ends after this place takes the general path. */
  readonly lastEnd: number;

  constructor(
    readonly lead: Literal,
    readonly column: Column,
  ) {
    this.kind = kindOf(column);
    this.valid = column.valid;
    this.offsets = column.offsets;
    this.data = viewOf(column.data);
    this.lastEnd = column.data.length - 3;
  }
}

function kindOf({ type, width }: Column): number {
  if (type.kind === "string") return TEXT;
  if (type.kind === "int" && type.signed && width === 4) return INT32;
  return type.kind === "float" && width === 8 ? DOUBLE : OTHER;
}

export class JsonRows {
  private readonly members: readonly Member[];

  /** Each cell follows its `lead`. */
  constructor(cells: readonly { readonly lead: Literal; readonly column: Column }[]) {
    this.members = cells.map(({ lead, column }) => new Member(lead, column));
  }

  /** The same bytes as `literal` and `cell` would give for each member. */
  write(out: JsonBytes, row: number): void {
    const { members } = this;
    let { view, capacity, length: at } = out;
    for (let index = 0; index < members.length; index++) {
      const member = members[index];
      if (member === undefined) break;
      const { lead, kind, valid, data } = member;
      const start = kind === TEXT ? (member.offsets[row] ?? 0) : 0;
      const end = kind === TEXT ? (member.offsets[row + 1] ?? 0) : 0;
      let next = DECLINED;
      if (at + lead.length + end - start + SCALAR_BYTES <= capacity) {
        const cell = putLiteral(view, at, lead);
        if (valid?.[row] === 0) next = putLiteral(view, cell, NULL);
        else if (kind === TEXT) next = end > member.lastEnd ? DECLINED : putPlainText(view, cell, data, start, end);
        else if (kind === INT32) next = putInteger(view, cell, data.getInt32(4 * row, true));
        else if (kind === DOUBLE) next = putFloat(view, cell, data.getFloat64(8 * row, true));
      }
      if (next === DECLINED) {
        out.length = at;
        out.literal(lead);
        out.cell(member.column, row);
        ({ view, capacity, length: next } = out);
      }
      at = next;
    }
    out.length = at;
  }
}
