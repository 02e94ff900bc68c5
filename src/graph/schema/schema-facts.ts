/**
 * A schema as separate facts about identities, so that two branches' changes compare whatever they named things, and
 * however they wrote them. What cannot change under one identity, such as an edge's endpoints, is left out.
 */
import { item } from "../../../feed/item.js";
import type { StoredSchema, StoredType } from "./catalog.js";
import { type Identities, propertyIdentity } from "./identities.js";
import { metadataText, spellConstraint } from "./plan.js";

export type Facts = ReadonlyMap<string, string>;
export type Fact = readonly [about: string, value: string];

export function factsOf({ interfaces, types }: StoredSchema, identities: Identities): Facts {
  return new Map([
    ...interfaces.map(({ name }): Fact => [`interface ${name}`, ""]),
    ...types.flatMap((type) => typeFacts(type, identities)),
  ]);
}

/** A schema has this fact exactly when it has the type or the property. */
export function nameFact(identity: string, identities: Identities): string {
  return `${identities.shared(identity)} name`;
}

export function typeFacts(type: StoredType, identities: Identities): Fact[] {
  const { key, propertyIds, definition } = type;
  const about = identities.shared(key);
  const ids = new Map(
    definition.properties.map(({ name }, index) => [
      name,
      identities.shared(propertyIdentity(key, item(propertyIds, index))),
    ]),
  );
  return [
    [nameFact(key, identities), definition.name],
    [`${about} metadata`, metadataText(definition)],
    ...(definition.kind === "node" ? definition.implements : []).map((name): Fact => [`${about} is ${name}`, ""]),
    ...definition.constraints.map((constraint): Fact => [
      `${about} ${spellConstraint(constraint, (name) => ids.get(name) ?? name)}`,
      "",
    ]),
    ...propertyIds.flatMap((_, index) => propertyFacts(type, index, identities)),
  ];
}

export function propertyFacts(
  { key, propertyIds, definition }: StoredType,
  index: number,
  identities: Identities,
): Fact[] {
  const property = item(definition.properties, index);
  const about = identities.shared(propertyIdentity(key, item(propertyIds, index)));
  const traits = [
    ...(property.nullable ? [] : ["required"]),
    ...(property.type.form === "enum" ? property.type.members.map((word) => `has ${word}`) : []),
  ];
  return [
    [nameFact(about, identities), property.name],
    [`${about} metadata`, metadataText(property)],
    ...traits.map((trait): Fact => [`${about} ${trait}`, ""]),
  ];
}
