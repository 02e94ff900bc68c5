/** The schema that a merge leaves, and each of its types at the base and on both sides. */
import { compareTypes } from "../../../feed/changes/order.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { memo } from "../../../feed/memo.js";
import { Catalog, columnOf, type StoredType, tightened } from "../schema/catalog.js";
import { Identities, identitiesOf, propertyIdentity } from "../schema/identities.js";
import { newIdentity } from "../schema/plan.js";
import { factsOf, nameFact } from "../schema/schema-facts.js";
import { type GraphCommit, pinOf } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { newId } from "../store/new-id.js";
import { BaseRows } from "./base-rows.js";
import { type ThreeWay, wrote } from "./classify.js";
import { disputedDrop } from "./disputed-drop.js";
import { TwinSearch } from "./twins.js";
import { TypeReader } from "./type-reader.js";
import type { VirtualBase } from "./virtual-base.js";

const BOTH_CHANGED = "both branches changed the schema since their base, each in its own way";

export interface MergedSchema {
  /** One side's, or a new one that is not stored yet. */
  readonly catalog: Catalog;
  /** In the order of a block. Each reads its rows as the merged schema has them. */
  readonly types: readonly ThreeWay[];
  readonly targetKeptSchema: boolean;
}

interface Decision {
  readonly catalog: Catalog;
  readonly targetKeptSchema: boolean;
  readonly baseHas: (key: string) => boolean;
}

/** Most merges are within one schema. For many types, making its readers anew would cost more than a small merge. */
const readersOf = memo((store: GraphStore) =>
  memo(({ stored }: Catalog) => {
    const identities = new Identities([stored]);
    const readers = stored.types.map((type) => new TypeReader(store, identities, type));
    return readers.sort((a, b) => compareTypes(a.type, b.type));
  }),
);

export async function mergedSchema(
  store: GraphStore,
  base: VirtualBase,
  source: GraphCommit,
  target: GraphCommit,
): Promise<MergedSchema> {
  const commits = [target, source, ...base.commits];
  const sidesOf = (reader: TypeReader, isInBase = true): ThreeWay => {
    const rows = new BaseRows(reader, isInBase ? base : undefined);
    return { reader, base: rows, source: reader.at(source), target: reader.at(target) };
  };
  if (commits.every(({ catalog }) => catalog.id === target.catalog.id)) {
    const types = readersOf(store)(target.catalog).map((reader) => sidesOf(reader));
    return { catalog: target.catalog, types, targetKeptSchema: true };
  }

  const identities = new Identities(commits.map(({ catalog }) => catalog.stored));
  const { catalog, targetKeptSchema, baseHas } = await decide(store, identities, base, source, target);
  const threeWay = (type: StoredType): ThreeWay => sidesOf(new TypeReader(store, identities, type), baseHas(type.key));
  const types = catalog.stored.types.map(threeWay).sort((a, b) => compareTypes(a.reader.type, b.reader.type));
  for (const [name, side] of [
    ["source", source],
    ["target", target],
  ] as const) {
    if (side.catalog.id === catalog.id) continue;
    for (const way of side.catalog.stored.types.filter(({ key }) => !identities.has(catalog.stored, key)).map(threeWay))
      if (await wrote(way.base, way[name]))
        throw refusal(
          "dropped_type_written",
          `the ${name} wrote to ${way.reader.type.name}, which the other branch dropped. Drop it on both`,
        );
    for (const way of types) {
      const { own, type } = way[name];
      if (own !== undefined && tightened(own, type).uniqueKeys.length > 0 && (await wrote(way.base, way[name])))
        throw refusal(
          "unique_type_written",
          `the ${name} wrote to ${own.name}, where the other branch added @unique. Add that @unique on both`,
        );
    }
  }
  return { catalog, types, targetKeptSchema };
}

/** The side whose schema has the other's changes, if there are any, decides it. Twins are joined in `identities`. */
async function decide(
  store: GraphStore,
  identities: Identities,
  base: VirtualBase,
  source: GraphCommit,
  target: GraphCommit,
): Promise<Decision> {
  const twins = new TwinSearch(store, identities, base, source, target);
  const clash = await twins.run();
  if (clash !== undefined)
    throw refusal("definitions_differ", `${BOTH_CHANGED}: ${clash}. Make the two definitions the same, or drop one`);

  const [theirs, ours] = [factsOf(source.catalog.stored, identities), factsOf(target.catalog.stored, identities)];
  const atBase = await base.facts(identities);
  const baseHas = (identity: string): boolean => atBase.get(nameFact(identity, identities)) !== undefined;
  for (const [name, keeper, other] of [
    ["source", source, target],
    ["target", target, source],
  ] as const) {
    const disputed = await disputedDrop(store, { identities, bases: base.commits, baseHas }, keeper, other);
    if (disputed !== undefined)
      throw refusal(
        "drop_disputed",
        `${disputed.label} was added on two branches and dropped on one, and earlier merges left it only on the ${name}. ` +
          "Export what you need of it, and drop it there too",
      );
  }

  const shared = new Map([...atBase, ...twins.originalFacts()]);
  const differing = [...theirs.keys(), ...ours.keys()].filter((fact) => theirs.get(fact) !== ours.get(fact));
  const targetDecides = differing.every((fact) => theirs.get(fact) === shared.get(fact));
  if (!targetDecides && !differing.every((fact) => ours.get(fact) === shared.get(fact)))
    throw refusal(
      "schemas_diverged",
      `${BOTH_CHANGED}. Undo one side's change with schema apply, or make it on the other side too`,
    );

  const { catalog } = targetDecides ? target : source;
  const types: StoredType[] = [];
  for (const type of catalog.stored.types) types.push(await asInTarget(store, identities, type, target));
  const identitiesText = (all: readonly StoredType[]): string =>
    JSON.stringify(all.map((type) => [identitiesOf(type), type.twins]));
  return {
    catalog:
      identitiesText(types) === identitiesText(catalog.stored.types)
        ? catalog
        : new Catalog(newId(), { ...catalog.stored, types }),
    targetKeptSchema: [...atBase.keys(), ...ours.keys()].every((fact) => atBase.get(fact) === ours.get(fact)),
    baseHas,
  };
}

/** The type with the target's identities wherever it has any, so that its stored rows and its feed go on as they are. */
async function asInTarget(
  store: GraphStore,
  identities: Identities,
  type: StoredType,
  target: GraphCommit,
): Promise<StoredType> {
  const own = identities.typeIn(target.catalog.stored, type.key) ?? type;
  const kept = identities.idsIn(own, identitiesOf(type).slice(1));
  const propertyIds: string[] = [];
  for (const [index, theirs] of type.propertyIds.entries()) {
    let id = kept[index];
    if (id === undefined) {
      // Under a twin's key the id may be taken, and a column that the target once dropped would show its old values.
      const pin = pinOf(target, target.catalog.type(own.key));
      const isFree = own.key === type.key && !(pin && (await store.state(pin)).stores([columnOf(theirs)]));
      id = isFree ? theirs : newIdentity();
      identities.join(propertyIdentity(own.key, id), propertyIdentity(type.key, theirs));
    }
    propertyIds.push(id);
  }
  const merged = { ...type, key: own.key, id: own.id, propertyIds };
  const twins = identitiesOf(merged)
    .map((identity) => identities.group(identity))
    .filter((group) => group.length > 1);
  return { ...merged, twins: twins.length > 0 ? twins : undefined };
}

function refusal(reason: string, cause: string): GraphfeedError {
  return new GraphfeedError("conflict", `the branches cannot be merged across their schemas: ${cause}`, { reason });
}
