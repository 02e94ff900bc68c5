/** Which cells identify a row, and the id that they make. */
import type { LanceColumn } from "../../connectors/lance/format/columns.js";
import { item } from "../../feed/item.js";
import { keyText } from "../../feed/values/cell-json.js";
import { type Column, isNull } from "../../feed/values/column.js";
import { NULL, type ValueType } from "../../feed/values/value-type.js";
import { memberText, pathOf } from "./key-names.js";

/** A column, or a field nested in its structs. */
export interface KeyMember {
  readonly path: readonly string[];
  /** The column's position, then the position of each field on the way down. */
  readonly index: number;
  readonly steps: readonly number[];
  readonly type: ValueType;
}

/** Why a version has no key: `member` is not there, or its declaration cannot be followed. */
export interface KeyFault {
  readonly cause: "absent" | "declaration";
  readonly member: string;
}

/** The key that was chosen, or else the declared one, or else `id`. It is whole or a fault, never a part. */
export function keyOf(columns: readonly LanceColumn[], chosen: readonly string[] | undefined): KeyMember[] | KeyFault {
  const declared = columns.flatMap(({ declaredKey }) => declaredKey).sort((a, b) => (a.rank ?? 0) - (b.rank ?? 0));
  const members: KeyMember[] = [];
  if (chosen === undefined && declared.length > 0) {
    for (const { path, rank } of declared) {
      const member = rank === undefined ? undefined : memberAt(columns, path);
      if (member === undefined) return { cause: "declaration", member: memberText(path) };
      members.push(member);
    }
    return members;
  }
  for (const name of chosen ?? ["id"]) {
    const member = memberAt(columns, [name]) ?? memberAt(columns, pathOf(name));
    if (member === undefined) return { cause: "absent", member: name };
    members.push(member);
  }
  return members;
}

/** Everything that can be a member. A field inside a list or map cannot, since a row has any number of those. */
export function possibleMembers(columns: readonly LanceColumn[]): KeyMember[] {
  const within = (member: KeyMember): KeyMember[] => [member, ...fieldsOf(member).flatMap(within)];
  return columns.map(wholeColumn).flatMap(within);
}

function memberAt(columns: readonly LanceColumn[], [name, ...nested]: readonly string[]): KeyMember | undefined {
  const index = columns.findIndex((column) => column.name === name);
  let member = index < 0 ? undefined : wholeColumn(item(columns, index), index);
  for (const field of nested) member = member && fieldsOf(member).find(({ path }) => path.at(-1) === field);
  return member;
}

function wholeColumn({ name, type = NULL }: LanceColumn, index: number): KeyMember {
  return { path: [name], index, steps: [], type };
}

function fieldsOf({ path, index, steps, type }: KeyMember): KeyMember[] {
  if (type.kind !== "struct") return [];
  return type.fields.map((field, step) => ({
    path: [...path, field.name],
    index,
    steps: [...steps, step],
    type: field.type,
  }));
}

/** A column's own name, or the way to a nested field. Stored cursors depend on it. */
export function memberName({ path }: KeyMember): string {
  return path.length === 1 ? item(path, 0) : memberText(path);
}

/** The column that holds a member's value. Undefined when that, or a struct around it, is null in this row. */
export function memberColumn(columns: readonly Column[], { index, steps }: KeyMember, at: number): Column | undefined {
  let column = item(columns, index);
  for (const step of steps) {
    if (isNull(column, at)) return undefined;
    column = item(column.children, step);
  }
  return isNull(column, at) ? undefined : column;
}

/** Undefined when a member of the key is null. */
export function entityId(columns: readonly Column[], key: readonly KeyMember[], at: number): string | undefined {
  if (key.length === 1) {
    const column = memberColumn(columns, item(key, 0), at);
    return column && keyText(column, at);
  }
  const texts: string[] = [];
  for (const member of key) {
    const column = memberColumn(columns, member, at);
    if (column === undefined) return undefined;
    texts.push(keyText(column, at));
  }
  return JSON.stringify(texts);
}
