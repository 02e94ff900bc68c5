/** What a review needs to know about two schemas, beyond the steps that a consumer of the feed has to apply. */
import type { EntityKind, RuleChange } from "../source.js";
import type { SchemaStep } from "./schema-steps.js";

/** Each list is absent where it would be empty. */
export interface SchemaDifferences {
  readonly schema?: readonly SchemaStep[];
  readonly schema_rules?: readonly RuleChange[];
  readonly dropped_values?: readonly DroppedValues[];
}

/** Dropping a property changes no row, so this is the only place where its values are counted. */
export interface DroppedValues {
  readonly type_kind: EntityKind;
  readonly type_name: string;
  readonly property_name: string;
  /** The rows of the whole type in which it was not null. */
  readonly values: number;
}

/** Undefined for any other step, and where the values were not counted. */
export function valuesDroppedBy(step: SchemaStep, counts: readonly DroppedValues[]): number | undefined {
  if (step.kind !== "drop_property") return undefined;
  const keys = ["type_kind", "type_name", "property_name"] as const;
  return counts.find((entry) => keys.every((key) => entry[key] === step[key]))?.values;
}
