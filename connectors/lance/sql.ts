/** The filters that Lance is given. Names and values are anyone's, and are quoted only here. */
import { cellJson } from "../../feed/values/cell-json.js";
import { bigintAt, type Column, startOf, textAt } from "../../feed/values/column.js";
import type { Address } from "./stored-rows.js";

export function quotedName(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

export function holdsLiteral(column: string, literals: readonly string[]): string {
  return `${quotedName(column)} IN (${literals.join(",")})`;
}

export function holdsText(column: string, texts: readonly string[]): string {
  return holdsLiteral(column, texts.map(textLiteral));
}

export function atAddresses(addresses: readonly Address[]): string {
  return `_rowaddr IN (${addresses.map(({ fragment, offset }) => (BigInt(fragment) << 32n) + BigInt(offset)).join(",")})`;
}

/** Undefined for a value that has no exact one. */
export function literalOf(column: Column, at: number): string | undefined {
  switch (column.type.kind) {
    case "string":
      return textLiteral(textAt(column, at));
    case "binary":
      return `X'${column.data.toString("hex", startOf(column, at), startOf(column, at + 1))}'`;
    case "int": {
      // Lance reads a larger literal as a float.
      const value = column.width === 8 ? bigintAt(column, at) : 0n;
      return value < 2n ** 63n && value > -(2n ** 63n) ? cellJson(column, at) : undefined;
    }
    default:
      return undefined;
  }
}

function textLiteral(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}
