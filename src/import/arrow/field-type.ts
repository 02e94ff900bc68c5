import type { FlatTable } from "../../../feed/arrow/flatbuffer.js";
import { FIELD } from "../../../feed/arrow/reader.js";
import { item } from "../../../feed/item.js";
import type { TimeUnit, ValueType } from "../../../feed/values/value-type.js";

const UNITS: readonly TimeUnit[] = ["s", "ms", "us", "ns"];
const UNREAD = new Map([
  [9, "time of day"],
  [11, "interval"],
  [13, "struct"],
  [14, "union"],
  [17, "map"],
  [18, "duration"],
  [22, "run-end encoded"],
  [25, "list view"],
  [26, "large list view"],
]);

/** A field's type, or the name of one that no property can take. Codes and slots are those of Arrow's `Schema.fbs`. */
export function fieldType(field: FlatTable): ValueType | string {
  const code = field.int(FIELD.typeCode, 1);
  const details = field.table(FIELD.type);
  const detail = (slot: number, width: number, absent = 0): number => details?.int(slot, width, absent) ?? absent;
  switch (code) {
    case 1:
      return { kind: "null" };
    case 2: {
      const bits = ([8, 16, 32, 64] as const).find((known) => known === detail(0, 4));
      return bits === undefined ? `int${detail(0, 4)}` : { kind: "int", bits, signed: detail(1, 1) !== 0 };
    }
    case 3:
      return { kind: "float", bits: item([16, 32, 64] as const, detail(0, 2)) };
    case 4:
    case 15:
    case 19:
    case 23:
      return { kind: "binary" };
    case 5:
    case 20:
    case 24:
      return { kind: "string" };
    case 6:
      return { kind: "bool" };
    case 7: {
      const [scale, bits] = [detail(1, 4), detail(2, 4, 128)];
      return (bits === 128 || bits === 256) && Math.abs(scale) < 1000
        ? { kind: "decimal", bits, scale }
        : `decimal${bits}`;
    }
    case 8:
      return { kind: "date", bits: detail(0, 2, 1) === 0 ? 32 : 64 };
    case 10:
      return { kind: "timestamp", unit: item(UNITS, detail(0, 2)), zoned: (details?.text(1) ?? "") !== "" };
    case 12:
    case 16:
    case 21: {
      const child = item(field.tables(FIELD.children), 0);
      const of = [12, 16, 21].includes(child.int(FIELD.typeCode, 1)) ? "list" : fieldType(child);
      return typeof of === "string" ? `list of ${of}` : { kind: "list", of };
    }
    default:
      return UNREAD.get(code) ?? `type ${code}`;
  }
}
