import { item } from "../item.js";
import { bigintAt, type Column, isNull, numberAt, startOf, textAt } from "./column.js";
import { floatJson, shortestFloat32 } from "./float-text.js";
import { dateText, timestampText } from "./time-text.js";

/** A cell as exact JSON text. */
export function cellJson(column: Column, at: number): string {
  if (isNull(column, at)) return "null";
  switch (column.type.kind) {
    case "bool":
      return column.data[at] === 0 ? "false" : "true";
    case "int":
      return String(column.width === 8 ? bigintAt(column, at) : numberAt(column, at));
    case "float":
      return floatJson(column.width === 4 ? shortestFloat32(numberAt(column, at)) : numberAt(column, at));
    case "string":
      return JSON.stringify(textAt(column, at));
    case "binary":
      return `"base64:${column.data.toString("base64", startOf(column, at), startOf(column, at + 1))}"`;
    case "date":
      return `"${dateText(numberAt(column, at))}"`;
    case "timestamp":
      return `"${timestampText(bigintAt(column, at))}"`;
    case "list": {
      const items = item(column.children, 0);
      const parts: string[] = [];
      for (let index = startOf(column, at); index < startOf(column, at + 1); index++)
        parts.push(cellJson(items, index));
      return `[${parts.join(",")}]`;
    }
  }
}
