/** A schema change is a commit. Stored columns are named by identity, so most changes touch no row. */
import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { groupById } from "../../../feed/changes/merge.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { badRequest, GraphfeedError, quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import { isNull, textAt } from "../../../feed/values/column.js";
import { STRING } from "../../../feed/values/value-type.js";
import { commitInfo, MAIN } from "../../../feed/wire.js";
import type { PlanStep, SchemaApplied, SchemaPlan, SchemaRequest } from "../../client/api.js";
import { Catalog, type GraphType, tightened } from "../schema/catalog.js";
import { uniqueText } from "../schema/entity-id.js";
import { readSchema } from "../schema/parse-schema.js";
import { type Plan, planSchema } from "../schema/plan.js";
import type { GraphStore } from "../store/graph-store.js";
import { newId } from "../store/new-id.js";
import { columnsLost } from "../store/segment-columns.js";
import { publish } from "./publish.js";
import type { Staging } from "./staging.js";

async function planner(
  store: GraphStore,
  request: SchemaRequest,
): Promise<{ planOn: (catalog: Catalog) => Plan; head: string }> {
  const { schema_source: source, allow_data_loss, branch = MAIN } = request;
  const wanted = await readSchema(source);
  const { graph, commit } = await store.branches.head(branch);
  return {
    planOn: ({ stored }) => planSchema(stored, graph, source, wanted, allow_data_loss === true ? "hard" : "soft"),
    head: commit,
  };
}

export async function planChange(store: GraphStore, request: SchemaRequest): Promise<SchemaPlan> {
  const { planOn, head } = await planner(store, request);
  const { steps } = planOn((await store.commits.require(head)).catalog);
  return { supported: refusals(steps).length === 0, steps };
}

export async function applySchema(
  store: GraphStore,
  request: SchemaRequest,
  actor: string | undefined,
): Promise<Omit<SchemaApplied, "uri">> {
  const { branch = MAIN, allow_data_loss } = request;
  const { planOn } = await planner(store, request);
  let [steps, version]: [readonly PlanStep[], number] = [[], 0];

  async function stage(staging: Staging): Promise<boolean> {
    const plan = planOn(staging.base.catalog);
    [steps, version] = [plan.steps, commitInfo(staging.base).graph_manifest_version];
    const refused = refusals(steps);
    if (refused.length > 0)
      throw badRequest(`the schema change is not supported, so nothing was written:\n  ${refused.join("\n  ")}`);
    if (steps.length === 0) return false;

    const catalog = new Catalog(newId(), plan.schema);
    for (const { type: was } of staging.base.pins) {
      const type = catalog.types.find(({ key }) => key === was.key);
      if (type === undefined) continue;
      await checkStoredRows(staging, was, type);
      // A unique key is looked up in a column of its own, which the stored rows lack.
      const erases = allow_data_loss === true && columnsLost(was, type).length > 0;
      if (erases || tightened(was, type).uniqueKeys.length > 0) await staging.rewrite(type);
    }
    await store.commits.writeSchema(catalog.id, plan.schema);
    staging.schema = catalog;
    return true;
  }

  const { commit } = await store.inTurn(branch, () => publish(store, { branch, from: undefined, actor, stage }));
  const made = commit === undefined ? null : commitInfo(commit);
  const graph_manifest_version = made?.graph_manifest_version ?? version;
  return {
    supported: true,
    applied: made !== null,
    step_count: steps.length,
    graph_manifest_version,
    steps,
    commit: made,
  };
}

function refusals(steps: readonly PlanStep[]): string[] {
  return steps.flatMap(({ kind, entity, reason, code }) =>
    kind === "unsupported_change"
      ? `${String(entity)}: ${String(reason)}${typeof code === "string" ? ` (${code})` : ""}`
      : [],
  );
}

async function checkStoredRows(staging: Staging, was: GraphType, type: GraphType): Promise<void> {
  const { required, uniqueKeys } = tightened(was, type);
  if (required.length + uniqueKeys.length === 0) return;
  const breach = (cause: string): GraphfeedError =>
    new GraphfeedError("conflict", `stored rows break the new schema, so nothing was written: ${type.name} ${cause}`);
  const spill = new TempSpill();
  try {
    const space = new SortSpace(spill);
    const uniques = uniqueKeys.map((key) => ({ key, holders: space.sorter([STRING]) }));
    for await (const rows of (await staging.before(type)).rows("")) {
      for (const row of rows) {
        const lacking = required.find(({ index }) => isNull(item(row.columns, index), row.at));
        if (lacking !== undefined) throw breach(`${quote(row.id)} has no ${lacking.name}`);
        for (const { key, holders } of uniques) {
          const text = uniqueText(key, row);
          if (text !== undefined) holders.add(text, [row.id]);
        }
      }
      await space.relieve();
    }
    for (const { key, holders } of uniques) {
      for await (const groups of groupById(holders.sorted())) {
        const ids = groups
          .find((group) => group.length > 1)
          ?.slice(0, 2)
          .map(({ columns, at }) => quote(textAt(item(columns, 0), at)));
        if (ids !== undefined)
          throw breach(`${ids.join(" and ")} share ${key.fields.map(({ name }) => name).join(", ")}`);
      }
    }
  } finally {
    await spill.close();
  }
}
