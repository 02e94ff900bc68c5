/** A schema as separate facts about identities, so that two branches' changes compare whatever they named things. */
import { item } from "../../../feed/item.js";
import type { StoredSchema } from "./catalog.js";
import { metadataText, spellConstraint } from "./plan.js";

/** Whether `whole` has everything that `part` changed since `base`. How either is written does not count. */
export function hasChangesOf(whole: StoredSchema, part: StoredSchema, base: StoredSchema): boolean {
  if (part === base || part === whole) return true;
  const [has, wants, had] = [factsOf(whole), factsOf(part), factsOf(base)];
  return [...wants.keys(), ...had.keys()].every((fact) => [had.get(fact), has.get(fact)].includes(wants.get(fact)));
}

/** What cannot change under one identity, such as an edge's endpoints, is left out. */
function factsOf({ interfaces, types }: StoredSchema): Map<string, string> {
  const facts = new Map(interfaces.map(({ name }) => [`interface ${name}`, ""]));
  for (const { key, propertyIds, definition } of types) {
    const ids = new Map(definition.properties.map(({ name }, index) => [name, item(propertyIds, index)]));
    facts.set(`${key} name`, definition.name).set(`${key} metadata`, metadataText(definition));
    if (definition.kind === "node") for (const name of definition.implements) facts.set(`${key} is ${name}`, "");
    for (const constraint of definition.constraints)
      facts.set(`${key} ${spellConstraint(constraint, (name) => ids.get(name) ?? name)}`, "");
    for (const [index, property] of definition.properties.entries()) {
      const about = `${key}.${item(propertyIds, index)}`;
      facts.set(`${about} name`, property.name).set(`${about} metadata`, metadataText(property));
      if (!property.nullable) facts.set(`${about} required`, "");
      if (property.type.form === "enum")
        for (const word of property.type.members) facts.set(`${about} has ${word}`, "");
    }
  }
  return facts;
}
