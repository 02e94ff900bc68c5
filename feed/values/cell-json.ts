import { item } from "../item.js";
import { bigintAt, type Column, isNull, numberAt, startOf, textAt } from "./column.js";
import { floatJson, plainDecimal, shortestFloat16, shortestFloat32 } from "./float-text.js";
import { clockText, dateText, timestampText } from "./time-text.js";

/** A cell as exact JSON text. */
export function cellJson(column: Column, at: number): string {
  if (isNull(column, at)) return "null";
  const { type } = column;
  switch (type.kind) {
    case "null":
      return "null";
    case "bool":
      return column.data[at] === 0 ? "false" : "true";
    case "int":
    case "duration":
      return String(column.width < 8 ? numberAt(column, at) : bigintAt(column, at));
    case "float":
      return floatJson(shortestAt(column, at));
    case "decimal":
      return `"${decimalText(unscaledAt(column, at), type.scale)}"`;
    case "string":
      return JSON.stringify(textAt(column, at));
    case "binary":
      return `"base64:${column.data.toString("base64", startOf(column, at), startOf(column, at + 1))}"`;
    case "date":
      if (type.bits === 32) return `"${dateText(numberAt(column, at))}"`;
      // Arrow asks for whole days, but nothing enforces it.
      return `"${timestampText(bigintAt(column, at), "ms").replace(/T00:00:00$/, "")}"`;
    case "time":
      return `"${clockText(column.width === 8 ? bigintAt(column, at) : BigInt(numberAt(column, at)), type.unit)}"`;
    case "timestamp":
      return `"${timestampText(bigintAt(column, at), type.unit)}${type.zoned ? "Z" : ""}"`;
    case "list": {
      const items = item(column.children, 0);
      const [start, end] = [startOf(column, at), startOf(column, at + 1)];
      const parts: string[] = [];
      for (let index = start; index < end; index++) parts.push(cellJson(items, index));
      return `[${parts.join(",")}]`;
    }
    case "struct": {
      const parts = column.children.map((child) => cellJson(child, at));
      if (type.pair) return `[${parts.join(",")}]`;
      return `{${type.fields.map(({ name }, index) => `${JSON.stringify(name)}:${item(parts, index)}`).join(",")}}`;
    }
  }
}

/** A member of a table's key, as it appears in an id. */
export function keyText(column: Column, at: number): string {
  if (column.type.kind === "string") return textAt(column, at);
  if (column.type.kind === "float" && Number.isInteger(shortestAt(column, at)))
    return plainDecimal(shortestAt(column, at));
  const json = cellJson(column, at);
  return json.startsWith('"') ? json.slice(1, -1) : json;
}

/** The double with the fewest digits that still stands for a float at its own width. */
export function shortestAt(column: Column, at: number): number {
  const { type, width, data } = column;
  if (width === 2) return shortestFloat16(data.readUInt16LE(at * 2), type.kind === "float" && type.brain === true);
  return width === 4 ? shortestFloat32(numberAt(column, at)) : numberAt(column, at);
}

/** A decimal's digits as one integer. */
export function unscaledAt({ data, width }: Column, at: number): bigint {
  let unscaled = data.readBigInt64LE((at + 1) * width - 8);
  for (let start = (at + 1) * width - 16; start >= at * width; start -= 8)
    unscaled = (unscaled << 64n) | data.readBigUInt64LE(start);
  return unscaled;
}

function decimalText(unscaled: bigint, scale: number): string {
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}
