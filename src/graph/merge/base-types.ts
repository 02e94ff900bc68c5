/** The types of a virtual base, as far as a review shows them: their names, and their properties' names and types. */
import { item } from "../../../feed/item.js";
import type { StoredType } from "../schema/catalog.js";
import type { PropertyDefinition } from "../schema/definition.js";
import { type Identities, propertyIdentity } from "../schema/identities.js";
import { factsOf, nameFact } from "../schema/schema-facts.js";
import type { GraphCommit } from "../store/commit-log.js";
import { DISPUTED, type VirtualBase } from "./virtual-base.js";

export interface BaseType {
  readonly shape: StoredType;
  /** The identities of the shape's properties. */
  readonly properties: readonly string[];
}

/** Whatever `to` also has gets the identity that it has there, so that the feed pairs the two. */
export async function baseTypes(
  identities: Identities,
  base: VirtualBase,
  to: GraphCommit,
  target: GraphCommit,
): Promise<BaseType[]> {
  const [atBase, atTarget] = [await base.facts(identities), factsOf(target.catalog.stored, identities)];

  /** Those that the base has, each once. Where the bases disagree, or use one name twice, the target decides. */
  function named<T>(all: readonly (readonly [identity: string, T])[]): { name: string; identity: string; value: T }[] {
    const entries = [...new Map(all.map((entry) => [nameFact(entry[0], identities), entry]))];
    const uses = tally(entries.map(([fact]) => atBase.get(fact)));
    const isContested = (name: string): boolean => uses.get(name) !== 1;
    return entries.flatMap(([fact, [identity, value]]) => {
      const said = atBase.get(fact);
      const name = said === DISPUTED || (said !== undefined && isContested(said)) ? atTarget.get(fact) : said;
      return name === undefined ? [] : { name, identity, value };
    });
  }

  function baseType(name: string, model: StoredType): BaseType {
    const versions = base.commits.flatMap(({ catalog }) => identities.typeIn(catalog.stored, model.key) ?? []);
    const held = named(versions.flatMap(propertiesOf));
    const properties = held.map(({ identity }) => identity);
    const newer = identities.typeIn(to.catalog.stored, model.key);
    const ids = newer === undefined ? [] : identities.idsIn(newer, properties);
    const required = tally(
      versions
        .flatMap(propertiesOf)
        .flatMap(([identity, { nullable }]) => (nullable ? [] : identities.shared(identity))),
    );
    const names = new Map(held.map((one) => [identities.shared(one.identity), one.name]));
    const renamed = new Map(
      propertiesOf(model).map(([identity, was]) => [was.name, names.get(identities.shared(identity))]),
    );
    const { key, id } = newer ?? model;
    const shape: StoredType = {
      key,
      id,
      propertyIds: properties.map((identity, index) => ids[index] ?? identity),
      keyFields: model.keyFields?.map((field) => renamed.get(field) ?? field),
      definition: {
        ...model.definition,
        name,
        constraints: [],
        properties: held.map((one) => ({
          ...one.value,
          name: one.name,
          nullable: required.get(identities.shared(one.identity)) !== versions.length,
        })),
      },
    };
    return { shape, properties };
  }

  const all = base.commits.flatMap(({ catalog }) => catalog.stored.types);
  return ["node", "edge"]
    .flatMap((kind) => named(all.filter(({ definition }) => definition.kind === kind).map((type) => [type.key, type])))
    .map(({ name, value }) => baseType(name, value));
}

function propertiesOf({ key, propertyIds, definition }: StoredType): [identity: string, PropertyDefinition][] {
  return definition.properties.map((property, index) => [propertyIdentity(key, item(propertyIds, index)), property]);
}

function tally<T>(values: readonly T[]): Map<T, number> {
  const counts = new Map<T, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}
