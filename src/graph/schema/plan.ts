/** From the schema that a branch has to one that its owner wrote: the steps, and the identities that carry over. */
import { randomBytes } from "node:crypto";
import { didYouMean } from "../../../feed/suggest.js";
import { qualifiedName } from "../../../feed/wire.js";
import type { PlanStep } from "../../client/api.js";
import { identifyType, type StoredSchema, type StoredType } from "./catalog.js";
import type { Annotation, Constraint, PropertyDefinition, SchemaDefinition, TypeDefinition } from "./definition.js";
import { spellType } from "./spell-type.js";

export interface Plan {
  readonly steps: readonly PlanStep[];
  readonly schema: StoredSchema;
}

interface Named {
  readonly name: string;
  readonly annotations: readonly Annotation[];
}

/** `graphId` and `source` are the new schema's. A hard drop also rewrites the current rows without the property. */
export function planSchema(
  old: StoredSchema,
  graphId: string,
  source: string,
  wanted: SchemaDefinition,
  mode: "soft" | "hard",
): Plan {
  return new Planner(old, mode).plan(graphId, source, wanted);
}

/** Two branches that add a property each must not give them one column. */
export function newIdentity(): string {
  return randomBytes(8).toString("hex");
}

class Planner {
  private readonly steps: PlanStep[] = [];
  private refused = false;

  constructor(
    private readonly old: StoredSchema,
    private readonly mode: "soft" | "hard",
  ) {}

  plan(graphId: string, source: string, { interfaces, types }: SchemaDefinition): Plan {
    const { steps, mode } = this;
    const [had, has] = [this.old.interfaces.map(({ name }) => name), interfaces.map(({ name }) => name)];
    for (const name of without(has, had)) steps.push({ kind: "add_type", type_kind: "interface", name });
    for (const name of without(had, has)) steps.push({ kind: "drop_type", type_kind: "interface", name, mode });

    const olds = this.old.types.map(({ definition }) => definition);
    const ofKind = (all: readonly TypeDefinition[], kind: string): TypeDefinition[] =>
      all.filter((type) => type.kind === kind);
    const partners = new Map(
      ["node", "edge"].flatMap((kind) => [...this.pair(ofKind(olds, kind), ofKind(types, kind), `${kind}:`)]),
    );
    const nodeNames = new Map(
      [...partners].flatMap(([now, was]) => (now.kind === "node" ? [[was.name, now.name]] : [])),
    );
    const storedAs = new Map<TypeDefinition | undefined, StoredType>(
      this.old.types.map((old) => [old.definition, old]),
    );
    const stored = types.map((type) => {
      const was = storedAs.get(partners.get(type));
      if (was !== undefined) return this.changeType(was, type, nodeNames);
      steps.push({ kind: "add_type", type_kind: type.kind, name: type.name });
      return identifyType(graphId, newIdentity(), type);
    });
    const kept = new Set(partners.values());
    for (const { kind, name } of olds.filter((type) => !kept.has(type)))
      steps.push({ kind: "drop_type", type_kind: kind, name, mode });
    return { steps, schema: { source, interfaces, types: stored } };
  }

  /** For each new one that has a past, the old one. */
  private pair<T extends Named>(olds: readonly T[], news: readonly T[], prefix: string): Map<T, T> {
    const byName = new Map(olds.map((old) => [old.name, old]));
    const named = (name: string): T | undefined => byName.get(name);
    const partners = new Map<T, T>();
    const claimed = new Set<T>();
    for (const now of news) {
      const [from, same] = [renamedFrom(now), named(now.name)];
      // An annotation that is left from the change that it was written for says nothing new.
      if (from === undefined || (same !== undefined && (renamedFrom(same) === from || named(from) === undefined)))
        continue;
      const was = named(from);
      if (was === undefined)
        this.refuse(
          prefix + now.name,
          `@rename_from names ${from}, which does not exist${this.hint(from, byName.keys())}`,
        );
      else if (claimed.has(was)) this.refuse(prefix + now.name, `${from} cannot be renamed twice`);
      else partners.set(now, was);
      if (was !== undefined) claimed.add(was);
    }
    for (const now of news) {
      const same = named(now.name);
      if (!partners.has(now) && same !== undefined && !claimed.has(same)) partners.set(now, same);
    }
    return partners;
  }

  private changeType(stored: StoredType, now: TypeDefinition, nodeNames: ReadonlyMap<string, string>): StoredType {
    const { steps, mode } = this;
    const was = stored.definition;
    const entity = qualifiedName(now);
    const about = { type_kind: now.kind, type_name: now.name };
    if (was.name !== now.name) steps.push({ kind: "rename_type", type_kind: now.kind, from: was.name, to: now.name });
    const implemented = (type: TypeDefinition): string =>
      type.kind === "node" ? type.implements.toSorted().join() : "";
    if (!sameMetadata(was, now) || implemented(was) !== implemented(now))
      steps.push({ kind: "update_type_metadata", type_kind: now.kind, name: now.name, annotations: metadataOf(now) });
    if (was.kind === "edge" && now.kind === "edge") {
      if (nodeNames.get(was.from) !== now.from || nodeNames.get(was.to) !== now.to)
        this.refuse(entity, "an edge's endpoints cannot change");
      if (was.cardinality.min !== now.cardinality.min || was.cardinality.max !== now.cardinality.max)
        this.refuse(entity, "@card cannot change");
    }

    const partners = this.pair(was.properties, now.properties, `${entity}.`);
    const names = new Map([
      ["@src", "@src"],
      ["@dst", "@dst"],
      ...[...partners].map(([is, old]) => [old.name, is.name] as const),
    ]);
    const oldIds = new Map(was.properties.map((old, index) => [old, stored.propertyIds[index]]));
    const propertyIds = now.properties.map((property) => {
      const old = partners.get(property);
      if (old !== undefined) this.changeProperty(old, property, now);
      else if (property.nullable)
        steps.push({
          kind: "add_property",
          ...about,
          property_name: property.name,
          property_type: spellType(property),
        });
      else
        this.refuse(
          `${entity}.${property.name}`,
          "a new property must be nullable, since stored rows lack it",
          "OG-MF-103",
        );
      return (old && oldIds.get(old)) ?? newIdentity();
    });
    for (const { name } of was.properties.filter((property) => !names.has(property.name)))
      steps.push({ kind: "drop_property", ...about, property_name: name, mode });
    this.changeConstraints(was, now, names);
    return {
      ...stored,
      propertyIds,
      keyFields: stored.keyFields?.map((name) => names.get(name) ?? name),
      definition: now,
    };
  }

