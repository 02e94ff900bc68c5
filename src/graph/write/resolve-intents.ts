/** Decides, for one type, what each id that a load touches becomes. */
import { groupById, mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import { badRequest, GraphfeedError, quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change, Row } from "../../../feed/source.js";
import { ColumnBuilder } from "../../../feed/values/column-builder.js";
import type { GraphType } from "../schema/catalog.js";
import { rowTupleText } from "../schema/entity-id.js";
import type { TypeState } from "../store/type-state.js";
import type { Orphan } from "./endpoint-checks.js";
import { inputError, NO_LINE, repeatedId } from "./input-error.js";
import type { Intent, TypeIntents } from "./intents.js";
import type { LoadMode } from "./load-mode.js";
import { requireFields, requireSameId } from "./record-reader.js";

/** An id's row before and after the load. They may be equal. */
export interface Outcome {
  readonly id: string;
  readonly before: Row | undefined;
  readonly after: Row | undefined;
  /** The record that causes it, or `NO_LINE`. */
  readonly line: number;
}

/** Delete records alone do not replace a type: that would empty it because one row was named. */
export function replacesType(mode: LoadMode, intents: TypeIntents | undefined): intents is TypeIntents {
  return mode === "overwrite" && intents !== undefined && intents.puts > 0;
}

/** Everything stored is compared with everything given. */
export function resolveReplacement(stored: TypeState, intents: TypeIntents): Batches<Outcome> {
  const given = onePerId(stored.type, "overwrite", intents.sorted());
  const both = mergeSorted<Outcome>([
    mapBatches(stored.rows(""), (row) => ({ id: row.id, before: row, after: undefined, line: NO_LINE })),
    mapBatches(given, ({ id, row, line }) => ({ id, before: undefined, after: row, line })),
  ]);
  return mapBatches(groupById(both), (group) => {
    const first = item(group, 0);
    return group.length === 1 ? first : { ...item(group, 1), before: first.before };
  });
}

/** Only the ids that are named, or that lose a node, are looked up. */
export async function* resolveEdits(
  stored: TypeState,
  mode: LoadMode,
  intents: TypeIntents | undefined,
  orphans: Batches<Orphan> | undefined,
): Batches<Outcome> {
  const { type } = stored;
  const given = intents === undefined ? mergeSorted<Intent>([]) : onePerId(type, mode, intents.sorted());
  for await (const pairs of stored.join(orphans === undefined ? given : withCascades(type, given, orphans), "rows"))
    yield outcomesOf(type, mode, intents, pairs);
}

/** As the two above would decide, for ids whose stored rows are known: each change's after image. */
export async function resolveAgain(
  type: GraphType,
  mode: LoadMode,
  intents: TypeIntents,
  stored: readonly Change[],
): Promise<Outcome[]> {
  const named = new Map((await intents.naming(stored.map(({ id }) => id))).map((intent) => [intent.id, intent]));
  const pairs = stored.flatMap(({ id, after }) => {
    const intent = named.get(id) ?? (replacesType(mode, intents) ? { id, line: NO_LINE, row: undefined } : undefined);
    return intent === undefined ? [] : [[intent, after] as const];
  });
  return outcomesOf(type, mode, intents, pairs);
}

function outcomesOf(
  type: GraphType,
  mode: LoadMode,
  intents: TypeIntents | undefined,
  pairs: readonly (readonly [Intent, Row | undefined])[],
): Outcome[] {
  const outcomes = pairs.map(([{ id, row, line }, before]) => {
    if (mode === "append" && row !== undefined && before !== undefined) throw keyConflict(type, id, line);
    return { id, before, after: row, line };
  });
  return mode === "upsert" && intents !== undefined ? completeRows(type, intents, outcomes) : outcomes;
}

/** A repeated edge is last-wins under `merge`. Any other repeat is refused. */
async function* onePerId(type: GraphType, mode: LoadMode, sorted: Batches<Intent>): Batches<Intent> {
  let open: Intent | undefined;
  for await (const batch of sorted) {
    const closed: Intent[] = [];
    for (const intent of batch) {
      if (open?.id !== intent.id) {
        if (open !== undefined) closed.push(open);
      } else if (type.kind === "node" || mode !== "merge") {
        throw repeatedId(type, intent.id, intent.line, open.line);
      }
      open = intent;
    }
    yield closed;
  }
  if (open !== undefined) yield [open];
}

/** A record for the edge itself decides. Otherwise it goes with a deleted node, and blocks an overwrite. */
function withCascades(type: GraphType, given: Batches<Intent>, orphans: Batches<Orphan>): Batches<Intent> {
  return mapBatches(groupById(mergeSorted<Intent | Orphan>([given, orphans])), (group) => {
    const first = item(group, 0);
    if (!("node" in first)) return first;
    const deleted = group.find(({ line }) => line !== NO_LINE);
    if (deleted !== undefined) return { id: deleted.id, line: deleted.line, row: undefined };
    throw badRequest(
      `the overwrite leaves out ${first.endpoint.nodeType} ${quote(first.node)}, but the ${type.name} edge ${quote(first.id)} ` +
        `would still point ${first.endpoint.label} it. Keep the node, overwrite ${type.name} too, or delete the node with "op":"delete"`,
    );
  });
}

/** Fills in what an upsert's records leave out from the stored rows. */
function completeRows(type: GraphType, intents: TypeIntents, outcomes: readonly Outcome[]): Outcome[] {
  const builders = type.fields.map((field) => new ColumnBuilder(field.type));
  for (const { before, after, line } of outcomes) {
    if (after === undefined) continue;
    if (before === undefined) requireFields(line, type, (field) => intents.names(after, field));
    for (const field of type.fields) {
      const from = before === undefined || intents.names(after, field) ? after : before;
      item(builders, field.index).copy(item(from.columns, field.index), from.at);
    }
  }

  const columns = builders.map((builder) => builder.finish());
  let at = 0;
  return outcomes.map((outcome) => {
    if (outcome.after === undefined) return outcome;
    const after = { id: outcome.id, columns, at: at++ };
    // A record with an id and only part of the key could otherwise change the key.
    if (type.keyFields !== undefined)
      requireSameId(outcome.line, type, after.id, rowTupleText(type.keyFields, after) ?? "");
    return { ...outcome, after };
  });
}

function keyConflict(type: GraphType, id: string, line: number): GraphfeedError {
  const { message, details } = inputError(
    line,
    `the id ${quote(id)} exists already; use mode merge or upsert to change it`,
    type,
  );
  return new GraphfeedError("conflict", message, {
    ...details,
    reason: "id_exists",
    key_conflict: { entity_kind: type.kind, type_name: type.name, entity_id: id },
  });
}
