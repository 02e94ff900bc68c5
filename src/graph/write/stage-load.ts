import { netChange } from "../../../feed/changes/net.js";
import type { RowBlock } from "../../../feed/changes/row-buffer.js";
import type { SortSpace } from "../../../feed/changes/sorter.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { Endpoint, GraphType } from "../schema/catalog.js";
import { pinOf } from "../store/commit-log.js";
import type { TypeState } from "../store/type-state.js";
import type { Redo } from "./redo.js";
import { CountChecks } from "./count-checks.js";
import type { DeleteLimit } from "./delete-limit.js";
import { EndpointChecks } from "./endpoint-checks.js";
import type { TypeIntents } from "./intents.js";
import type { LoadMode } from "./load-mode.js";
import { type Outcome, replacesType, resolveAgain, resolveEdits, resolveReplacement } from "./resolve-intents.js";
import type { Staging } from "./staging.js";

export interface LoadPlan {
  readonly mode: LoadMode;
  /** By type key. */
  readonly intents: ReadonlyMap<string, TypeIntents>;
  readonly space: SortSpace;
  readonly onRows: (type: GraphType, rows: number) => void;
  readonly limit?: DeleteLimit | undefined;
}

/** Stages a load's net change, type by type, and checks every constraint that it could break. */
export async function stageLoad(staging: Staging, plan: LoadPlan): Promise<void> {
  const { catalog } = staging.base;
  const endpoints = new EndpointChecks(plan.space);
  const nodesAfter = (endpoint: Endpoint): Promise<TypeState> => staging.after(catalog.nodeAt(endpoint));
  const nodesFirst = catalog.types.toSorted((a, b) => Number(a.kind === "edge") - Number(b.kind === "edge"));

  for (const type of nodesFirst) {
    const intents = plan.intents.get(type.key);
    const losesNodes = endpoints.losesNodes(type);
    if (intents === undefined && !losesNodes) continue;

    const stored = await staging.before(type);
    const rows = pinOf(staging.base, type)?.rows ?? 0;
    if (rows === 0 && intents !== undefined && needsOnlyDistinctIds(type, plan.mode, intents)) {
      await staging.stageFirstRows(type, reported(type, intents.distinctRows(), plan));
      continue;
    }
    const outcomes = replacesType(plan.mode, intents)
      ? resolveReplacement(stored, intents)
      : resolveEdits(stored, plan.mode, intents, losesNodes ? await endpoints.orphans(stored) : undefined);
    const counts = new CountChecks(type, plan.space);
    await staging.stage(type, notedChanges(type, rows, staging.counted(outcomes), endpoints, counts, plan));
    await endpoints.verify(type, nodesAfter);
    await counts.verify(stored, nodesAfter);
  }
}

/** Whether records for an empty type are its rows as they stand, with no constraint but that their ids differ. */
function needsOnlyDistinctIds(type: GraphType, mode: LoadMode, { puts, records }: TypeIntents): boolean {
  return type.kind === "node" && type.uniqueKeys.length === 0 && mode !== "upsert" && puts === records;
}

async function* reported(type: GraphType, blocks: AsyncIterable<RowBlock>, plan: LoadPlan): AsyncGenerator<RowBlock> {
  let rows = 0;
  for await (const block of blocks) {
    yield block;
    plan.onRows(type, (rows += item(block, 0).length));
  }
}

/** A load's records do not depend on what is stored, so the same ones decide on any head. */
export function redoOfLoad({ mode, intents }: Pick<LoadPlan, "mode" | "intents">): Redo {
  return {
    async rows(type, touched) {
      const own = intents.get(type.key);
      const outcomes = own === undefined ? [] : await resolveAgain(type, mode, own, touched);
      return new Map(outcomes.map(({ id, after }) => [id, after]));
    },
    async cascades(type, ids) {
      const own = intents.get(type.key);
      return !replacesType(mode, own) || (await own.naming(ids)).length === ids.length;
    },
  };
}

/** The outcomes that are changes, each shown to the checks on its way to storage. */
async function* notedChanges(
  type: GraphType,
  storedRows: number,
  outcomes: Batches<Outcome>,
  endpoints: EndpointChecks,
  counts: CountChecks,
  plan: LoadPlan,
): Batches<Change> {
  let [rows, deleted] = [0, 0];
  for await (const batch of outcomes) {
    const changes: Change[] = [];
    for (const { id, before, after, line } of batch) {
      if (after !== undefined) endpoints.noteEdge(type, before, after, line);
      const change = netChange(id, before, after);
      if (change === undefined) continue;
      if (type.kind === "node" && after === undefined) endpoints.noteRemoved(type, id, line);
      if (after === undefined) deleted++;
      counts.note(change, line);
      changes.push(change);
    }
    yield changes;
    plan.onRows(type, (rows += batch.length));
    await plan.space.relieve();
  }
  plan.limit?.(type.name, deleted, storedRows);
}
