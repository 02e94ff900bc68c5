import { listed, quote } from "../../../feed/errors.js";
import type { Comparison } from "../../../feed/gq/condition.js";
import { compared, joined, negated, type Test } from "../../../feed/gq/logic.js";
import { didYouMean } from "../../../feed/suggest.js";
import type { Value } from "../../../feed/values/value-type.js";
import { type Field, fieldsByName, type GraphType } from "../schema/catalog.js";
import type { PropertyType } from "../schema/definition.js";
import { tupleText } from "../schema/entity-id.js";
import { type Place, schemaError } from "../../../feed/gq/place.js";
import type { Bindings } from "./bindings.js";
import type { Predicate } from "./syntax.js";

export interface Entity {
  readonly id: string;
  value(field: Field): Value;
}

/** Keys of an indexed column, one of which every match has. Without a column they are ids. */
export interface Keys {
  readonly column?: string;
  readonly keys: readonly string[];
}

export interface Where {
  readonly test: Test<Entity>;
  readonly keys?: readonly Keys[] | undefined;
}

const TEXT: PropertyType = { form: "scalar", scalar: "String" };

export function compileWhere(predicate: Predicate, type: GraphType, bindings: Bindings): Where {
  switch (predicate.form) {
    case "not":
      return { test: negated(compileWhere(predicate.part, type, bindings).test) };
    case "and":
    case "or": {
      const parts = predicate.parts.map((part) => compileWhere(part, type, bindings));
      const test = joined(
        predicate.form,
        parts.map((part) => part.test),
      );
      if (predicate.form === "and") return { test, keys: parts.find((part) => part.keys)?.keys };
      return { test, keys: parts.every((part) => part.keys) ? parts.flatMap((part) => part.keys ?? []) : undefined };
    }
    case "null": {
      const field = fieldNamed(type, predicate.field, predicate.place);
      return { test: (entity) => field !== undefined && entity.value(field) === null };
    }
    default:
      return comparison(predicate, type, bindings);
  }
}

/** Undefined for the id. */
function fieldNamed(type: GraphType, name: string, place: Place): Field | undefined {
  const field = fieldsByName(type).get(name) ?? type.endpoints.find(({ label }) => label === name)?.field;
  if (field !== undefined || name === "@id" || name === "id") return field;
  const names = type.properties.map((property) => property.name);
  throw schemaError(
    place,
    `${type.name} has no property ${quote(name)}${didYouMean(name, names)}; it has ${listed(names)}`,
  );
}

function comparison(
  { form, place, field: name, operand }: Predicate & { form: Comparison },
  type: GraphType,
  bindings: Bindings,
): Where {
  const field = fieldNamed(type, name, place);
  const declared = field?.definition.type ?? TEXT;
  const scalar = declared.form === "enum" ? "String" : declared.form === "vector" ? undefined : declared.scalar;
  const ofList = declared.form === "list";
  const fits = ofList ? form === "contains" : scalar === "String" || (form !== "contains" && form !== "starts_with");
  if (scalar === undefined || scalar === "Blob" || !fits)
    throw schemaError(place, `${name} cannot be tested with ${form}`);

  const wanted = bindings.value(operand, { form: form === "in" ? "list" : "scalar", scalar });
  const test = compared(form, (entity: Entity) => (field === undefined ? entity.id : entity.value(field)), wanted);
  if (form !== "=" && form !== "in") return { test };
  const listed: readonly Value[] = Array.isArray(wanted) ? wanted : [wanted];
  const values = listed.filter((value) => value !== null);
  const isId = field === undefined || (type.keyFields?.length === 1 && type.keyFields[0] === field);
  const keys = values.flatMap((value) =>
    field === undefined ? (typeof value === "string" ? value : []) : (tupleText([field], () => value) ?? []),
  );
  if (isId) return { test, keys: [{ keys }] };
  return {
    test,
    keys: type.endpoints.some((end) => end.field === field) ? [{ column: field.column, keys }] : undefined,
  };
}
