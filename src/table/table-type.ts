/** One version's columns as an entity type, and its rows' ids. */
import { hash } from "node:crypto";
import type { LanceColumn } from "../../connectors/lance/format/columns.js";
import { badRequest, type GraphfeedError, listed, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import { item } from "../../feed/item.js";
import type { EntityType } from "../../feed/source.js";
import { cellJson, shortestAt } from "../../feed/values/cell-json.js";
import { type Column, isNull, textAt } from "../../feed/values/column.js";
import { plainDecimal } from "../../feed/values/float-text.js";
import { nameText, NULL, typeText } from "../../feed/values/value-type.js";

export interface TableType extends EntityType {
  /** One for each property. */
  readonly columns: readonly LanceColumn[];
  /** The key that was asked for, or else the one that this version implies. */
  readonly keyNames: readonly string[];
  /** Undefined when this version lacks one of them. */
  readonly keyIndexes: readonly number[] | undefined;
}

export function tableType(
  name: string,
  columns: readonly LanceColumn[],
  chosenKey: readonly string[] | undefined,
): TableType {
  const declared = columns
    .filter(({ keyRank }) => keyRank !== undefined)
    .sort((a, b) => (a.keyRank ?? 0) - (b.keyRank ?? 0))
    .map((column) => column.name);
  const keyNames = chosenKey ?? (declared.length > 0 ? declared : ["id"]);
  const found = keyNames.map((keyName) => columns.findIndex((column) => column.name === keyName));
  const keyIndexes = found.includes(-1) ? undefined : found;
  const properties = columns.map(({ id, name, type = NULL, required }) => ({ id: String(id), name, type, required }));
  const key = keyIndexes
    ?.map((index) => item(properties, index))
    .map((p) => `${nameText(p.name)}: ${typeText(p.type)}`);
  const id = hash("sha256", `lance table\u001f${name}`, "base64url");
  return { id, kind: "node", name, properties, key: key?.join(", "), columns, keyNames, keyIndexes };
}

export function missingKey({ name, properties, keyNames }: TableType, commitId: string): GraphfeedError {
  const names = properties.map((property) => property.name);
  const absent = keyNames.find((keyName) => !names.includes(keyName)) ?? "";
  return badRequest(
    `table ${name} has no column ${quote(absent)} at ${commitId}${didYouMean(absent, names)}. ` +
      `Name the columns that identify a row with --key (key in a configuration); there is ${listed(names)}`,
  );
}

/** Undefined when a member of the key is null. */
export function entityId(columns: readonly Column[], keyIndexes: readonly number[], at: number): string | undefined {
  if (keyIndexes.length === 1) {
    const column = item(columns, item(keyIndexes, 0));
    return isNull(column, at) ? undefined : keyText(column, at);
  }
  const texts: string[] = [];
  for (const index of keyIndexes) {
    const column = item(columns, index);
    if (isNull(column, at)) return undefined;
    texts.push(keyText(column, at));
  }
  return JSON.stringify(texts);
}

function keyText(column: Column, at: number): string {
  if (column.type.kind === "string") return textAt(column, at);
  if (column.type.kind === "float" && Number.isInteger(shortestAt(column, at)))
    return plainDecimal(shortestAt(column, at));
  const json = cellJson(column, at);
  return json.startsWith('"') ? json.slice(1, -1) : json;
}
