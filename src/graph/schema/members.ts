/** A schema's types and properties in a form that compares with another branch's, where their identities differ. */
import { item } from "../../../feed/item.js";
import type { EntityKind } from "../../../feed/source.js";
import type { StoredSchema, StoredType } from "./catalog.js";
import type { Annotation, Constraint, PropertyDefinition } from "./definition.js";
import { type Identities, propertyIdentity } from "./identities.js";
import { fieldsOf, metadataOf, spellConstraint } from "./plan.js";
import { type Fact, propertyFacts, typeFacts } from "./schema-facts.js";
import { spellType } from "./spell-type.js";

/** A type or a property. */
export interface Member {
  readonly identity: string;
  readonly name: string;
  /** For messages. */
  readonly label: string;
  /** Its whole definition but for its name, as sorted pieces of text that a user can read. */
  clauses(): string[];
  /** Its identity, and for a type those of its properties in the order of their names. */
  parts(): string[];
  facts(): Fact[];
}

/** An edge's endpoints are given the names that they have in `naming`, so that renaming a node changes no edge. */
export function typeMembers(
  schema: StoredSchema,
  kind: EntityKind,
  identities: Identities,
  naming: StoredSchema,
): Member[] {
  const endpoint = (name: string): string => {
    const node = schema.types.find(({ definition }) => definition.kind === "node" && definition.name === name);
    return (node && identities.typeIn(naming, node.key))?.definition.name ?? `its own ${name}`;
  };
  const clauses = ({ definition, keyFields }: StoredType): string[] => [
    ...(definition.kind === "node"
      ? definition.implements.map((name) => `implements ${name}`)
      : [
          `${endpoint(definition.from)} -> ${endpoint(definition.to)}`,
          `@card(${definition.cardinality.min}..${definition.cardinality.max ?? ""})`,
        ]),
    // The order of a key's fields makes the ids, and a rename does not change it.
    ...(keyFields === undefined ? [] : [`@key(${keyFields.join(", ")})`]),
    ...definition.constraints.filter(({ rule }) => rule !== "key").map(constraintText),
    ...metadataOf(definition).map(annotationText),
    ...definition.properties.flatMap(propertyClauses),
  ];
  return schema.types
    .filter(({ definition }) => definition.kind === kind)
    .map((type) => ({
      identity: type.key,
      name: type.definition.name,
      label: `${kind} ${type.definition.name}`,
      clauses: () => sorted(clauses(type)),
      parts: () => [
        type.key,
        ...propertyMembers(type, identities)
          .sort((a, b) => (a.name < b.name ? -1 : 1))
          .map(({ identity }) => identity),
      ],
      facts: () => typeFacts(type, identities),
    }));
}

/** A constraint on several properties belongs to none of them. */
export function propertyMembers(type: StoredType, identities: Identities): Member[] {
  const { key, propertyIds, definition } = type;
  return definition.properties.map((property, index) => {
    const { name } = property;
    const identity = propertyIdentity(key, item(propertyIds, index));
    const isOwn = (constraint: Constraint): boolean => fieldsOf(constraint).every((field) => field === name);
    return {
      identity,
      name,
      label: `${definition.name}.${name}`,
      clauses: () =>
        sorted([...propertyClauses(property), ...definition.constraints.filter(isOwn).map(constraintText)]),
      parts: () => [identity],
      facts: () => propertyFacts(type, index, identities),
    };
  });
}

function propertyClauses(property: PropertyDefinition): string[] {
  const { name } = property;
  return [`${name}: ${spellType(property)}`, ...metadataOf(property).map((one) => `${annotationText(one)} on ${name}`)];
}

function constraintText(constraint: Constraint): string {
  return spellConstraint(constraint, (name) => name);
}

function annotationText({ name, value, options = [] }: Annotation): string {
  const values = value === undefined ? [] : [JSON.stringify(value)];
  return `@${name}(${[...values, ...options.map(([key, text]) => `${key}=${JSON.stringify(text)}`)].join(", ")})`;
}

function sorted(clauses: readonly string[]): string[] {
  return [...new Set(clauses)].sort();
}
