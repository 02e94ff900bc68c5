import { storeAt } from "../../connectors/objects/destination.js";
import type { ObjectStore } from "../../connectors/objects/object-store.js";
import { compareIds } from "../../feed/changes/order.js";
import { badRequest, noSuchCommit } from "../../feed/errors.js";
import type { Bytes } from "../../feed/values/text-lines.js";
import { type CommitInfo, commitInfo, MAIN } from "../../feed/wire.js";
import type {
  BranchCreated,
  BranchDeleted,
  CreateBranchRequest,
  Loaded,
  LoadRequest,
  Merged,
  MergeRequest,
  MutateRequest,
  SchemaApplied,
  SchemaPlan,
  SchemaRequest,
  Snapshot,
  Written,
} from "../client/api.js";
import { placeAt } from "../config/user-files.js";
import { createBranch, deleteBranch, listBranches } from "../graph/branches.js";
import { mutate } from "../graph/gq/mutate.js";
import type { GraphSource } from "../graph/graph-source.js";
import { ComparingSource } from "../graph/merge/comparing-source.js";
import { merge } from "../graph/merge/merge.js";
import type { Head } from "../../feed/source.js";
import { tableKey, tableName } from "../graph/promote/table-names.js";
import { readSchema } from "../graph/schema/parse-schema.js";
import { createGraph, openGraphStore } from "../graph/store/create-graph.js";
import { cannotDrop } from "../graph/store/drafts.js";
import { FORMAT } from "../graph/store/frame.js";
import { GraphStore } from "../graph/store/graph-store.js";
import type { DraftKind } from "../graph/store/records.js";
import { applySchema, planChange } from "../graph/write/apply-schema.js";
import { spreadRecords } from "../graph/write/json-records.js";
import { readJsonl } from "../graph/write/jsonl/read-jsonl.js";
import { load } from "../graph/write/load.js";
import { type Caller, owner } from "../policy/caller.js";
import { type LocalWriter, SourceApi } from "./source-api.js";
import { statementIn, writeStatement } from "./statements.js";

export function objectsAt(uri: string, what = "a graph"): ObjectStore {
  return storeAt(placeAt(uri, what));
}

export class LocalGraph extends SourceApi<GraphSource> implements LocalWriter {
  override readonly writer = this;

  static async init(
    objects: ObjectStore,
    source: string,
    options: { actor?: string; force?: boolean } = {},
  ): Promise<void> {
    requireActor(options.actor);
    await createGraph(objects, { ...options, source, definition: await readSchema(source) });
  }

  static async open(objects: ObjectStore): Promise<LocalGraph> {
    return new LocalGraph(objects.locate(""), await openGraphStore(objects));
  }

  /** Without a look at its head. */
  static unverified(objects: ObjectStore): LocalGraph {
    return new LocalGraph(objects.locate(""), new GraphStore(objects));
  }

  private constructor(
    uri: string,
    readonly store: GraphStore,
    source: GraphSource = new ComparingSource(store),
    caller?: Caller,
  ) {
    super(source, uri, {}, caller);
  }

  for(caller: Caller): LocalGraph {
    return new LocalGraph(this.uri, this.store, this.source, caller);
  }

  /** The same graph, with writes recorded under an actor's name. */
  as(actor: string | undefined): LocalGraph {
    requireActor(actor);
    return this.for(owner(actor));
  }

  async load(jsonl: Bytes, request: LoadRequest): Promise<Loaded> {
    return load(this.store, request, {
      read: (intake) => readJsonl(jsonl, intake),
      lenient: false,
      caller: this.caller,
    });
  }

  async loadLenient(text: string, request: LoadRequest): Promise<Loaded> {
    return load(this.store, request, {
      read: (intake) => intake.addAll(spreadRecords(text)),
      lenient: true,
      caller: this.caller,
    });
  }

