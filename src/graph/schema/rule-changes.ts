/** The differences between schemas that the feed's schema steps leave out, since no consumer's rows depend on them. */
import { item } from "../../../feed/item.js";
import type { RuleChange } from "../../../feed/source.js";
import type { StoredSchema, StoredType } from "./catalog.js";
import type { Annotation, InterfaceDefinition, TypeDefinition } from "./definition.js";
import { Identities, identitiesOf, propertyIdentity } from "./identities.js";
import { fieldsOf, metadataOf, spellConstraint } from "./plan.js";
import { spellType } from "./spell-type.js";

interface Rule {
  /** The same in every schema that has the rule, whatever was renamed. */
  readonly key: string;
  /** The identities of the type and the properties that it is about. */
  readonly subjects: readonly string[];
  readonly shown: Omit<RuleChange, "change">;
}

/**
 * With several earlier schemas, as for a review with several merge bases, a rule is added if none of them has it, and
 * removed if all of them do. A rule that goes with its type or its property is not listed. Names are the later ones.
 */
export function ruleChangesBetween(earlier: readonly StoredSchema[], later: StoredSchema): RuleChange[] {
  const identities = new Identities([later, ...earlier]);
  const isNew = ({ key }: StoredType): boolean => earlier.every((schema) => !identities.has(schema, key));
  const names = namesIn(later, identities);
  const rulesOf = ({ interfaces, types }: StoredSchema): Rule[] => [
    ...interfaces.flatMap(interfaceRules),
    ...types.flatMap((type) => typeRules(type, identities, names, isNew(type))),
  ];
  const keysOf = (rules: readonly Rule[]): Set<string> => new Set(rules.map(({ key }) => key));
  const [before, after] = [earlier.map(rulesOf), rulesOf(later)];
  const [keysBefore, keysAfter] = [before.map(keysOf), keysOf(after)];
  const removed = item(before, 0).filter(
    ({ key, subjects }) =>
      !keysAfter.has(key) &&
      keysBefore.every((keys) => keys.has(key)) &&
      subjects.every((subject) => identities.has(later, subject)),
  );
  const added = after.filter(({ key }) => keysBefore.every((keys) => !keys.has(key)));
  return [
    ...removed.map(({ shown }): RuleChange => ({ change: "removed", ...shown })),
    ...added.map(({ shown }): RuleChange => ({ change: "added", ...shown })),
  ];
}

/** The name of each type and property, by its shared identity. */
function namesIn({ types }: StoredSchema, identities: Identities): Map<string, string> {
  return new Map(
    types.flatMap((type) => {
      const named = [type.definition, ...type.definition.properties];
      return identitiesOf(type).map((identity, at) => [identities.shared(identity), item(named, at).name] as const);
    }),
  );
}

function interfaceRules({ name, properties }: InterfaceDefinition): Rule[] {
  const about = { type_kind: "interface", type_name: name } as const;
  const members = properties.map((one) => ({ ...about, property_name: one.name, rule: spellType(one) }));
  return [{ ...about, rule: "interface" }, ...members].map((shown) => ({
    key: JSON.stringify(shown),
    subjects: [],
    shown,
  }));
}

/** The step that adds a type gives only its name, so a new type's rules include its whole definition. */
function typeRules(
  { key, propertyIds, definition }: StoredType,
  identities: Identities,
  names: ReadonlyMap<string, string>,
  isNew: boolean,
): Rule[] {
  const self = identities.shared(key);
  const about = { type_kind: definition.kind, type_name: names.get(self) ?? definition.name };
  const ids = new Map(
    definition.properties.map(({ name }, at) => [
      name,
      identities.shared(propertyIdentity(key, item(propertyIds, at))),
    ]),
  );
  const laterName = (name: string): string => names.get(ids.get(name) ?? name) ?? name;
  const own = [
    ...(isNew ? endsOf(definition) : []),
    ...(definition.kind === "node" ? definition.implements.map((name) => `implements ${name}`) : []),
    ...metadataOf(definition).map(spellAnnotation),
  ].map((rule): Rule => ({ key: `${self} ${rule}`, subjects: [self], shown: { ...about, rule } }));

  const ofProperties = definition.properties.flatMap((property) => {
    const { name, type, nullable } = property;
    const subject = ids.get(name) ?? name;
    const members = type.form === "enum" ? type.members.map((member) => `enum member ${member}`) : [];
    const traits = isNew ? [spellType(property)] : [...(nullable ? [] : ["required"]), ...members];
    return [...traits, ...metadataOf(property).map(spellAnnotation)].map((rule): Rule => ({
      key: `${subject} ${rule}`,
      subjects: [subject],
      shown: { ...about, property_name: laterName(name), rule },
    }));
  });

  const constraints = definition.constraints.map((constraint): Rule => ({
    key: `${self} ${spellConstraint(constraint, (name) => ids.get(name) ?? name)}`,
    subjects: [self, ...fieldsOf(constraint).flatMap((name) => ids.get(name) ?? [])],
    shown: { ...about, rule: spellConstraint(constraint, laterName) },
  }));
  return [...own, ...ofProperties, ...constraints];
}

function endsOf(definition: TypeDefinition): string[] {
  if (definition.kind === "node") return [];
  const { min, max } = definition.cardinality;
  const bounds = min === 0 && max === undefined ? [] : [`@card(${min}..${max ?? ""})`];
  return [`${definition.from} -> ${definition.to}`, ...bounds];
}

function spellAnnotation({ name, value, options = [] }: Annotation): string {
  const given = [
    ...(value === undefined ? [] : [JSON.stringify(value)]),
    ...options.map(([option, text]) => `${option}=${JSON.stringify(text)}`),
  ];
  return given.length === 0 ? `@${name}` : `@${name}(${given.join(", ")})`;
}
