/** The syntax of GQ's conditions. Mutations and views share it, and each has its own kinds of fields and operands. */
import { type Json, JsonNumber } from "../values/json-reader.js";
import { type Place, schemaError } from "./place.js";
import type { Scanner } from "./scanner.js";

const COMPARISONS = ["!=", "<=", ">=", "=", "<", ">", "in", "contains", "starts_with"] as const;
const MAX_NESTING = 64;

export type Comparison = (typeof COMPARISONS)[number];

export type Predicate<F, O> =
  | { readonly form: "and" | "or"; readonly parts: readonly Predicate<F, O>[] }
  | { readonly form: "not"; readonly part: Predicate<F, O> }
  | { readonly form: "null"; readonly place: Place; readonly field: F }
  | { readonly form: Comparison; readonly place: Place; readonly field: F; readonly operand: O };

/** Each reads the next term from the scanner. */
export interface Terms<F, O> {
  field(): F;
  operand(): O;
}

export function parseCondition<F, O>(scanner: Scanner, terms: Terms<F, O>): Predicate<F, O> {
  function joined(form: "and" | "or", nesting: number): Predicate<F, O> {
    const part = (): Predicate<F, O> => (form === "or" ? joined("and", nesting) : test(nesting));
    const first = part();
    const parts = [first];
    while (scanner.takeKeyword(form)) parts.push(part());
    return parts.length === 1 ? first : { form, parts };
  }

  function test(nesting: number): Predicate<F, O> {
    const place = scanner.place();
    if (nesting > MAX_NESTING) throw schemaError(place, `this is nested more than ${MAX_NESTING} deep`);
    if (scanner.takeKeyword("not")) return { form: "not", part: test(nesting + 1) };
    if (scanner.takeSymbol("(")) {
      const inner = joined("or", nesting + 1);
      scanner.requireSymbol(")");
      return inner;
    }
    const field = terms.field();
    if (scanner.takeKeyword("is")) {
      const negated = scanner.takeKeyword("not");
      if (!scanner.takeKeyword("null")) throw scanner.expected("null");
      const isNull = { form: "null", place, field } as const;
      return negated ? { form: "not", part: isNull } : isNull;
    }
    const form = COMPARISONS.find((word) => (/^\w/.test(word) ? scanner.takeKeyword(word) : scanner.takeSymbol(word)));
    if (form === undefined) throw scanner.expected(`one of ${COMPARISONS.join(" ")}, or is`);
    return { form, place, field, operand: terms.operand() };
  }

  return joined("or", 0);
}

/** A value, or a list of values. `number` is the shape of a number, and has to be sticky. */
export function parseLiteral(scanner: Scanner, number: RegExp): Json {
  if (!scanner.takeSymbol("[")) return parseValue(scanner, number);
  const list: Json[] = [];
  while (!scanner.takeSymbol("]")) {
    if (list.length > 0) scanner.requireSymbol(",", '"," or "]"');
    list.push(parseValue(scanner, number));
  }
  return list;
}

/** The one string in parentheses that follows a function's name. */
export function parseArgument(scanner: Scanner): string {
  scanner.requireSymbol("(");
  const text = scanner.requireString("a string");
  scanner.requireSymbol(")");
  return text;
}

function parseValue(scanner: Scanner, number: RegExp): Json {
  const digits = scanner.take(number);
  if (digits !== undefined) return new JsonNumber(digits.replace(/^(-?)0+(?=\d)/, "$1"));
  if (scanner.takeKeyword("date") || scanner.takeKeyword("datetime")) return parseArgument(scanner);
  if (scanner.takeKeyword("null")) return null;
  const flag = scanner.take(/(true|false)\b/y);
  if (flag !== undefined) return flag === "true";
  return scanner.requireString(scanner.sees("'") ? "a value, with text in double quotes" : "a value");
}
