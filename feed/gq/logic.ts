/** What GQ's conditions mean. The logic has three values, as SQL's has. */
import { compareIds } from "../changes/order.js";
import type { Value } from "../values/value-type.js";
import type { Comparison } from "./condition.js";
import { containing } from "./contains.js";

/** It returns undefined where a null makes the result unknown. That matches nothing, under `not` too. */
export type Test<E> = (entity: E) => boolean | undefined;

export function negated<E>(test: Test<E>): Test<E> {
  return (entity) => {
    const result = test(entity);
    return result === undefined ? undefined : !result;
  };
}

export function joined<E>(form: "and" | "or", tests: readonly Test<E>[]): Test<E> {
  const decisive = form === "or";
  return (entity) => {
    const results = tests.map((test) => test(entity));
    return results.includes(decisive) ? decisive : results.includes(undefined) ? undefined : !decisive;
  };
}

export function compared<E>(form: Comparison, valueOf: (entity: E) => Value, wanted: Value): Test<E> {
  const holds = tester(form, wanted);
  return (entity) => {
    const value = valueOf(entity);
    return value === null || wanted === null ? undefined : holds(value);
  };
}

function tester(form: Comparison, wanted: Value): Test<Value> {
  switch (form) {
    case "in": {
      const members = new Set(Array.isArray(wanted) ? wanted : []);
      return (value) => members.has(value) || (members.has(null) ? undefined : false);
    }
    case "contains": {
      const isIn = typeof wanted === "string" ? containing(wanted) : () => false;
      return (value) => (Array.isArray(value) ? value.includes(wanted) : typeof value === "string" && isIn(value));
    }
    case "starts_with":
      return (value) => typeof value === "string" && typeof wanted === "string" && value.startsWith(wanted);
    default:
      return (value) => {
        const order = compareValues(value, wanted);
        return {
          "=": order === 0,
          "!=": order !== 0,
          "<": order < 0,
          "<=": order <= 0,
          ">": order > 0,
          ">=": order >= 0,
        }[form];
      };
  }
}

function compareValues(a: Value, b: Value): number {
  if (typeof a === "string" && typeof b === "string") return compareIds(a, b);
  return typeof a === "bigint" && typeof b === "bigint" ? Number(a - b) : Number(a) - Number(b);
}
