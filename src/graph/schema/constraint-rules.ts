/** Which constraints a type may carry, and on which of its properties. */

import { quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import type { Constraint, PropertyType, Scalar } from "./definition.js";
import { locate, schemaError, type Place } from "../../../feed/gq/place.js";
import { spellType } from "./spell-type.js";
import type { CheckSyntax, ConstraintSyntax, PropertySyntax, RangeSyntax, TupleSyntax, Word } from "./syntax.js";

/** The type that the constraints are on, with its interfaces copied in. */
interface Owner {
  readonly kind: "node" | "edge";
  readonly name: string;
  readonly properties: ReadonlyMap<string, PropertySyntax>;
}

const NUMERIC = new Set<Scalar>(["I32", "I64", "U32", "U64", "F32", "F64"]);

export function resolveConstraints(owner: Owner, written: readonly ConstraintSyntax[]): Constraint[] {
  const marks = [...owner.properties.values()].flatMap((property) => property.marks);
  const all = [...marks, ...written].sort((a, b) => a.at.offset - b.at.offset);

  const [key, secondKey] = all.filter(({ rule }) => rule === "key");
  if (key !== undefined && secondKey !== undefined) {
    throw schemaError(
      { ...secondKey.at, typeName: owner.name },
      `a type has one @key, and there is one on line ${locate(key.at).line}; for several fields write @key(a, b)`,
    );
  }

  const distinct = new Map<string, Constraint>();
  for (const syntax of all) {
    const constraint = resolveConstraint(owner, syntax);
    distinct.set(JSON.stringify(constraint), constraint);
  }
  return [...distinct.values()];
}

function resolveConstraint(owner: Owner, syntax: ConstraintSyntax): Constraint {
  if (syntax.rule !== "range" && syntax.rule !== "check") return resolveTuple(owner, syntax);
  if (owner.kind === "edge") throw schemaError(syntax.at, `@${syntax.rule} is allowed only on node types`);
  return syntax.rule === "range" ? resolveRange(owner, syntax) : resolveCheck(owner, syntax);
}

function resolveTuple(owner: Owner, { rule, at, fields }: TupleSyntax): Constraint {
  const names = new Set<string>();
  for (const field of fields) {
    const name = endpointOf(owner, field) ?? tupleMember(owner, rule, field);
    if (names.has(name)) throw schemaError(field.at, `@${rule} lists ${quote(name)} twice`);
    names.add(name);
  }
  if (rule === "key" && owner.kind === "edge" && !(names.has("@src") && names.has("@dst"))) {
    const whole = new Set(["@src", "@dst", ...names]);
    throw schemaError(at, `an edge's key must contain both endpoints; write @key(${[...whole].join(", ")})`);
  }
  return { rule, fields: [...names] };
}

function endpointOf(owner: Owner, { text, at }: Word): string | undefined {
  if (text.startsWith("@")) {
    if (owner.kind === "node") throw schemaError(at, `${text} is an edge's endpoint, and a node has none`);
    return text;
  }
  const isBareEndpoint = owner.kind === "edge" && (text === "src" || text === "dst") && !owner.properties.has(text);
  return isBareEndpoint ? `@${text}` : undefined;
}

function tupleMember(owner: Owner, rule: TupleSyntax["rule"], field: Word): string {
  const property = lookUp(owner, rule, field);
  const { type } = property;
  const isCollection = type.form === "list" || type.form === "vector";
  if (isScalar(type, "Blob") || (isCollection && rule !== "index")) {
    const excluded = rule === "index" ? "a Blob" : "a list, a vector or a Blob";
    throw schemaError(about(owner, field), `@${rule} cannot cover ${excluded}, and this is ${spellType(property)}`);
  }
  if (rule === "key" && property.nullable) {
    throw schemaError(about(owner, field), 'a key property cannot be nullable; remove its "?"');
  }
  return field.text;
}

function resolveRange(owner: Owner, { at, property: name, min, max }: RangeSyntax): Constraint {
  const property = lookUp(owner, "range", name);
  const { type } = property;
  if (!((type.form === "scalar" || type.form === "list") && NUMERIC.has(type.scalar))) {
    throw schemaError(about(owner, name), `@range needs a number or a list of numbers, not ${spellType(property)}`);
  }
  const place = { ...at, property: name.text };
  if (min === undefined && max === undefined) throw schemaError(place, "@range needs at least one bound");
  if (min !== undefined && max !== undefined && isAbove(min, max)) {
    throw schemaError(place, `the minimum of @range, ${min}, is above its maximum, ${max}`);
  }
  return {
    rule: "range",
    property: name.text,
    ...(min === undefined ? {} : { min }),
    ...(max === undefined ? {} : { max }),
  };
}

/** Compares decimal texts as scaled integers, because neighbouring 64-bit values are the same double. */
function isAbove(left: string, right: string): boolean {
  const [leftWhole = "", leftFraction = ""] = left.split(".");
  const [rightWhole = "", rightFraction = ""] = right.split(".");
  const scale = Math.max(leftFraction.length, rightFraction.length);
  return BigInt(leftWhole + leftFraction.padEnd(scale, "0")) > BigInt(rightWhole + rightFraction.padEnd(scale, "0"));
}

function resolveCheck(owner: Owner, { property: name, pattern }: CheckSyntax): Constraint {
  const property = lookUp(owner, "check", name);
  if (!isScalar(property.type, "String")) {
    throw schemaError(about(owner, name), `@check needs a String, not ${spellType(property)}`);
  }
  return { rule: "check", property: name.text, pattern: pattern.text };
}

function lookUp(owner: Owner, rule: Constraint["rule"], field: Word): PropertySyntax {
  const property = owner.properties.get(field.text);
  if (property !== undefined) return property;
  const meantEndpoint = owner.kind === "edge" && (field.text === "from" || field.text === "to");
  const hint = meantEndpoint ? "; the endpoints are @src and @dst" : didYouMean(field.text, owner.properties.keys());
  throw schemaError(about(owner, field), `@${rule} names a property that this type does not have${hint}`);
}

function isScalar(type: PropertyType, scalar: Scalar): boolean {
  return type.form === "scalar" && type.scalar === scalar;
}

/** A mark copied from an interface stands in the interface's text, but its error is about the node. */
function about(owner: Owner, field: Word): Place {
  return { ...field.at, typeName: owner.name, property: field.text };
}
