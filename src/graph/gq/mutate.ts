/** One query is one commit. */
import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { badRequest, listed, noSuchCommit, quote } from "../../../feed/errors.js";
import type { EntityKind } from "../../../feed/source.js";
import { didYouMean } from "../../../feed/suggest.js";
import { commitInfo, MAIN } from "../../../feed/wire.js";
import type { MutateRequest, Written } from "../../client/api.js";
import { readParams } from "../../client/protocol.js";
import { schemaError } from "../../../feed/gq/place.js";
import type { GraphCommit } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { publish } from "../write/publish.js";
import { stageLoad } from "../write/stage-load.js";
import type { Staging } from "../write/staging.js";
import { Bindings } from "./bindings.js";
import { compile } from "./compile.js";
import { evaluate, redoOfQuery } from "./evaluate.js";
import { NO_READS, parseMutations } from "./parse-mutation.js";
import type { Declaration } from "./syntax.js";

export async function mutate(store: GraphStore, request: MutateRequest, actor: string | undefined): Promise<Written> {
  const { branch = MAIN, if_commit: expected } = request;
  const declaration = select(parseMutations(request.query), request.name);
  if (declaration.reads !== undefined) throw schemaError(declaration.reads, NO_READS);
  const bindings = new Bindings(declaration, readParams(request.params));
  const draft = declaration.draft && {
    kind: declaration.draft.kind,
    on: await stackedOn(store, branch, declaration, bindings),
  };
  let affected: (kind: EntityKind) => number = () => 0;
  const spill = new TempSpill();

  async function stage(staging: Staging): Promise<boolean> {
    const { catalog } = staging.base;
    const space = new SortSpace(spill);
    const program = await compile(declaration.edits, catalog, bindings);
    const intents = await evaluate(program, staging, space);
    await stageLoad(staging, { mode: "merge", intents, space, onRows: () => undefined });
    const matched = new Map([...intents].map(([key, { records }]) => [key, records]));
    staging.redo = redoOfQuery(program, matched, spill);
    const deletes = declaration.edits.some(({ verb }) => verb === "delete");
    affected = (kind) => {
      // Only the rows that are left tell how many edges went with their nodes.
      const counts = deletes ? [...staging.staged].map(([key, { added }]) => [key, -added] as const) : [...matched];
      return counts.reduce((sum, [key, count]) => sum + (catalog.type(key).kind === kind ? count : 0), 0);
    };
    return intents.size > 0;
  }

  const { commit } = await store
    .inTurn(branch, () => publish(store, { branch, from: undefined, actor, expected, draft, stage }))
    .finally(() => spill.close());
  return {
    branch,
    query_name: declaration.name,
    affected_nodes: affected("node"),
    affected_edges: affected("edge"),
    actor_id: actor ?? null,
    commit: commit === undefined ? null : commitInfo(commit),
  };
}

function select(declarations: readonly Declaration[], name: string | undefined): Declaration {
  const [only, ...more] =
    name === undefined ? declarations : declarations.filter((declaration) => declaration.name === name);
  if (only !== undefined && more.length === 0) return only;
  const names = declarations.map((declaration) => declaration.name);
  const problem =
    name === undefined ? "name the query to run" : `there is no query ${quote(name)}${didYouMean(name, names)}`;
  throw badRequest(`${problem}; the queries are ${listed(names)}`);
}

async function stackedOn(
  store: GraphStore,
  branch: string,
  { draft }: Declaration,
  bindings: Bindings,
): Promise<GraphCommit | undefined> {
  if (draft?.on === undefined) return undefined;
  const id = bindings.json(draft.on);
  if (typeof id !== "string") throw badRequest("on takes a commit id, as a string");
  const below = await store.drafts.live(id);
  if (below?.branch !== branch || below.record.kind !== "unattached") throw noSuchCommit(id);
  return below;
}