  async mutate(request: MutateRequest): Promise<Written> {
    const statement = statementIn(request);
    if (statement !== undefined) return writeStatement(this, statement, this.caller.actor);
    this.demand("change", request.branch ?? MAIN);
    return mutate(this.store, request, this.caller.actor);
  }

  async branches(): Promise<{ branches: string[] }> {
    this.demand("read");
    return { branches: await listBranches(this.store) };
  }

  protected override async startOf({ branch, life }: Head): Promise<string | undefined> {
    return (await this.store.branches.slot(branch, Number(life)))?.commit;
  }

  async createBranch(request: CreateBranchRequest): Promise<BranchCreated> {
    const { name, from, from_commit } = request;
    this.demand("branch_create", name);
    const { commit } = await createBranch(this.store, request, (branch) => this.mayRead(branch));
    return {
      uri: this.uri,
      name,
      from: from_commit ?? from ?? MAIN,
      from_commit_id: commit,
      actor_id: this.caller.actor ?? null,
    };
  }

  async deleteBranch(name: string): Promise<BranchDeleted> {
    this.demand("branch_delete", name);
    await deleteBranch(this.store, await this.store.branches.head(name));
    return { uri: this.uri, name, actor_id: this.caller.actor ?? null };
  }

  async merge(request: MergeRequest): Promise<Merged> {
    if (request.dry_run !== true) this.demand("branch_merge", request.target ?? MAIN);
    if (request.dry_run === true || request.details === true) this.demandBoth(request);
    return merge(this.store, request, this.caller);
  }

  async publishCommit(id: string): Promise<CommitInfo> {
    const commit = (await this.store.commits.published(id)) ?? (await this.store.drafts.stored(id));
    if (commit === undefined) throw noSuchCommit(id);
    this.demand("commit_publish", commit.branch);
    const stands = (await this.store.commits.published(id)) !== undefined;
    return commitInfo(stands ? commit : await this.store.drafts.publish(commit));
  }

  async dropCommit(id: string): Promise<{ branch: string }> {
    const commit = await this.source.commit(id);
    if (commit === undefined) throw noSuchCommit(id);
    this.demand("commit_drop", commit.branch);
    if (commit.draft === undefined) throw cannotDrop(id);
    await this.store.drafts.drop(commit);
    return { branch: commit.branch };
  }

  protected override async drafts(branch: string, kind: DraftKind): Promise<CommitInfo[]> {
    return (await this.store.drafts.list(branch, kind)).map(commitInfo);
  }

  async snapshot(branch = MAIN): Promise<Snapshot> {
    this.demand("read", branch);
    const { commit } = await this.source.head(branch);
    const { promotionStatus } = await import("../graph/promote/promote.js");
    const datasets = await Promise.all(
      commit.pins.map(async (pin) => ({
        entity_kind: pin.type.kind,
        type_name: pin.type.name,
        dataset_path: tableKey(tableName(pin.type)),
        published_dataset_version: pin.version,
        entity_count: pin.rows,
        ...(await promotionStatus(this.store, branch, pin)),
      })),
    );
    return {
      graph_branch: branch,
      graph_manifest_version: commitInfo(commit).graph_manifest_version,
      internal_schema_version: FORMAT,
      datasets: datasets.sort((a, b) => compareIds(a.dataset_path, b.dataset_path)),
    };
  }

  async schema(branch?: string): Promise<{ schema_source: string }> {
    this.demand("read", branch);
    return { schema_source: (await this.source.head(branch ?? MAIN)).commit.catalog.source };
  }

  async planSchema(request: SchemaRequest): Promise<SchemaPlan> {
    this.demand("read", request.branch ?? MAIN);
    return planChange(this.store, request);
  }

  async applySchema(request: SchemaRequest): Promise<SchemaApplied> {
    this.demand("schema_apply", request.branch ?? MAIN);
    return { uri: this.uri, ...(await applySchema(this.store, request, this.caller.actor)) };
  }
}

function requireActor(actor: string | undefined): void {
  if (actor?.trim() === "") throw badRequest("the actor is blank; give a name, or leave it out");
}
