/**
 * Turns a query's statements into intents. A statement's effect on an entity depends on that entity alone, so each is
 * passed through all of its type's statements in turn, and later ones see earlier ones without anything being held.
 */
import { groupById, mapBatches } from "../../../feed/changes/merge.js";
import type { Spill } from "../../../feed/changes/sorted-rows.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { item } from "../../../feed/item.js";
import { memo } from "../../../feed/memo.js";
import type { Batches, Row } from "../../../feed/source.js";
import { valueAt } from "../../../feed/values/column.js";
import type { Value } from "../../../feed/values/value-type.js";
import { Pace } from "../pace.js";
import type { GraphType } from "../schema/catalog.js";
import type { TypeState } from "../store/type-state.js";
import { TypeIntents } from "../write/intents.js";
import type { InputRecord } from "../write/record-reader.js";
import type { Redo } from "../write/redo.js";
import type { Staging } from "../write/staging.js";
import type { Program, Step } from "./compile.js";
import type { Entity } from "./where.js";

/** By type key. A type that nothing matched is left out. */
export async function evaluate(
  program: Program,
  staging: Staging,
  space: SortSpace,
): Promise<Map<string, TypeIntents>> {
  const all = new Map<string, TypeIntents>();
  const pace = new Pace();
  const rest = (): Promise<void> => space.relieve().then(() => pace.rest());
  for (const [type, steps] of program) {
    const intents = new TypeIntents(type, space, false);
    const inserted = new Set(steps.flatMap(({ id }) => id ?? []));
    const stepsFor = byEntity(steps);
    const run = (id: string, row: Row | undefined): void => {
      const effect = effectOn(type, stepsFor(id), id, row);
      if (effect !== undefined) intents.add(effect.line, effect.record);
    };

    for (const id of inserted) {
      run(id, undefined);
      if (pace.due) await rest();
    }
    for await (const rows of staging.counted(await candidates(await staging.before(type), steps, space))) {
      for (const row of rows) {
        if (!inserted.has(row.id)) run(row.id, row);
        if (pace.due) await rest();
      }
      await space.relieve();
    }
    if (intents.records > 0) all.set(type.key, intents);
  }
  return all;
}

/**
 * Evaluates the statements again for the entities that the winners of a race changed. `matched` has the number of
 * entities that they match in each type, and is kept up to date.
 */
export function redoOfQuery(program: Program, matched: Map<string, number>, spill: Spill): Redo {
  // By key, since a later head may have other objects for the same types.
  const stepsByType = new Map([...program].map(([{ key }, steps]) => [key, steps]));
  const indexOf = memo(byEntity);
  return {
    async rows(type, touched) {
      const rows = new Map<string, Row | undefined>();
      const steps = stepsByType.get(type.key);
      if (steps === undefined) return rows;
      const intents = new TypeIntents(type, new SortSpace(spill), false);
      for (const { id, before, after } of touched) {
        const [was, now] = [before, after].map((row) => effectOn(type, indexOf(steps)(id), id, row));
        if (now !== undefined) intents.add(now.line, now.record);
        matched.set(type.key, (matched.get(type.key) ?? 0) + (now ? 1 : 0) - (was ? 1 : 0));
      }
      for await (const batch of intents.sorted()) for (const { id, row } of batch) rows.set(id, row);
      return rows;
    },
    cascades: () => Promise.resolve(true),
    commits: () => [...matched.values()].some((count) => count > 0),
  };
}

/** What an entity's steps make of it, and the line of the last that does anything. Undefined if none does. */
function effectOn(
  type: GraphType,
  steps: readonly Step[],
  id: string,
  stored: Row | undefined,
): { line: number; record: InputRecord } | undefined {
  // An insert replaces the whole entity, so what is stored under its id does not matter.
  const row = steps.some((step) => step.id === id) ? undefined : stored;
  let known: (Value | undefined)[] = [];
  const entity: Entity = {
    id,
    value: ({ index }) => {
      if (known[index] === undefined && row !== undefined) known[index] = valueAt(item(row.columns, index), row.at);
      return known[index] ?? null;
    },
  };
  let last: Step | undefined;
  for (const step of steps) {
    const exists = last === undefined ? row !== undefined : last.values !== undefined;
    if (step.id === id) known = [];
    else if (!exists || step.where?.test(entity) !== true) continue;
    step.values?.forEach((value, index) => (known[index] = value));
    last = step;
  }
  if (last === undefined) return undefined;
  const deletes = last.values === undefined;
  const values = type.fields.map((field) => (deletes ? null : entity.value(field)));
  return { line: last.line, record: { type, id, deletes, values } };
}

/** The steps that can touch an id, in order. Passing each entity through all would cost the square of a long query. */
function byEntity(steps: readonly Step[]): (id: string) => readonly Step[] {
  const naming = new Map<string, number[]>();
  const general: number[] = [];
  steps.forEach(({ id, where }, index) => {
    const keys = id === undefined ? where?.keys : [{ column: undefined, keys: [id] }];
    if (keys === undefined || keys.some(({ column }) => column !== undefined)) return void general.push(index);
    for (const named of new Set(keys.flatMap((one) => one.keys))) {
      const indexes = naming.get(named) ?? [];
      naming.set(named, indexes);
      indexes.push(index);
    }
  });
  const pick = (indexes: readonly number[]): Step[] => indexes.map((index) => item(steps, index));
  const forAny = pick(general);
  return (id) => {
    const own = naming.get(id);
    return own === undefined ? forAny : pick([...general, ...own].sort((a, b) => a - b));
  };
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
