/** Checks a query's statements against a schema, and sorts them by type. */
import { type GraphfeedError, listed, quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import { didYouMean } from "../../../feed/suggest.js";
import type { Json } from "../../../feed/values/json-reader.js";
import type { Value } from "../../../feed/values/value-type.js";
import { Pace } from "../pace.js";
import { type Catalog, type Field, fieldsByName, type GraphType } from "../schema/catalog.js";
import { schemaError } from "../../../feed/gq/place.js";
import { inputError } from "../write/input-error.js";
import { checksOf, PatternChecks } from "../write/pattern-checks.js";
import { readersOf, RecordReader } from "../write/record-reader.js";
import type { Bindings } from "./bindings.js";
import type { Edit } from "./syntax.js";
import { compileWhere, type Where } from "./where.js";

export interface Step {
  readonly line: number;
  /** An insert has an id, and the others a `where`. */
  readonly id?: string;
  readonly where?: Where;
  /** By the field's index; an insert leaves out its nulls. Undefined for a delete. */
  readonly values?: ReadonlyMap<number, Value>;
}

export type Program = ReadonlyMap<GraphType, readonly Step[]>;

export async function compile(edits: readonly Edit[], catalog: Catalog, bindings: Bindings): Promise<Program> {
  const program = new Map<GraphType, Step[]>();
  const reader = new RecordReader(catalog, { partial: false, lenient: false });
  const checks = new PatternChecks();
  const pace = new Pace();
  try {
    for (const [index, edit] of edits.entries()) {
      const type = typeOf(edit, catalog);
      const step = stepOf(edit, type, reader, bindings);
      for (const field of checksOf(type).keys()) checks.add(type, field, step.values?.get(field.index), index);
      const steps = program.get(type) ?? [];
      program.set(type, steps);
      steps.push(step);
      if (pace.due) await pace.rest();
    }
  } finally {
    // After a refusal too, since an earlier statement may hold the first fault.
    await requireMatches(checks, edits);
  }
  return program;
}

async function requireMatches(checks: PatternChecks, edits: readonly Edit[]): Promise<void> {
  const breach = await checks.firstBreach();
  if (breach !== undefined) throw refusal(item(edits, breach.at), breach.type, breach.field.name, breach.cause);
}

function typeOf(edit: Edit, catalog: Catalog): GraphType {
  const type = catalog.named("node", edit.type) ?? catalog.named("edge", edit.type);
  if (type !== undefined) return type;
  const names = catalog.types.map(({ name }) => name);
  const cause = `there is no type ${quote(edit.type)}${didYouMean(edit.type, names)}; the schema has ${listed(names)}`;
  throw schemaError(edit.place, cause);
}

function stepOf(edit: Edit, type: GraphType, reader: RecordReader, bindings: Bindings): Step {
  const { line, verb } = edit;
  if (verb === "insert") {
    const { id, values } = reader.read({ line, json: recordOf(edit, type, bindings) });
    const given = new Map<number, Value>();
    values.forEach((value, index) => value !== undefined && given.set(index, value));
    return { line, id, values: given };
  }
  const where = edit.where && compileWhere(edit.where, type, bindings);
  return { line, where, values: verb === "update" ? assigned(edit, type, bindings) : undefined };
}

function recordOf({ assignments }: Edit, type: GraphType, bindings: Bindings): Json {
  const data = new Map<string, Json>();
  const record = new Map<string, Json>([
    [type.kind === "node" ? "type" : "edge", type.name],
    ["data", data],
  ]);
  for (const [name, operand] of assignments)
    (type.endpoints.some(({ label }) => label === name) ? record : data).set(name, bindings.json(operand));
  return record;
}

function assigned(edit: Edit, type: GraphType, bindings: Bindings): Map<number, Value> {
  if (type.kind === "edge") throw schemaError(edit.place, "an edge cannot be updated; insert it again, or delete it");
  const values = new Map<number, Value>();
  for (const [name, operand] of edit.assignments) {
    const refuse = (cause: string): never => {
      throw refusal(edit, type, name, cause);
    };
    const fields = fieldsByName(type);
    const field: Field = fields.get(name) ?? refuse(`there is no such property${didYouMean(name, fields.keys())}`);
    if (type.keyFields?.includes(field) === true) refuse("a key cannot be updated");
    const value = bindings.value(operand, field.definition.type);
    if (value === null && !field.definition.nullable) refuse("it cannot be null");
    for (const rule of readersOf(type).get(name)?.rules ?? []) {
      const breach = rule(value);
      if (breach !== undefined) refuse(breach);
    }
    values.set(field.index, value);
  }
  return values;
}

function refusal(edit: Edit, type: GraphType, property: string, cause: string): GraphfeedError {
  if (edit.verb === "insert") return inputError(edit.line, cause, type, property);
  const { place } = edit.assignments.get(property) ?? edit;
  return schemaError({ ...place, typeName: type.name, property }, cause);
}
