/**
 * Turns a query's statements into intents. A statement's effect on an entity depends on that entity alone, so each is
 * passed through all of its type's statements in turn, and later ones see earlier ones without anything being held.
 */
import { groupById, mapBatches } from "../../../feed/changes/merge.js";
import type { SortSpace } from "../../../feed/changes/sorter.js";
import { listed, quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Batches, Row } from "../../../feed/source.js";
import { valueAt } from "../../../feed/values/column.js";
import type { Json } from "../../../feed/values/json-reader.js";
import type { Value } from "../../../feed/values/value-type.js";
import type { Catalog, GraphType } from "../schema/catalog.js";
import { locate, schemaError } from "../schema/place.js";
import type { TypeState } from "../store/type-state.js";
import { TypeIntents } from "../write/intents.js";
import { RecordReader } from "../write/record-reader.js";
import type { Staging } from "../write/staging.js";
import { valueRules } from "../write/value-rules.js";
import type { Bindings } from "./bindings.js";
import type { Edit } from "./syntax.js";
import { compileWhere, type Entity, type Where } from "./where.js";

interface Step {
  readonly line: number;
  /** An insert has an id, and the others a `where`. */
  readonly id?: string;
  readonly where?: Where;
  /** By field. Undefined for a delete. */
  readonly values?: readonly (Value | undefined)[];
}

export type Program = ReadonlyMap<GraphType, readonly Step[]>;

export function compile(edits: readonly Edit[], catalog: Catalog, bindings: Bindings): Program {
  const program = new Map<GraphType, Step[]>();
  const reader = new RecordReader(catalog, { partial: false, lenient: false });
  for (const edit of edits) {
    const type = catalog.named("node", edit.type) ?? catalog.named("edge", edit.type);
    if (type === undefined)
      throw schemaError(
        edit.place,
        `there is no type ${quote(edit.type)}; the schema has ${listed(catalog.types.map(({ name }) => name))}`,
      );
    const { line } = locate(edit.place);
    const where = edit.where && compileWhere(edit.where, type, bindings);
    const steps = program.get(type) ?? [];
    program.set(type, steps);
    if (edit.verb === "insert") {
      const { id, values } = reader.read({ line, json: recordOf(edit, type, bindings) });
      steps.push({ line, id, values: values.map((value) => value ?? null) });
    } else {
      steps.push({ line, where, values: edit.verb === "update" ? assigned(edit, type, bindings) : undefined });
    }
  }
  return program;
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

function assigned({ assignments, place }: Edit, type: GraphType, bindings: Bindings): (Value | undefined)[] {
  if (type.kind === "edge") throw schemaError(place, "an edge cannot be updated; insert it again, or delete it");
  const values = new Array<Value | undefined>(type.fields.length).fill(undefined);
  for (const [name, operand] of assignments) {
    const refuse = (cause: string): never => {
      throw schemaError({ ...operand.place, typeName: type.name, property: name }, cause);
    };
    const field = type.fields.find((known) => known.name === name) ?? refuse("there is no such property");
    if (type.keyFields?.includes(field) === true) refuse("a key cannot be updated");
    const value = bindings.value(operand, field.definition.type);
    if (value === null && !field.definition.nullable) refuse("it cannot be null");
    const breach = valueRules(type, field)
      .map((rule) => rule(value))
      .find((found) => found !== undefined);
    if (breach !== undefined) refuse(breach);
    values[field.index] = value;
  }
  return values;
}

/** By type key. A type that nothing matched is left out. */
export async function evaluate(
  program: Program,
  staging: Staging,
  space: SortSpace,
): Promise<Map<string, TypeIntents>> {
  const all = new Map<string, TypeIntents>();
  for (const [type, steps] of program) {
    const intents = new TypeIntents(type, space, false);
    const inserted = new Set(steps.flatMap(({ id }) => id ?? []));
    const run = (id: string, row: Row | undefined): void => {
      const written: (Value | undefined)[] = [];
      const entity: Entity = {
        id,
        value: ({ index }) => {
          const value = written[index];
          return value === undefined && row !== undefined ? valueAt(item(row.columns, index), row.at) : (value ?? null);
        },
      };
      let last: Step | undefined;
      for (const step of steps) {
        const exists = last === undefined ? row !== undefined : last.values !== undefined;
        if (step.id !== id && !(exists && step.where?.test(entity) === true)) continue;
        step.values?.forEach((value, index) => value !== undefined && (written[index] = value));
        last = step;
      }
      if (last === undefined) return;
      const deletes = last.values === undefined;
      intents.add(last.line, {
        type,
        id,
        deletes,
        values: type.fields.map((field) => (deletes ? null : entity.value(field))),
      });
    };

    // An insert replaces the whole entity, so what is stored under its id does not matter.
    for (const id of inserted) run(id, undefined);
    for await (const rows of await candidates(await staging.before(type), steps, space)) {
      for (const row of rows) if (!inserted.has(row.id)) run(row.id, row);
      await space.relieve();
    }
    if (intents.records > 0) all.set(type.key, intents);
  }
  return all;
}

/** Index look-ups when every `where` names ids or endpoints, and otherwise a scan. */
async function candidates(stored: TypeState, steps: readonly Step[], space: SortSpace): Promise<Batches<Row>> {
  const wheres = steps.flatMap(({ where }) => where ?? []);
  if (wheres.some(({ keys }) => keys === undefined)) return stored.rows("");
  const ids = space.sorter([]);
  for (const { column, keys } of wheres.flatMap((where) => where.keys ?? [])) {
    for await (const found of column === undefined ? [keys.map((id) => ({ id }))] : stored.find(column, keys)) {
      for (const { id } of found) ids.add(id, []);
      await space.relieve();
    }
  }
  return mapBatches(
    stored.join(
      mapBatches(groupById(ids.sorted()), (group) => group[0]),
      "rows",
    ),
    ([, row]) => row,
  );
}
