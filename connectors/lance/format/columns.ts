/** A manifest's schema: `lance.file.Field` messages, flat, each naming its parent. */
import type { ArrowForm } from "../../../feed/arrow/field.js";
import { expect } from "../../../feed/malformed.js";
import type { TimeUnit, ValueType } from "../../../feed/values/value-type.js";
import type { Message } from "./message.js";
import type { Parent } from "./pages/page.js";

export const FIELD = {
  name: 2,
  id: 3,
  parent: 4,
  logicalType: 5,
  nullable: 6,
  metadata: 10,
  primaryKey: 12,
  keyPosition: 13,
};
export const KEY_MARK = "lance-schema:unenforced-primary-key";
/** The keys that a mirror writes into its tables' metadata. One changes with each delivery, which is no change of the schema. */
export const MIRROR_MARKS = "graphfeed.mirror.";
/** Lance cannot quote a backtick, and old writers allowed the names that it now keeps for its own columns. */
export const UNSELECTABLE = /[`.]|^_row(id|addr|offset|_created_at_version|_last_updated_at_version)$/;
const TOP_LEVEL = -1;
const MAX_DEPTH = 64;

export interface LanceColumn {
  readonly id: number;
  readonly name: string;
  /** What a query calls it. That is another name where Lance cannot select its own. */
  readonly queryName: string;
  /** Lance reads it only through a stand-in manifest, because of its name or of a key that only old writers allowed. */
  readonly needsStandIn: boolean;
  /** Undefined for a type that is not known here. */
  readonly type: ValueType | undefined;
  readonly form: ArrowForm;
  /** All of its field's metadata, with the marks that a mirror leaves there. */
  readonly metadata: ReadonlyMap<string, string>;
  /** The fields that hold its values, in order. Undefined when an extension, a blob or an unknown type has a say in any. */
  readonly leaves: readonly Leaf[] | undefined;
  readonly required: boolean;
  /** Its own id, and those of the fields nested in it. */
  readonly fieldIds: readonly number[];
  /** A scan gives only the place of such a value. */
  readonly blob: "in-file" | "managed" | undefined;
  /** Whether a filter sees the values that a read gives. For JSON it sees a binary form, and for a blob its place. */
  readonly filterable: boolean;
  /** Itself and the fields nested in it, as far as they are part of the declared primary key. */
  readonly declaredKey: readonly DeclaredMember[];
}

/** A field that has no fields of its own. A vector is one. */
export interface Leaf {
  readonly id: number;
  readonly type: ValueType;
  /** Lance's name for the type. */
  readonly logicalType: string;
  /** What it lies in, from the column itself inwards. */
  readonly parents: readonly Parent[];
}

export interface DeclaredMember {
  /** The column's name, then those of the fields that lead to the member. */
  readonly path: readonly string[];
  /** Its place in the key's order. Undefined when the declaration is not understood. */
  readonly rank: number | undefined;
}

interface Field {
  readonly id: number;
  readonly name: string;
  readonly message: Message;
  readonly metadata: ReadonlyMap<string, string>;
  readonly children: Field[];
}

export function readColumns(messages: readonly Message[]): LanceColumn[] {
  const top: Field[] = [];
  const known = new Map<number, { field: Field; depth: number }>();
  for (const message of messages) {
    const entries = message
      .messages(FIELD.metadata)
      .map((entry) => [entry.text(1), entry.bytes(2).toString()] as const);
    const field = {
      id: message.number(FIELD.id),
      name: message.text(FIELD.name),
      message,
      metadata: new Map(entries),
      children: [],
    };
    const parentId = message.number(FIELD.parent);
    const parent = known.get(parentId);
    const depth = (parent?.depth ?? 0) + 1;
    expect(
      !known.has(field.id) && (parent !== undefined || parentId === TOP_LEVEL) && depth < MAX_DEPTH,
      "the schema is no tree",
    );
    (parent?.field.children ?? top).push(field);
    known.set(field.id, { field, depth });
  }
  expect(new Set(top.map(({ name }) => name)).size === top.length, "two columns have one name");
  return top.map((field) => ({
    id: field.id,
    name: field.name,
    queryName: UNSELECTABLE.test(field.name) ? `graphfeed_field_${field.id}` : field.name,
    needsStandIn: UNSELECTABLE.test(field.name) || hasRefusedKey(field),
    type: blobOf(field) === undefined ? typeOf(field, field.message.text(FIELD.logicalType)) : { kind: "binary" },
    form: formOf(field),
    metadata: field.metadata,
    leaves: leavesOf(field, []),
    required: field.message.number(FIELD.nullable) === 0,
    fieldIds: idsIn(field),
    blob: blobOf(field),
    filterable: isFilterable(field),
    declaredKey: declaredIn(field, []),
  }));
}

function idsIn({ id, children }: Field): number[] {
  return [id, ...children.flatMap(idsIn)];
}

function leavesOf(field: Field, parents: readonly Parent[]): Leaf[] | undefined {
  const { id, message, metadata, children } = field;
  if (metadata.has("ARROW:extension:name") || blobOf(field) !== undefined) return undefined;
  const logicalType = message.text(FIELD.logicalType);
  if (children.length === 0) {
    const type = typeOf(field, logicalType);
    return type && [{ id, type, logicalType, parents }];
  }
  const isList = /^((large_)?list(\.struct)?|map)$/.test(logicalType);
  if (!isList && logicalType !== "struct") return undefined;
  const leaves = children.map((child) => leavesOf(child, [...parents, isList ? "list" : "struct"]));
  return leaves.every((some) => some !== undefined) ? leaves.flat() : undefined;
}

function isFilterable(field: Field): boolean {
  const isJson = field.message.text(FIELD.logicalType) === "json";
  return !isJson && blobOf(field) === undefined && field.children.every(isFilterable);
}

function blobOf({ metadata }: Field): LanceColumn["blob"] {
  if (metadata.get("ARROW:extension:name") === "lance.blob.v2") return "managed";
  return metadata.has("lance-encoding:blob") ? "in-file" : undefined;
}

function declaredIn(field: Field, parents: readonly string[]): DeclaredMember[] {
  const path = [...parents, field.name];
  return [...declarationOf(field, path), ...field.children.flatMap((child) => declaredIn(child, path))];
}

/** Lance wants a member to have no fields of its own, to lie in no list or map, and never to be null. */
function hasRefusedKey(field: Field): boolean {
  const { message, children } = field;
  if (declaredIn(field, []).length === 0) return false;
  if (message.number(FIELD.nullable) !== 0) return true;
  const isMember = declarationOf(field, []).length > 0;
  return isMember ? children.length > 0 : message.text(FIELD.logicalType) !== "struct" || children.some(hasRefusedKey);
}

/** As in Lance, members with a position above zero come first, and the rest in the order of their ids. */
function declarationOf({ id, message, metadata }: Field, path: readonly string[]): DeclaredMember[] {
  const [mark = "", stated] = [metadata.get(KEY_MARK), metadata.get(`${KEY_MARK}:position`)];
  const marked = /^(true|1|yes|y|on)$/i.test(mark);
  const understood = (marked || /^(false|0|no|n|off|)$/i.test(mark)) && /^\+?\d{1,9}$/.test(stated ?? "0");
  if (!understood) return [{ path, rank: undefined }];
  const position = message.number(FIELD.keyPosition) || Number(stated ?? 0);
  if (position > 0) return [{ path, rank: position }];
  return marked || stated !== undefined || message.number(FIELD.primaryKey) !== 0 ? [{ path, rank: 2 ** 32 + id }] : [];
}

const SIMPLE = new Map<string, ValueType>([
  ["null", { kind: "null" }],
  ["bool", { kind: "bool" }],
  ...([8, 16, 32, 64] as const).flatMap((bits): [string, ValueType][] => [
    [`int${bits}`, { kind: "int", bits, signed: true }],
    [`uint${bits}`, { kind: "int", bits, signed: false }],
  ]),
  ["halffloat", { kind: "float", bits: 16 }],
  ["lance.bfloat16", { kind: "float", bits: 16, brain: true }],
  ["float", { kind: "float", bits: 32 }],
  ["double", { kind: "float", bits: 64 }],
  ...["string", "large_string", "json"].map((name): [string, ValueType] => [name, { kind: "string" }]),
  ...["binary", "large_binary"].map((name): [string, ValueType] => [name, { kind: "binary" }]),
  ["date32:day", { kind: "date", bits: 32 }],
  ["date64:ms", { kind: "date", bits: 64 }],
]);

const UNITS: readonly TimeUnit[] = ["s", "ms", "us", "ns"];

function typeOf(field: Field, logical: string): ValueType | undefined {
  const simple = SIMPLE.get(logical);
  if (simple !== undefined) return simple;
  const [head, ...rest] = logical.split(":");
  const unit = UNITS.find((name) => name === rest[0]);
  const last = Number(rest.at(-1));
  switch (head) {
    case "fixed_size_binary":
      return SIMPLE.get(field.metadata.get("ARROW:extension:name") === "lance.bfloat16" ? "lance.bfloat16" : "binary");
    case "time32":
    case "time64":
      return unit && { kind: "time", unit };
    case "timestamp":
      return unit && { kind: "timestamp", unit, zoned: rest.length > 1 && rest[1] !== "-" };
    case "duration":
      return unit && { kind: "duration", unit };
    case "decimal":
      if (!Number.isInteger(last) || Math.abs(last) > 128 || !["128", "256"].includes(rest[0] ?? "")) return undefined;
      return { kind: "decimal", bits: rest[0] === "128" ? 128 : 256, scale: last };
    case "dict":
      return typeOf(field, rest.slice(0, -2).join(":"));
    case "fixed_size_list": {
      const of = field.children.length > 0 ? elementOf(field) : typeOf(field, rest.slice(0, -1).join(":"));
      return of && Number.isInteger(last) && last >= 0 ? { kind: "list", of, size: last } : undefined;
    }
    case "list":
    case "list.struct":
    case "large_list":
    case "large_list.struct": {
      const of = elementOf(field);
      return of && { kind: "list", of };
    }
    case "map": {
      const entry = elementOf(field);
      if (entry?.kind !== "struct") return undefined;
      return {
        kind: "list",
        of: { kind: "struct", fields: entry.fields.map(({ type }) => ({ name: "", type })), pair: true },
      };
    }
    case "struct": {
      const fields = field.children.flatMap((child) => {
        const type = childType(child);
        return type === undefined ? [] : { name: child.name, type };
      });
      return fields.length === field.children.length ? { kind: "struct", fields } : undefined;
    }
    default:
      return undefined;
  }
}

function elementOf({ children: [only, ...more] }: Field): ValueType | undefined {
  return only === undefined || more.length > 0 ? undefined : childType(only);
}

/** Lance's Node API has no way to the content of a nested blob. */
function childType(child: Field): ValueType | undefined {
  return blobOf(child) === undefined ? typeOf(child, child.message.text(FIELD.logicalType)) : undefined;
}

/** The column as Lance's own readers declare it in Arrow. */
function formOf(field: Field): ArrowForm {
  const { name, message } = field;
  const logical = message.text(FIELD.logicalType);
  const own = new Map([...field.metadata].filter(([key]) => !key.startsWith(MIRROR_MARKS)));
  if (logical === "json") own.set("ARROW:extension:name", "arrow.json").set("ARROW:extension:metadata", "");
  // Each version may store the keys in another order, which would pass for a change of the schema.
  const metadata = own.size > 0 && { metadata: [...own].sort(([a], [b]) => (a < b ? -1 : 1)) };
  const form = { name, nullable: message.number(FIELD.nullable) !== 0, ...metadata };
  if (blobOf(field) === "managed") return { ...form, managedBlob: true };
  if (blobOf(field) === "in-file") return { ...form, large: true };
  const children = field.children.length > 0 && { children: field.children.map(formOf) };
  return { ...form, ...detailsOf(logical), ...children };
}

function detailsOf(logical: string): Partial<ArrowForm> {
  const [head = "", ...rest] = logical.split(":");
  switch (head) {
    case "fixed_size_binary":
      return { bytes: Number(rest[0]) };
    case "timestamp":
      return { zone: rest.slice(1).join(":") };
    case "decimal":
      return { precision: Number(rest[1]) };
    case "fixed_size_list":
      return { children: [{ name: "item", nullable: true, ...detailsOf(rest.slice(0, -1).join(":")) }] };
    case "dict": {
      const index = SIMPLE.get(rest.at(-2) ?? "");
      const ordered = rest.at(-1) === "true";
      const dictionary = index?.kind === "int" && { dictionary: { bits: index.bits, signed: index.signed, ordered } };
      return { ...detailsOf(rest.slice(0, -2).join(":")), ...dictionary };
    }
    default:
      return head.startsWith("large_") ? { large: true } : {};
  }
}
