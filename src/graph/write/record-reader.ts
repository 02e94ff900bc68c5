import { listed, quote } from "../../../feed/errors.js";
import { memo } from "../../../feed/memo.js";
import type { EntityKind } from "../../../feed/source.js";
import { didYouMean } from "../../../feed/suggest.js";
import type { Json, JsonObject } from "../../../feed/values/json-reader.js";
import type { Value } from "../../../feed/values/value-type.js";
import type { Catalog, Field, GraphType } from "../schema/catalog.js";
import { tupleText } from "../schema/entity-id.js";
import { newId } from "../store/new-id.js";
import { inputError } from "./input-error.js";
import { type JsonRecord, NOT_JSONL } from "./json-records.js";
import { BadValue, describe, valueReader, type ValueReader } from "./value-input.js";
import { type ValueRule, valueRules } from "./value-rules.js";

export const MAX_ID_BYTES = 64 << 10;

const ENVELOPES: Record<EntityKind, readonly string[]> = {
  node: ["type", "id", "op", "data"],
  edge: ["edge", "id", "op", "from", "to", "data"],
};

export interface InputRecord {
  readonly type: GraphType;
  readonly id: string;
  readonly deletes: boolean;
  /** One for each of the type's fields; undefined where the record does not name it. */
  readonly values: readonly (Value | undefined)[];
}

export interface ReadOptions {
  /** Records may leave out required fields, because stored rows will supply them. */
  readonly partial: boolean;
  /** Unknown keys are passed over. */
  readonly lenient: boolean;
  /** Records are read out of their turn. One that needs a new id is refused, since new ids rise with the lines. */
  readonly outOfTurn?: boolean;
}

export interface PropertyReader {
  readonly field: Field;
  readonly read: ValueReader;
  readonly rules: readonly ValueRule[];
}

/** By the property's name. */
export const readersOf = memo(
  (type: GraphType): ReadonlyMap<string, PropertyReader> =>
    new Map(
      type.fields
        .slice(0, type.properties.length)
        .map((field) => [
          field.name,
          { field, read: valueReader(field.definition.type), rules: valueRules(type, field) },
        ]),
    ),
);

/** Checks everything about a record that needs no other record. */
export class RecordReader {
  private readonly types: Record<EntityKind, Map<string, GraphType>> = { node: new Map(), edge: new Map() };

  constructor(
    private readonly catalog: Catalog,
    private readonly options: ReadOptions,
  ) {}

  read({ line, json }: JsonRecord): InputRecord {
    if (!(json instanceof Map))
      throw inputError(
        line,
        `expected a record, which is one JSON object, found ${describe(json)}${Array.isArray(json) ? NOT_JSONL : ""}`,
      );
    const type = this.typeOf(line, json);
    for (const key of json.keys()) {
      if (this.options.lenient || ENVELOPES[type.kind].includes(key)) continue;
      throw inputError(
        line,
        `unknown key ${quote(key)}; a record has ${ENVELOPES[type.kind].join(", ")}, and properties go in data${didYouMean(key, ENVELOPES[type.kind])}`,
        type,
      );
    }
    const op = json.get("op");
    if (op !== undefined && op !== "delete")
      throw inputError(line, `op can only be "delete", found ${describe(op)}`, type);
    const data = json.get("data") ?? new Map<string, Json>();
    if (!(data instanceof Map)) throw inputError(line, `data must be an object, found ${describe(data)}`, type);

    const deletes = op === "delete";
    const values = this.values(line, type, json, data, deletes);
    if (!deletes && !this.options.partial) requireFields(line, type, (field) => values[field.index] !== undefined);
    return { type, id: this.id(line, type, json, data, values, deletes), deletes, values };
  }

  private typeOf(line: number, record: JsonObject): GraphType {
    if (record.has("type") === record.has("edge"))
      throw inputError(line, 'a record has exactly one of the keys "type" and "edge"');
    const [kind, key] = record.has("type") ? (["node", "type"] as const) : (["edge", "edge"] as const);
    const name = record.get(key) ?? null;
    if (typeof name !== "string") throw inputError(line, `${key} must be a type's name, found ${describe(name)}`);
    const type = this.types[kind].get(name) ?? this.catalog.named(kind, name);
    if (type === undefined) {
      const known = this.catalog.types.filter((other) => other.kind === kind).map((other) => other.name);
      throw inputError(
        line,
        `there is no ${kind} type ${quote(name)}; the schema has ${listed(known)}${didYouMean(name, known)}`,
      );
    }
    this.types[kind].set(name, type);
    return type;
  }

