/** The constraints that one value decides. `@range` is tested here, and `@check` in `pattern-checks.ts`. Nulls pass. */
import { memo } from "../../../feed/memo.js";
import { shortestFloat32 } from "../../../feed/values/float-text.js";
import type { Value, ValueType } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";
import type { Constraint } from "../schema/definition.js";

/** Answers the breach, if there is one. */
export type ValueRule = (value: Value) => string | undefined;

const byProperty = memo((type: GraphType) => {
  const constraints = new Map<string, Constraint[]>();
  for (const constraint of type.definition.constraints) {
    if (!("property" in constraint)) continue;
    const others = constraints.get(constraint.property) ?? [];
    others.push(constraint);
    constraints.set(constraint.property, others);
  }
  return constraints;
});

export function constraintsOn(type: GraphType, field: Field): readonly Constraint[] {
  return byProperty(type).get(field.name) ?? [];
}

export function valueRules(type: GraphType, field: Field): ValueRule[] {
  const element = field.type.kind === "list" ? field.type.of : field.type;
  return constraintsOn(type, field).flatMap((constraint) =>
    constraint.rule === "range" ? rangeRule(element, constraint.min, constraint.max) : [],
  );
}

function rangeRule(type: ValueType, min: string | undefined, max: string | undefined): ValueRule {
  const low = min === undefined ? -Infinity : bound(type, min, "up");
  const high = max === undefined ? Infinity : bound(type, max, "down");
  const narrow = type.kind === "float" && type.bits === 32;
  const rule: ValueRule = (value) => {
    if (Array.isArray(value)) return value.map(rule).find((breach) => breach !== undefined);
    if ((typeof value !== "number" && typeof value !== "bigint") || (value >= low && value <= high)) return undefined;
    return `${String(narrow ? shortestFloat32(Number(value)) : value)} is outside @range ${min ?? ""}..${max ?? ""}`;
  };
  return rule;
}

/** A bound in the property's own precision: an F32 of 0.1 is within `..0.1`, and integers are compared exactly. */
function bound(type: ValueType, text: string, round: "up" | "down"): number | bigint {
  if (type.kind === "float") return type.bits === 32 ? Math.fround(Number(text)) : Number(text);
  const [whole = "", fraction = ""] = text.split(".");
  const truncated = BigInt(whole);
  if (!/[1-9]/.test(fraction)) return truncated;
  if (text.startsWith("-")) return round === "down" ? truncated - 1n : truncated;
  return round === "up" ? truncated + 1n : truncated;
}
