import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { compareIds } from "../../../feed/changes/order.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { GraphfeedError } from "../../../feed/errors.js";
import type { EntityKind } from "../../../feed/source.js";
import { commitInfo, MAIN } from "../../../feed/wire.js";
import type { Loaded, LoadRequest } from "../../client/api.js";
import { type Caller, demand } from "../../policy/caller.js";
import { forkAt } from "../branches.js";
import type { Catalog, GraphType } from "../schema/catalog.js";
import type { GraphStore } from "../store/graph-store.js";
import { deleteLimit } from "./delete-limit.js";
import { Intake } from "./intake.js";
import type { TypeIntents } from "./intents.js";
import { loadMode } from "./load-mode.js";
import { publish, startingSlot } from "./publish.js";
import { redoOfLoad, stageLoad } from "./stage-load.js";

export interface LoadInput {
  readonly read: (intake: Intake) => Promise<void>;
  /** Unknown keys are passed over. */
  readonly lenient: boolean;
  readonly caller: Caller;
}

/** One commit or nothing. */
export async function load(
  store: GraphStore,
  request: LoadRequest,
  { read, lenient, caller }: LoadInput,
): Promise<Loaded> {
  const { branch = MAIN, from, onProgress } = request;
  const mode = loadMode(request.mode ?? "merge");
  const limit = request.max_deletes === undefined ? undefined : deleteLimit(request.max_deletes, mode);
  const { actor } = caller;
  demand(caller, "change", branch);
  const start = await startingSlot(store, { branch, from });
  if (start.branch !== branch) demand(caller, "branch_create", branch);
  const { catalog } = await store.commits.require(start.commit);
  const spill = new TempSpill();
  try {
    const intake = new Intake(catalog, new SortSpace(spill), { partial: mode === "upsert", lenient }, (records) =>
      onProgress?.({ phase: "reading", records }),
    );
    await read(intake).finally(() => intake.checkPatterns());
    const { intents, total } = intake;

    const receipt = {
      branch,
      base_branch: from ?? null,
      mode,
      ...counted(catalog, intents),
      total_entities: total,
      actor_id: actor ?? null,
    };
    if (total === 0) {
      const outset = await store.cleanups.outset();
      const created =
        start.branch === branch
          ? undefined
          : await forkAt(store, start.graph, branch, await store.commits.require(start.commit), outset);
      return { ...receipt, branch_created: created !== undefined, commit: null };
    }
    const onRows = (type: GraphType, rows: number): void =>
      onProgress?.({ phase: "writing", type: type.name, records: rows });
    const { commit, forked } = await store.inTurn(branch, () =>
      publish(store, {
        branch,
        // The branch may be deleted while the input is read, and only a fork that was permitted above may make it again.
        from: start.branch === branch ? undefined : from,
        actor,
        stage: async (staging) => {
          if (staging.base.catalog.id !== catalog.id) throw schemaMoved(catalog, staging.base.catalog);
          await stageLoad(staging, { mode, intents, space: new SortSpace(spill), onRows, limit });
          // After a lost race the deletes must be counted again.
          if (limit === undefined) staging.redo = redoOfLoad({ mode, intents });
          return true;
        },
      }),
    );
    return { ...receipt, branch_created: forked, commit: commit === undefined ? null : commitInfo(commit) };
  } finally {
    await spill.close();
  }
}

function counted(
  catalog: Catalog,
  intents: ReadonlyMap<string, TypeIntents>,
): Pick<Loaded, "nodes" | "edges" | "embedding_generation"> {
  const loaded = [...intents].map(([key, { records }]) => ({ type: catalog.type(key), records }));
  const ofKind = (kind: EntityKind): Loaded["nodes"] =>
    loaded
      .filter(({ type }) => type.kind === kind)
      .map(({ type, records }) => ({ name: type.name, entities_loaded: records }))
      .sort((a, b) => compareIds(a.name, b.name));
  const embeds = loaded.some(({ type }) =>
    type.definition.properties.some(({ annotations }) => annotations.some(({ name }) => name === "embed")),
  );
  return { nodes: ofKind("node"), edges: ofKind("edge"), embedding_generation: embeds ? "unsupported" : null };
}

function schemaMoved(expected: Catalog, actual: Catalog): GraphfeedError {
  return new GraphfeedError("conflict", "the schema changed during the load; nothing was written, so load again", {
    read_set_conflict: { member: "schema", expected: expected.id, actual: actual.id },
  });
}