  private values(
    line: number,
    type: GraphType,
    record: JsonObject,
    data: JsonObject,
    deletes: boolean,
  ): (Value | undefined)[] {
    const readers = readersOf(type);
    const values = new Array<Value | undefined>(type.fields.length).fill(undefined);
    for (const [name, json] of data) {
      const reader = readers.get(name);
      if (reader !== undefined) {
        values[reader.field.index] = readProperty(line, type, reader, json, deletes);
      } else if (name !== "id" && !this.options.lenient) {
        const cause = `unknown property ${quote(name)}; it has ${listed([...readers.keys()])}${didYouMean(name, readers.keys())}`;
        throw inputError(line, cause, type);
      }
    }
    for (const { field, label } of type.endpoints) values[field.index] = readId(line, type, label, record.get(label));
    return values;
  }

  private id(
    line: number,
    type: GraphType,
    record: JsonObject,
    data: JsonObject,
    values: readonly (Value | undefined)[],
    deletes: boolean,
  ): string {
    const outer = readId(line, type, "id", record.get("id"));
    const inner = readersOf(type).has("id") ? undefined : readId(line, type, "id", data.get("id"));
    if (outer !== undefined && inner !== undefined)
      throw inputError(line, "give the id at the top or in data, not both", type);
    const given = outer ?? inner;
    const derived = type.keyFields && tupleText(type.keyFields, (field) => values[field.index]);
    if (given !== undefined && derived !== undefined) requireSameId(line, type, given, derived);

    const mayBeNew = !deletes && type.keyFields === undefined && this.options.outOfTurn !== true;
    const id = derived ?? given ?? (mayBeNew ? newId() : undefined);
    if (id === undefined) {
      const key = type.keyFields?.map(fieldLabel).join(", ");
      throw inputError(line, `this record needs an id${key === undefined ? "" : `, or its key (${key})`}`, type);
    }
    if (id.length > MAX_ID_BYTES / 3 && Buffer.byteLength(id) > MAX_ID_BYTES) {
      throw inputError(line, `an id is at most ${MAX_ID_BYTES} bytes, and this one has ${Buffer.byteLength(id)}`, type);
    }
    return id;
  }
}

/** A field's name as a record spells it. */
export function fieldLabel(field: Field): string {
  if (field.name === "@src") return "from";
  return field.name === "@dst" ? "to" : field.name;
}

export function requireFields(line: number, type: GraphType, present: (field: Field) => boolean): void {
  const missing = type.fields.find((field) => !field.definition.nullable && !present(field));
  if (missing !== undefined)
    throw inputError(line, "this is required, and the record does not have it", type, fieldLabel(missing));
}

export function requireSameId(line: number, type: GraphType, given: string, derived: string): void {
  if (given !== derived)
    throw inputError(line, `the id is ${quote(given)}, but the key gives ${quote(derived)}`, type, "id", {
      reason: "id_differs_from_key",
    });
}

function readId(line: number, type: GraphType, key: string, json: Json = null): string | undefined {
  if (json === null || typeof json === "string") return json ?? undefined;
  throw inputError(line, `an id is a string, found ${describe(json)}`, type, key);
}

export function readProperty(
  line: number,
  type: GraphType,
  { field, read, rules }: PropertyReader,
  json: Json,
  deletes: boolean,
): Value {
  try {
    if (json === null && !field.definition.nullable && !deletes)
      throw new BadValue("this is required, and cannot be null");
    const value = json === null ? null : read(json);
    for (const rule of deletes ? [] : rules) {
      const breach = rule(value);
      if (breach !== undefined) throw new BadValue(breach);
    }
    return value;
  } catch (error) {
    throw error instanceof BadValue ? inputError(line, error.message, type, field.name) : error;
  }
}
