/** The filters that Lance is given. Names and values are anyone's, and are quoted only here. */
import { cellJson } from "../../feed/values/cell-json.js";
import { bigintAt, type Column, startOf, textAt } from "../../feed/values/column.js";
import type { Address } from "./stored-rows.js";

export function quotedName(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

/** `path` is a column's name, then those of the fields nested in it. */
export function holdsLiteral(path: readonly string[], literals: readonly string[]): string {
  return `${path.map(quotedName).join(".")} IN (${literals.join(",")})`;
}

/** The same test in a form that Lance answers from the data, since its Node API cannot turn scalar indexes off. */
export function withoutIndex(test: string): string {
  return `CAST(${test} AS INT) = 1`;
}

export function holdsText(column: string, texts: readonly string[]): string {
  return holdsLiteral([column], texts.map(textLiteral));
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
