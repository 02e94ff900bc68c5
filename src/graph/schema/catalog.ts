/** A schema with identities: what stored data and the feed know types and properties by. */
import { hash } from "node:crypto";
import { item } from "../../../feed/item.js";
import { memo } from "../../../feed/memo.js";
import type { EntityKind, EntityType } from "../../../feed/source.js";
import { STRING, type ValueType } from "../../../feed/values/value-type.js";
import { isNamed } from "../../../feed/view/property-names.js";
import type {
  InterfaceDefinition,
  PropertyDefinition,
  PropertyType,
  Scalar,
  SchemaDefinition,
  TypeDefinition,
} from "./definition.js";

/** The parsed form is stored too, so that a graph opens whatever later parsers make of its text. */
export interface StoredSchema {
  readonly source: string;
  readonly interfaces: readonly InterfaceDefinition[];
  readonly types: readonly StoredType[];
}

export interface StoredType {
  /** Short, for use inside the store. */
  readonly key: string;
  /** The `type.id` of the feed. */
  readonly id: string;
  /** One for each of the definition's properties. */
  readonly propertyIds: readonly string[];
  readonly keyFields?: readonly string[] | undefined;
  readonly definition: TypeDefinition;
  /**
   * Groups of identities that were added on different branches, and that a merge found to be one type or one property.
   * A type's identity is its key, and a property's is that key, a dot and its id.
   */
  readonly twins?: readonly (readonly string[])[] | undefined;
}

/** A column of a type's rows: a property, or an edge's endpoint. */
export interface Field {
  /** Its place among a row's columns. */
  readonly index: number;
  /** A property's name, or "@src" or "@dst". */
  readonly name: string;
  /** Its name in stored data, made from its identity so that a rename rewrites nothing. */
  readonly column: string;
  readonly type: ValueType;
  readonly definition: PropertyDefinition;
}

/** A `@unique` tuple. Its text is stored in a column of its own, so every look-up is of one string column. */
export interface UniqueKey {
  readonly column: string;
  readonly fields: readonly Field[];
}

export interface Endpoint {
  readonly field: Field;
  readonly label: "from" | "to";
  readonly nodeType: string;
}

export interface GraphType extends EntityType {
  readonly key: string;
  readonly definition: TypeDefinition;
  readonly fields: readonly Field[];
  /** In the order of the id's parts. */
  readonly keyFields: readonly Field[] | undefined;
  readonly uniqueKeys: readonly UniqueKey[];
  readonly endpoints: readonly Endpoint[];
}

const SCALARS: Record<Scalar, ValueType> = {
  String: STRING,
  Bool: { kind: "bool" },
  I32: { kind: "int", bits: 32, signed: true },
  I64: { kind: "int", bits: 64, signed: true },
  U32: { kind: "int", bits: 32, signed: false },
  U64: { kind: "int", bits: 64, signed: false },
  F32: { kind: "float", bits: 32 },
  F64: { kind: "float", bits: 64 },
  Date: { kind: "date", bits: 32 },
  DateTime: { kind: "timestamp", unit: "ms", zoned: false },
  Blob: { kind: "binary" },
};

const ENDPOINT_NAMES = ["@src", "@dst"];

export const fieldsByName = memo(
  ({ fields }: GraphType): ReadonlyMap<string, Field> => new Map(fields.map((field) => [field.name, field])),
);

/** Gives a new graph's types and properties their identities. */
export function identify(graphId: string, source: string, { interfaces, types }: SchemaDefinition): StoredSchema {
  return {
    source,
    interfaces,
    types: types.map((definition, index) => identifyType(graphId, String(index + 1), definition)),
  };
}

/** A new type's properties are numbered in name order. */
export function identifyType(graphId: string, key: string, definition: TypeDefinition): StoredType {
  const names = definition.properties.map(({ name }) => name).sort();
  const numbers = new Map(names.map((name, index) => [name, index + 1]));
  const written = new Set(
    definition.constraints.flatMap((constraint) => (constraint.rule === "key" ? constraint.fields : [])),
  );
  const keyFields = [...ENDPOINT_NAMES, ...names].filter((name) => written.has(name));
  return {
    key,
    id: hash("sha256", `${graphId}\x1f${key}`, "base64url"),
    propertyIds: definition.properties.map(({ name }) => String(numbers.get(name))),
    ...(keyFields.length > 0 && { keyFields }),
    definition,
  };
}

