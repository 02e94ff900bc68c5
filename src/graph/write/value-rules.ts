/** The constraints that one value decides: `@range` and `@check`. Nulls pass. */
import { quote } from "../../../feed/errors.js";
import { shortestFloat32 } from "../../../feed/values/float-text.js";
import type { Value, ValueType } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";
import { compilePattern } from "../schema/pattern.js";

/** Answers the breach, if there is one. */
export type ValueRule = (value: Value) => string | undefined;

export function valueRules(type: GraphType, field: Field): ValueRule[] {
  return type.definition.constraints.flatMap((constraint) => {
    if (!("property" in constraint) || constraint.property !== field.name) return [];
    if (constraint.rule === "check") return checkRule(constraint.pattern);
    return rangeRule(field.type.kind === "list" ? field.type.of : field.type, constraint.min, constraint.max);
  });
}

function checkRule(pattern: string): ValueRule {
  const matches = compilePattern(pattern);
  return (value) =>
    typeof value === "string" && !matches(value)
      ? `${quote(value)} does not match @check ${quote(pattern)}`
      : undefined;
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
