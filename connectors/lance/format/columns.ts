/** A manifest's schema: `lance.file.Field` messages, flat, each naming its parent. */
import type { TimeUnit, ValueType } from "../../../feed/values/value-type.js";
import { expect } from "./malformed.js";
import type { Message } from "./message.js";

const FIELD = { name: 2, id: 3, parent: 4, logicalType: 5, nullable: 6, metadata: 10, primaryKey: 12, keyPosition: 13 };
const TOP_LEVEL = -1;
const MAX_DEPTH = 64;

export interface LanceColumn {
  readonly id: number;
  readonly name: string;
  /** Undefined for a type that is not known here. */
  readonly type: ValueType | undefined;
  /** Lance's name for the type. Undefined when nested fields, an extension or a blob have a say in the values. */
  readonly plainType: string | undefined;
  readonly required: boolean;
  /** Its own id, and those of the fields nested in it. */
  readonly fieldIds: readonly number[];
  /** A scan gives only the place of such a value. */
  readonly blob: "in-file" | "managed" | undefined;
  /** Its rank in the declared primary key, if it is part of one. */
  readonly keyRank: number | undefined;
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
    type: blobOf(field) === undefined ? typeOf(field, field.message.text(FIELD.logicalType)) : { kind: "binary" },
    plainType: isPlain(field) ? field.message.text(FIELD.logicalType) : undefined,
    required: field.message.number(FIELD.nullable) === 0,
    fieldIds: idsIn(field),
    blob: blobOf(field),
    keyRank: keyRankOf(field),
  }));
}

function idsIn({ id, children }: Field): number[] {
  return [id, ...children.flatMap(idsIn)];
}

function isPlain(field: Field): boolean {
  return field.children.length === 0 && !field.metadata.has("ARROW:extension:name") && blobOf(field) === undefined;
}

function blobOf({ metadata }: Field): LanceColumn["blob"] {
  if (metadata.get("ARROW:extension:name") === "lance.blob.v2") return "managed";
  return metadata.has("lance-encoding:blob") ? "in-file" : undefined;
}

/** Members with a stated position come first, and the rest in the order of their ids. */
function keyRankOf({ id, message, metadata }: Field): number | undefined {
  const marked = /^(true|1|yes)$/i.test(metadata.get("lance-schema:unenforced-primary-key") ?? "");
  const position =
    message.number(FIELD.keyPosition) || Number(metadata.get("lance-schema:unenforced-primary-key:position"));
  if (position > 0) return position;
  return marked || message.number(FIELD.primaryKey) !== 0 ? 2 ** 32 + id : undefined;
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