  private changeProperty(was: PropertyDefinition, now: PropertyDefinition, type: TypeDefinition): void {
    const { steps } = this;
    const entity = `${qualifiedName(type)}.${now.name}`;
    const owner = { type_kind: type.kind, type_name: type.name };
    const about = { ...owner, property_name: now.name };
    if (was.name !== now.name) steps.push({ kind: "rename_property", ...owner, from: was.name, to: now.name });
    if (!sameMetadata(was, now))
      steps.push({ kind: "update_property_metadata", ...about, annotations: metadataOf(now) });
    const [before, after] = [
      was.type.form === "enum" ? was.type.members : [],
      now.type.form === "enum" ? now.type.members : [],
    ];
    const extended = before.length > 0 && without(before, after).length === 0;
    const added_values = without(after, before);
    if (extended && added_values.length > 0) steps.push({ kind: "extend_enum", ...about, added_values });
    if (
      (!extended && spellType({ ...was, nullable: now.nullable }) !== spellType(now)) ||
      (now.nullable && !was.nullable)
    )
      this.refuse(
        entity,
        `its type cannot change from ${spellType(was)} to ${spellType(now)}; add a new property`,
        "OG-MF-106",
      );
    else if (was.nullable && !now.nullable)
      steps.push({ kind: "add_constraint", ...owner, constraint: `required(${now.name})` });
  }

  /** `names` gives the new name of each field that stays. */
  private changeConstraints(was: TypeDefinition, now: TypeDefinition, names: ReadonlyMap<string, string>): void {
    const entity = qualifiedName(now);
    // A constraint goes with any of its properties, unless it is the key.
    const staying = was.constraints.filter(
      (old) => old.rule === "key" || fieldsOf(old).every((name) => names.has(name)),
    );
    const had = new Set(staying.map((old) => spellConstraint(old, (name) => names.get(name) ?? `dropped ${name}`)));
    const has = new Map(now.constraints.map((constraint) => [spellConstraint(constraint, (name) => name), constraint]));
    for (const text of had) if (!has.has(text)) this.refuse(entity, `${text} cannot be removed or changed`);
    const stayingNames = new Set(names.values());
    for (const [constraint, added] of has) {
      if (had.has(constraint)) continue;
      const onNew = fieldsOf(added).some((name) => !stayingNames.has(name));
      const possible =
        added.rule === "index" || (added.rule !== "key" && onNew) || (added.rule === "unique" && now.kind === "node");
      if (possible) this.steps.push({ kind: "add_constraint", type_kind: now.kind, type_name: now.name, constraint });
      else this.refuse(entity, `${constraint} cannot be added to a type that exists`);
    }
  }

  /** Only for the first refusal: looking costs as much as there are names. */
  private hint(name: string, known: Iterable<string>): string {
    return this.refused ? "" : didYouMean(name, known);
  }

  private refuse(entity: string, reason: string, code?: string): void {
    this.refused = true;
    this.steps.push({ kind: "unsupported_change", entity, reason, ...(code !== undefined && { code }) });
  }
}

function without(all: readonly string[], others: readonly string[]): string[] {
  const excluded = new Set(others);
  return all.filter((one) => !excluded.has(one));
}

export function renamedFrom({ annotations }: Named): string | undefined {
  return annotations.find(({ name }) => name === "rename_from")?.value;
}

export function metadataOf({ annotations }: Named): Annotation[] {
  return annotations.filter(({ name }) => name !== "rename_from");
}

export function metadataText(named: Named): string {
  return metadataOf(named)
    .map((one) => JSON.stringify(one))
    .sort()
    .join();
}

function sameMetadata(a: Named, b: Named): boolean {
  return metadataText(a) === metadataText(b);
}

export function fieldsOf(constraint: Constraint): readonly string[] {
  return "fields" in constraint ? constraint.fields : [constraint.property];
}

export function spellConstraint(constraint: Constraint, rename: (name: string) => string): string {
  const fields = fieldsOf(constraint).map(rename).sort().join(", ");
  if (constraint.rule === "range") return `@range(${fields}, ${constraint.min ?? ""}..${constraint.max ?? ""})`;
  return constraint.rule === "check"
    ? `@check(${fields}, ${JSON.stringify(constraint.pattern)})`
    : `@${constraint.rule}(${fields})`;
}
