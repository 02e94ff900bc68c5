/** Finds every difference between the schemas at a range's two ends. */
import { hasCode } from "../errors.js";
import { item } from "../item.js";
import type { Pin, Property, Source } from "../source.js";
import { isNull } from "../values/column.js";
import type { Filter } from "../view/filter.js";
import type { Comparison, Range } from "./intervals.js";
import { matchProperties } from "./property-match.js";
import type { DroppedValues, SchemaDifferences } from "./schema-differences.js";

/** It reads each dropped property once. */
export async function schemaDifferences(
  source: Source,
  comparison: Comparison,
  filter: Filter,
): Promise<SchemaDifferences> {
  const schema = comparison.schema.flatMap(({ steps }) => steps);
  const dropped_values: DroppedValues[] = [];
  for (const { interval, steps } of comparison.schema) {
    const { from, to } = interval;
    if (from === undefined || to === undefined || steps.every(({ kind }) => kind !== "drop_property")) continue;
    // A property that is cast, or that leaves the reader's view, is dropped for the reader but keeps its values.
    const kept = new Set(Array.from((await matchProperties(source, from, to)).match.values(), ({ name }) => name));
    const drops = steps.flatMap((step) => (step.kind === "drop_property" && !kept.has(step.property_name) ? step : []));
    if (drops.length === 0) continue;
    const counts = await valueCounts(from, new Set(drops.map((step) => step.property_name)), source);
    for (const { type_kind, type_name, property_name } of drops) {
      const values = counts?.get(property_name);
      if (values !== undefined) dropped_values.push({ type_kind, type_name, property_name, values });
    }
  }
  return {
    ...(schema.length > 0 && { schema }),
    ...(await ruleChanges(source, comparison.range, filter)),
    ...(dropped_values.length > 0 && { dropped_values }),
  };
}

/** It reads no rows. A type that the filter names only as it is called later still counts. */
export async function ruleChanges(
  source: Source,
  { from, to, references = [] }: Range,
  filter: Filter,
): Promise<Pick<SchemaDifferences, "schema_rules">> {
  const all = (from && (await source.ruleChanges?.(from, to))) ?? [];
  if (all.length === 0) return {};
  const taken = [to, ...references].flatMap(({ pins }) => pins.filter(({ type }) => filter.takesType(type)));
  const takenIds = new Set(taken.map(({ type }) => type.id));
  const names = new Set(to.pins.flatMap(({ type }) => (takenIds.has(type.id) ? `${type.kind} ${type.name}` : [])));
  const schema_rules = all.filter(
    ({ type_kind, type_name }) => type_kind === "interface" || names.has(`${type_kind} ${type_name}`),
  );
  return schema_rules.length === 0 ? {} : { schema_rules };
}

/** Undefined for a table whose rows cannot be listed, because a key is repeated or null. */
async function valueCounts(
  pin: Pin,
  names: ReadonlySet<string>,
  source: Source,
): Promise<Map<string, number> | undefined> {
  const { properties } = pin.type;
  const hidden = new Set<Property>(properties.filter(({ name }) => !names.has(name)));
  const counted = properties.flatMap(({ name }, index) => (names.has(name) ? { name, index, values: 0 } : []));
  try {
    for await (const rows of source.rows(pin, "", hidden)) {
      for (const property of counted)
        for (const { columns, at } of rows) if (!isNull(item(columns, property.index), at)) property.values++;
    }
  } catch (error) {
    if (hasCode(error, "conflict")) return undefined;
    throw error;
  }
  return new Map(counted.map(({ name, values }) => [name, values]));
}