/** What a later version of a type asks that rows of an earlier one may break. */
export function tightened(was: GraphType, now: GraphType): { required: Field[]; uniqueKeys: UniqueKey[] } {
  const fieldsBefore = new Map(was.fields.map((field) => [field.column, field]));
  const keysBefore = new Set(was.uniqueKeys.map(({ column }) => column));
  const earlier = ({ column }: Field): Field | undefined => fieldsBefore.get(column);
  return {
    required: now.fields.filter((field) => !field.definition.nullable && earlier(field)?.definition.nullable !== false),
    uniqueKeys: now.uniqueKeys.filter(({ column, fields }) => fields.every(earlier) && !keysBefore.has(column)),
  };
}

export class Catalog {
  readonly source: string;
  readonly types: readonly GraphType[];
  private readonly byKey: ReadonlyMap<string, GraphType>;

  constructor(
    readonly id: string,
    readonly stored: StoredSchema,
  ) {
    this.source = stored.source;
    this.types = stored.types.map(graphType);
    this.byKey = new Map(this.types.map((type) => [type.key, type]));
  }

  type(key: string): GraphType {
    const type = this.byKey.get(key);
    if (type === undefined) throw new RangeError(`schema ${this.id} has no type ${key}`);
    return type;
  }

  named(kind: EntityKind, name: string): GraphType | undefined {
    return this.types.find((type) => type.kind === kind && isNamed(type, name));
  }

  nodeAt(endpoint: Endpoint): GraphType {
    const type = this.named("node", endpoint.nodeType);
    if (type === undefined) throw new RangeError(`schema ${this.id} has no node type ${endpoint.nodeType}`);
    return type;
  }
}

export function columnOf(propertyId: string): string {
  return `p${propertyId}`;
}

export function graphType({ key, id, propertyIds, keyFields, definition }: StoredType): GraphType {
  const fields = definition.properties.map((property, index) =>
    field(index, columnOf(item(propertyIds, index)), property),
  );
  const properties = fields.map(({ index, name, type }) => ({
    id: item(propertyIds, index),
    name,
    type,
    required: !item(definition.properties, index).nullable,
  }));
  const endpoints: Endpoint[] = [];
  if (definition.kind === "edge") {
    for (const [label, column] of [
      ["from", "src"],
      ["to", "dst"],
    ] as const) {
      const end = field(fields.length, column, {
        name: `@${column}`,
        type: { form: "scalar", scalar: "String" },
        nullable: false,
        annotations: [],
      });
      fields.push(end);
      endpoints.push({ field: end, label, nodeType: definition[label] });
    }
  }

  const byName = new Map(fields.map((member) => [member.name, member]));
  const named = (names: readonly string[]): Field[] => names.flatMap((name) => byName.get(name) ?? []);
  const uniqueKeys = new Map<string, UniqueKey>();
  for (const constraint of definition.constraints) {
    if (constraint.rule !== "unique") continue;
    // A tuple that holds the whole key is unique already.
    const held = new Set(constraint.fields);
    if (keyFields?.every((name) => held.has(name)) === true) continue;
    const members = named(constraint.fields).sort((a, b) => (a.column < b.column ? -1 : 1));
    const column = `u_${members.map((member) => member.column).join("_")}`;
    uniqueKeys.set(column, { column, fields: members });
  }

  return {
    key,
    id,
    kind: definition.kind,
    name: definition.name,
    properties,
    // Any other key would change its name in a rename, and with it the bytes that Kafka partitions by.
    ...(keyFields?.join() === "id" && { keyNames: keyFields }),
    idParts: keyFields,
    endpointTypes: endpoints.map(({ nodeType }) => nodeType),
    definition,
    fields,
    keyFields: keyFields && named(keyFields),
    uniqueKeys: [...uniqueKeys.values()],
    endpoints,
  };
}

function field(index: number, column: string, definition: PropertyDefinition): Field {
  return { index, name: definition.name, column, type: valueType(definition.type), definition };
}

export function valueType(type: PropertyType): ValueType {
  switch (type.form) {
    case "scalar":
      return SCALARS[type.scalar];
    case "list":
      return { kind: "list", of: SCALARS[type.scalar] };
    case "enum":
      return STRING;
    case "vector":
      return { kind: "list", of: SCALARS.F32, size: type.size };
  }
}
